#include "tests/fuzz/tenant.hpp"

#include <sanitizer/asan_interface.h>

namespace verbena::fuzz {
namespace {

using driver::must;

constexpr std::uint32_t region_offset = 8;
constexpr std::size_t fast_region = 1;
constexpr std::size_t ring_depth = 4;
constexpr driver::Link hasty_link{
    .mtu = Mtu::bytes_256, .timeout = 8, .retry_count = 1, .rnr_retry = 2, .max_reads = 2};

void guard_edges(const driver::Mr& region) {
  const auto guard = [](std::span<std::byte> piece) {
    ASAN_POISON_MEMORY_REGION(piece.data(), piece.size());
  };
  const std::size_t end = region_offset + region.length();
  region.pages().for_each_piece(0, region_offset, guard);
  region.pages().for_each_piece(end, region.pages().size() - end, guard);
}

}  // namespace

sim::SimulatedRuntime& runtime_for(Input& input) {
  static auto* const scheduler = new sim::Scheduler(2, 0, 32);
  static auto* const host = new sim::SimulatedRuntime(*scheduler);
  scheduler->reseed(input.below(256));
  return *host;
}

DeviceSettings small_device() {
  DeviceSettings settings{.node_guid = 1};
  Limits& limits = settings.limits;
  limits.max_qp = limits.max_cq = limits.max_srq = limits.max_mr = limits.max_pd = 6;
  limits.max_uar = limits.max_gids = 4;
  limits.max_host_memory = 64 * 1024;
  return settings;
}

// A DMA key may reach all of the guest's memory, guards too, so `commands` has that kind of region.
Tenant::Tenant(sim::SimulatedRuntime& runtime, std::string_view address,
               std::unique_ptr<Backend> backend)
    : bus(runtime, small_device(), std::move(backend)),
      guest(must(driver::Guest::boot(bus, {.ram_size = std::size_t{1} << 20}))),
      process(must(driver::Process::start(*guest, 16, driver::Privilege::kernel))),
      srq(must(driver::Srq::create(*process.pd, ring_depth))) {
  must(guest->add_gid(0, must(Gid::parse(address))));
  driver::MrOptions options{.length = region_size, .page_offset = region_offset};
  regions[0] = must(driver::Mr::create(*process.pd, options));
  regions[fast_region] = must(driver::Mr::create_fast(*process.pd, options));
  options.access = Access::local_write;
  regions[2] = must(driver::Mr::create(*process.pd, options));
  options.access = Access::remote_read;
  regions[3] = must(driver::Mr::create(*process.pd, options));
  // A spoilt fast registration may cover its pages whole.
  for (const auto& region : regions) {
    if (region != regions[fast_region]) guard_edges(*region);
  }

  constexpr std::array types{QpType::rc, QpType::rc, QpType::ud, QpType::gsi};
  for (std::size_t place = 0; place < qps.size(); ++place) {
    qps[place] = must(process.create_qp({.type = types[place],
                                         .send_depth = ring_depth,
                                         .receive_depth = ring_depth,
                                         .srq = place == 1 ? srq.get() : nullptr}));
  }
}

Tenant::~Tenant() {
  bus.pass_through_saved_state();
  guest->remove();
  bus.require_empty();
  ASAN_UNPOISON_MEMORY_REGION(guest->ram().bytes().data(), guest->ram().bytes().size());
}

// After the guest has spoilt its own memory, any of these may be refused.
void Tenant::connect(const Gid& peer) {
  for (const auto& qp : qps) {
    (void)as_pvrdma(*guest).tell(abi::Command::modify_qp,
                                 abi::ModifyQp{qp->handle(), raw(QpField::state), {}});
    as_pvrdma(*qp).send_ring().clear();
    if (qp != qps[1]) as_pvrdma(*qp).receive_ring().clear();
    (void)(qp->type() == QpType::rc
               ? driver::connect(*qp, {.gid = peer, .mac = {2}}, qp->number(), hasty_link)
               : driver::open_datagrams(*qp, qp->type() == QpType::ud ? qkey : gsi_qkey));
  }
}

abi::Sge Tenant::some_sge(Input& input) const {
  constexpr std::array lengths{mad_size, 8U, 0U, 1U, 600U, 4096U, region_size};
  const std::uint32_t length = input.among(lengths);
  return input.among(regions)->sge(input.flag() ? region_size - length : 0, length);
}

driver::Remote Tenant::some_remote(Input& input) const {
  constexpr std::array offsets{0U, 4080U, region_size - 8, region_size - mad_size, region_size};
  const std::uint32_t offset = input.among(offsets);
  return input.among(regions)->remote(offset);
}

// Both guests are laid out alike, so each knows the other's addresses, keys and QP numbers.
void Tenant::post_send(Input& input, const Gid& peer) {
  driver::Qp& qp = *input.among(qps);
  const auto opcode = static_cast<Opcode>(input.below(raw(Opcode::change_key) + 1));
  const driver::Remote remote = some_remote(input);
  driver::SendWr wr = driver::rdma_wr(opcode, 1, {}, remote);
  if (is_atomic(opcode)) wr.wqe.atomic = {remote.address, 0, 1, remote.key};
  if (opcode == Opcode::change_key) wr = regions[fast_region]->register_wr(1);
  wr.wqe.immediate_or_key = remote.key;
  wr.wqe.flags = input.below(16) ^ abi::send_signalled;
  for (std::uint32_t count = (1 + input.below(5)) % 5; count > 0; --count) {
    wr.sges.push_back(input.spoilt(some_sge(input)));
  }
  if (qp.type() != QpType::rc) {
    wr.to({.gid = peer, .mac = {2}}, qp.number(), qp.type() == QpType::ud ? qkey : gsi_qkey);
  }
  wr.wqe = input.spoilt(wr.wqe);
  qp.post(wr);
}

void Tenant::post_receive(Input& input) {
  const auto& qp = input.among(qps);
  driver::ReceiveWr wr{2, {regions[0]->sge(0, input.flag() ? 100 : 4200)}};
  for (std::uint32_t count = input.below(4); count > 0; --count) {
    wr.sges.push_back(input.spoilt(some_sge(input)));
  }
  qp == qps[1] ? srq->post(wr) : qp->post(wr);
}

void Tenant::manage(Input& input) {
  driver::Qp& qp = *input.among(qps);
  switch (input.below(8)) {
    case 0: return (void)input.among(regions)->destroy();
    case 1: return (void)as_pvrdma(*guest).tell(abi::Command::destroy_qp, abi::Handle{qp.handle()});
    case 2: return (void)srq->set_limit(input.below(ring_depth + 2));
    case 3:
      return (void)as_pvrdma(*guest).tell(
          abi::Command::modify_qp,
          abi::ModifyQp{qp.handle(), raw(QpField::state), {.state = input.below(8)}});
    case 4: return process.cq->arm(input.flag());
    default: return as_pvrdma(*process.cq).ring().set_head(as_pvrdma(*process.cq).ring().tail());
  }
}

}  // namespace verbena::fuzz
