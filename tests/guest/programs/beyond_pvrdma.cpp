// What a program finds on the mlx5 model and not on PVRDMA, through the stock library.

#include <cstdlib>

#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"
#include "tests/guest/programs/steps.hpp"

namespace verbena::guest {
namespace {

void resized_cq_keeps_its_completions() {
  const Device device;
  Cq cq(device, 8);
  Qp qp(device, cq, cq);
  qp.connect(qp.address());
  std::uint64_t posted = 0;
  std::uint64_t taken = 0;
  for (const int entries : {100, 7, 1000, 15}) {
    for (int count = 0; count < 5; ++count) qp.post({.id = posted++, .opcode = IBV_WR_RDMA_WRITE});
    expect_equal(cq.next(IBV_WC_SUCCESS).wr_id, taken++, "wr_id before the resize");
    succeed(ibv_resize_cq(cq.get(), entries), "ibv_resize_cq");
    expect(cq.get()->cqe >= entries, "room for what was asked");
    while (taken < posted) expect_equal(cq.next(IBV_WC_SUCCESS).wr_id, taken++, "wr_id");
  }
}

void unsignalled_sends_fill_their_queue() {
  const Device device;
  Loopback pair(device);
  pair.connect();
  ibv_send_wr request{.opcode = IBV_WR_RDMA_WRITE};
  ibv_send_wr* refused = nullptr;
  int posted = 0;
  while (posted < 1000 && ibv_post_send(pair.requester.qp.get(), &request, &refused) == 0) ++posted;
  expect(posted >= 64 && posted < 1000, "a refusal once the queue is full");
}

void short_message_lands_when_polled() {
  const Device device;
  const Memory source(device.pd.get(), 4096);
  const Memory landing(device.pd.get(), 4096);
  fill(source.bytes(), 1);
  Loopback pair(device);
  pair.connect();
  pair.responder.qp.post_receive(1, {landing.sge(0, 4096)});
  pair.requester.qp.post({.sges = {source.sge(0, 32)}});
  pair.requester.sends.next(IBV_WC_SUCCESS);
  // The sanitizer turns off the delivery inside CQEs.
  const bool is_sanitized = std::getenv("SANITIZED") != nullptr;
  expect(is_zero(landing.bytes()) != is_sanitized, "it in the buffer early only if sanitized");
  expect_equal(pair.responder.receives.next(IBV_WC_SUCCESS).byte_len, 32, "its length");
  expect(is_filled(landing.bytes(0, 32), 1), "the message");
  expect(is_zero(landing.bytes().subspan(32)), "no byte after it to change");
}

void region_is_registered_again() {
  const Device device;
  const Memory source(device.pd.get(), 4096);
  const Memory first(device.pd.get(), 4096);
  const Memory second(device.pd.get(), 4096);
  fill(source.bytes(), 1);
  Pd other(created(ibv_alloc_pd(device.context.get()), "ibv_alloc_pd"));
  const Mr mr = first.register_in(other.get(), IBV_ACCESS_LOCAL_WRITE);
  succeed(ibv_rereg_mr(mr.get(), IBV_REREG_MR_FLAGS_SUPPORTED, device.pd.get(),
                       second.bytes().data(), 4096, full_access),
          "ibv_rereg_mr");
  succeed(ibv_dealloc_pd(other.release()), "ibv_dealloc_pd");
  Loopback pair(device);
  pair.connect();
  pair.requester.qp.post({.opcode = IBV_WR_RDMA_WRITE,
                          .sges = {source.sge(0, 4096)},
                          .target = {second.target().address, mr->rkey}});
  pair.requester.sends.next(IBV_WC_SUCCESS);
  expect(is_filled(second.bytes(), 1) && is_zero(first.bytes()), "the bytes in its new pages");
}

void qp_may_block_its_own_multicast() {
  const Device device;
  // So it is on `roce`. The driver cannot report fewer groups than one.
  if (device.limits.max_mcast_qp_attach == 0) return;
  const Memory memory(device.pd.get(), 4096);
  const ibv_gid group{.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239, 1, 2, 3}};
  Endpoint plain(device, {.type = IBV_QPT_UD});
  Endpoint blocking(device, {.type = IBV_QPT_UD, .flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB});
  for (Endpoint* end : {&plain, &blocking}) {
    end->qp.connect({group, 0xff'ffff});
    succeed(ibv_attach_mcast(end->qp.get(), &group, 0), "ibv_attach_mcast");
    for (int count = 0; count < 2; ++count) end->qp.post_receive(1, {memory.sge(0, 100)});
  }
  for (Endpoint* end : {&blocking, &plain}) {
    end->qp.post({});
    end->sends.next(IBV_WC_SUCCESS);
    expect_equal(plain.receives.next(IBV_WC_SUCCESS).src_qp, end->qp.address().number, "src_qp");
  }
  expect_equal(blocking.receives.next(IBV_WC_SUCCESS).src_qp, plain.qp.address().number,
               "the sender that the blocking QP hears first");
  for (Endpoint* end : {&plain, &blocking}) ibv_detach_mcast(end->qp.get(), &group, 0);
}

void what_is_not_offered_is_refused() {
  const Device device;
  const Cq cq(device);
  const Memory memory(device.pd.get(), 4096);
  expect(
      !Mr(ibv_reg_mr(device.pd.get(), memory.bytes().data(), 4096, unsigned{IBV_ACCESS_ON_DEMAND})),
      "no on-demand paging");
  ibv_qp_init_attr raw{
      .send_cq = cq.get(), .recv_cq = cq.get(), .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RAW_PACKET};
  expect(!Owned<ibv_qp, ibv_destroy_qp>(ibv_create_qp(device.pd.get(), &raw)), "no raw packet QP");
  ibv_wq_init_attr queue{
      .wq_type = IBV_WQT_RQ, .max_wr = 16, .max_sge = 1, .pd = device.pd.get(), .cq = cq.get()};
  expect(ibv_create_wq(device.context.get(), &queue) == nullptr, "no Ethernet queue");
}

}  // namespace

/// Makes one of each object that the guest's kernel prepares for.
void first_use(const Arguments& /*arguments*/) {
  const Device device;
  const Memory memory(device.pd.get(), 4096);
  const Loopback pair(device);
}

void beyond_pvrdma(const Arguments& /*arguments*/) {
  run_steps({{"a resized CQ keeps its completions", resized_cq_keeps_its_completions},
             {"unsignalled sends fill their queue", unsignalled_sends_fill_their_queue},
             {"a short message lands when it is polled", short_message_lands_when_polled},
             {"a region is registered again", region_is_registered_again},
             {"a QP may block its own multicast", qp_may_block_its_own_multicast},
             {"what is not offered is refused", what_is_not_offered_is_refused}});
}

}  // namespace verbena::guest
