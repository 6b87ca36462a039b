// What the device advertises works, and one more is refused cleanly.

#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"
#include "tests/guest/programs/steps.hpp"

namespace verbena::guest {
namespace {

using BareCq = Owned<ibv_cq, ibv_destroy_cq>;
using BareQp = Owned<ibv_qp, ibv_destroy_qp>;

/// Creates objects until one is refused. `in_use` exist already, the guest kernel's among them.
void exhaust(int limit, int in_use, const auto& create) {
  std::vector<decltype(create())> objects;
  while (auto object = create()) {
    objects.push_back(std::move(object));
    expect(std::ssize(objects) <= limit, "a refusal at the limit");
  }
  expect_equal(objects.size() + in_use, limit, "the number at the refusal");
  objects.pop_back();
  expect(create() != nullptr, "room again after one was destroyed");
}

BareCq try_create_cq(const Device& device, int entries) {
  return BareCq(ibv_create_cq(device.context.get(), entries, nullptr, nullptr, 0));
}

BareQp try_create_qp(const Device& device, const Cq& cq, const ibv_qp_cap& capacity) {
  ibv_qp_init_attr attributes{
      .send_cq = cq.get(), .recv_cq = cq.get(), .cap = capacity, .qp_type = IBV_QPT_RC};
  return BareQp(ibv_create_qp(device.pd.get(), &attributes));
}

// For QP1 the guest's kernel holds one PD, one region, one CQ and the QP itself.
void number_of_pds() {
  const Device device;
  exhaust(device.limits.max_pd, 2, [&] { return Pd(ibv_alloc_pd(device.context.get())); });
}

void number_of_regions() {
  const Device device;
  const Memory memory(device.pd.get(), 4096);
  exhaust(device.limits.max_mr, 2,
          [&] { return Mr(ibv_reg_mr(device.pd.get(), memory.bytes().data(), 1, 0)); });
}

void number_of_cqs() {
  const Device device;
  exhaust(device.limits.max_cq, 1, [&] { return try_create_cq(device, 1); });
}

void number_of_qps() {
  const Device device;
  const Cq cq(device);
  exhaust(device.limits.max_qp, 1, [&] { return try_create_qp(device, cq, {1, 1, 1, 1, 0}); });
}

void number_of_srqs() {
  const Device device;
  exhaust(device.limits.max_srq, 0, [&] { return device.try_create_srq(1, 1); });
}

void size_of_a_region() {
  const Device device;
  const std::size_t size = device.limits.max_mr_size;
  const Memory largest(device.pd.get(), size);
  std::vector<std::uint8_t> larger(size + 1);
  expect(!Mr(ibv_reg_mr(device.pd.get(), larger.data(), larger.size(), 0)), "a refusal");
}

void size_of_a_cq() {
  const Device device;
  expect(try_create_cq(device, device.limits.max_cqe) != nullptr, "the largest CQ");
  expect(!try_create_cq(device, device.limits.max_cqe + 1), "a refusal");
}

void size_of_a_qp() {
  const Device device;
  const Cq cq(device);
  const auto depth = static_cast<std::uint32_t>(device.limits.max_qp_wr);
  const auto sges = static_cast<std::uint32_t>(device.limits.max_sge);
  expect(try_create_qp(device, cq, {depth, depth, sges, sges, 0}) != nullptr, "the largest QP");
  for (const ibv_qp_cap& over :
       {ibv_qp_cap{depth + 1, 1, 1, 1, 0}, ibv_qp_cap{1, depth + 1, 1, 1, 0},
        ibv_qp_cap{1, 1, sges + 1, 1, 0}, ibv_qp_cap{1, 1, 1, sges + 1, 0}}) {
    expect(!try_create_qp(device, cq, over), "a refusal");
  }
}

void reads_in_flight_limit() {
  const Device device;
  Loopback pair(device);
  pair.connect({}, IBV_QPS_RTR);
  const auto try_depth = [&](int depth) {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                           .max_rd_atomic = static_cast<std::uint8_t>(depth)};
    return ibv_modify_qp(pair.responder.qp.get(), &attributes,
                         IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                             IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  };
  expect(try_depth(device.limits.max_qp_init_rd_atom + 1) != 0, "a refusal");
  expect_equal(pair.responder.qp.state(), IBV_QPS_RTR, "the state after the refusal");
  succeed(try_depth(device.limits.max_qp_init_rd_atom), "ibv_modify_qp");
}

}  // namespace

void limits(const Arguments& /*arguments*/) {
  run_steps({{"max_pd", number_of_pds},
             {"max_mr", number_of_regions},
             {"max_cq", number_of_cqs},
             {"max_qp", number_of_qps},
             {"max_srq", number_of_srqs},
             {"max_mr_size", size_of_a_region},
             {"max_cqe", size_of_a_cq},
             {"max_qp_wr and max_sge", size_of_a_qp},
             {"max_qp_init_rd_atom", reads_in_flight_limit}});
}

/// Fills the largest SRQ with the longest receives, and consumes every one.
void srq_limits(const Arguments& /*arguments*/) {
  const Device device;
  const auto depth = static_cast<std::uint32_t>(device.limits.max_srq_wr);
  const auto sges = static_cast<std::uint32_t>(device.limits.max_srq_sge);
  expect(!device.try_create_srq(depth + 1, 1), "a refusal of max_srq_wr + 1");
  expect(!device.try_create_srq(1, sges + 1), "a refusal of max_srq_sge + 1");
  const Srq srq(created(device.try_create_srq(depth, sges).release(), "ibv_create_srq"));

  const Memory source(device.pd.get(), depth * sges);
  const Memory landing(device.pd.get(), depth * sges);
  fill(source.bytes(), 1);
  expect(try_post_receive(srq.get(), 0, landing.sges(0, sges + 1, sges + 1)) != 0,
         "a refusal of a receive with one SGE too many");
  for (std::uint32_t id = 0; id < depth; ++id) {
    succeed(try_post_receive(srq.get(), id, landing.sges(id * sges, sges, sges)), "post_srq_recv");
  }
  expect(try_post_receive(srq.get(), depth, {}) != 0, "a refusal of one receive too many");

  Loopback pair(device, {.srq = srq.get()});
  pair.connect();
  for (std::uint32_t sent = 0, received = 0; received < depth; ++received) {
    for (; sent < depth && sent < received + 32; ++sent) {
      pair.requester.qp.post({.sges = {source.sge(sent * sges, sges)}});
    }
    pair.requester.sends.next(IBV_WC_SUCCESS);
    expect_equal(pair.responder.receives.next(IBV_WC_SUCCESS).wr_id, received, "wr_id");
  }
  expect(is_filled(landing.bytes(), 1), "every message in its place");
}

}  // namespace verbena::guest
