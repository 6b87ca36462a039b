// Registers, commands and the VMM's calls, over guest memory that the input may write anywhere.

#include "tests/fuzz/tenant.hpp"

namespace verbena::fuzz {
namespace {

/// A guest with no driver. Its memory is on the heap, so that AddressSanitizer sees each touch
/// past the end of a range, or after its unmap.
class BareGuest {
 public:
  explicit BareGuest(Input& input)
      : input_(input), runtime_(runtime_for(input)), bus_(runtime_, small_device()) {
    for (std::size_t range = 0; range < ranges_.size(); ++range) remap(range);
    probe();
  }
  BareGuest(const BareGuest&) = delete;
  BareGuest& operator=(const BareGuest&) = delete;
  ~BareGuest() {
    bus_.pass_through_saved_state();
    bus_.reset();
    bus_.require_empty();
  }

  void act();

 private:
  static constexpr std::size_t range_pages = 8;
  static constexpr std::uint64_t range_size = range_pages * page_size;
  // The first range is the driver's: its slots, and a directory and a table for each range.
  static constexpr std::uint64_t command_slot = 512;
  static constexpr std::uint64_t response_slot = 1024;
  static constexpr std::uint64_t directory_of(std::size_t range) {
    return (2 * range - 1) * page_size;
  }

  struct alignas(page_size) Range {
    std::array<std::byte, range_size> bytes{};
  };

  template <class T>
  void store(std::uint64_t address, const T& value) {
    const auto& range = ranges_.at(address / range_size);
    if (range) std::memcpy(&range->bytes[address % range_size], &value, sizeof value);
  }
  void write(abi::Register name, std::uint32_t value) {
    bus_.write(VERBENA_BAR_REGISTERS, raw(name), value);
  }
  template <class Body>
  void run(abi::Command code, const Body& body) {
    store(command_slot, abi::RequestHeader{.command = code});
    store(command_slot + sizeof(abi::RequestHeader), input_.spoilt(body));
    write(abi::Register::request, 0);
  }

  std::uint32_t handle() { return input_.below(4); }
  void remap(std::size_t range);
  void probe();
  void run_command();
  void create_qp(std::uint64_t directory);
  void advance_qp();
  void post();
  void access_pci();

  Input& input_;
  sim::SimulatedRuntime& runtime_;
  std::array<std::unique_ptr<Range>, 4> ranges_;
  sim::SimulatedBus bus_;
};

void BareGuest::remap(std::size_t range) {
  const GuestAddress address{range * range_size};
  if (ranges_[range]) {
    driver::must(bus_.unmap(address, range_size));
    return ranges_[range].reset();
  }
  ranges_[range] = std::make_unique<Range>();
  driver::must(bus_.map(address, ranges_[range]->bytes, true));
}

void BareGuest::probe() {
  for (std::size_t range = 1; range < ranges_.size(); ++range) {
    const std::uint64_t table = directory_of(range) + page_size;
    store(directory_of(range), table);
    for (std::uint64_t page = 0; page < range_pages; ++page) {
      store(table + page * sizeof page, range * range_size + page * page_size);
    }
  }
  store(0, input_.spoilt(abi::SharedRegion{.driver_version = abi::version,
                                           .command_slot = command_slot,
                                           .response_slot = response_slot,
                                           .async_ring = {4, 0, directory_of(3)},
                                           .notification_ring = {2, 0, directory_of(3)}}));
  write(abi::Register::shared_region_low, 0);
  write(abi::Register::shared_region_high, 0);
  write(abi::Register::interrupt_mask, 0);
  write(abi::Register::control, raw(abi::Control::activate));
}

void BareGuest::run_command() {
  using enum abi::Command;
  const auto code = static_cast<abi::Command>(input_.below(raw(destroy_srq) + 2));
  const std::uint64_t directory = directory_of(1 + input_.below(3));
  const Gid gid{{0xfd, static_cast<std::uint8_t>(input_.below(2))}};
  switch (code) {
    case create_mr:
      return run(code, abi::CreateMr{0, range_size, directory, handle(),
                                     (1 + input_.below(16)) % 16, input_.below(3), range_pages});
    case create_cq: return run(code, abi::CreateCq{directory, handle(), 1U << input_.below(8), 2});
    case create_srq: return run(code, abi::CreateSrq{directory, handle(), 2, {4, 2}});
    case modify_srq: return run(code, abi::ModifySrq{handle(), abi::srq_set_limit, {.limit = 2}});
    case create_qp: return this->create_qp(directory);
    case modify_qp: return advance_qp();
    case create_context: return run(code, abi::CreateContext{handle()});
    case create_bind:
      return run(code, abi::CreateBind{0, 0, handle(), gid.bytes, abi::gid_type_roce_v2});
    case destroy_bind: return run(code, abi::DestroyBind{handle(), gid.bytes});
    default: return run(code, abi::Handle{handle()});
  }
}

void BareGuest::create_qp(std::uint64_t directory) {
  constexpr std::array types{QpType::rc, QpType::ud, QpType::gsi};
  run(abi::Command::create_qp, abi::CreateQp{.directory = directory,
                                             .pd = handle(),
                                             .send_cq = handle(),
                                             .recv_cq = handle(),
                                             .srq = handle(),
                                             .limits = {4, 4, 2, 2},
                                             .total_pages = 3,
                                             .send_pages = 1,
                                             .qp_type = raw(input_.among(types)),
                                             .is_srq = input_.flag()});
}

// A run of the moves that take a connection or a datagram QP to RTS, and on to other states.
void BareGuest::advance_qp() {
  using enum QpField;
  const bool connected = !input_.flag();
  const std::array<std::pair<QpState, QpFields>, 6> moves{{
      {QpState::init, {pkey_index, port, connected ? access : qkey}},
      {QpState::rtr,
       connected ? QpFields{path, path_mtu, peer, receive_psn, max_reads_served, min_rnr_timer}
                 : QpFields{}},
      {QpState::rts,
       connected ? QpFields{timeout, retry_count, rnr_retry, send_psn, max_reads_sent} : send_psn},
      {QpState::sqd, notify_when_drained},
      {QpState::error, {}},
      {QpState::reset, {}},
  }};
  abi::ModifyQp request{handle(),
                        0,
                        {.path_mtu = raw(Mtu::bytes_1024),
                         .dest_qpn = 2 + handle(),
                         .access = driver::any_access.bits(),
                         .en_sqd_async_notify = 1,
                         .max_rd_atomic = 1,
                         .max_dest_rd_atomic = 1,
                         .port = abi::port,
                         .timeout = 8,
                         .path = {.dgid = {0xfd}, .flags = abi::path_has_grh, .port = abi::port}}};
  std::size_t move = input_.below(moves.size());
  for (const std::size_t end = move + 3 - input_.below(3); move < end; ++move) {
    request.attributes.state = raw(moves[move % moves.size()].first);
    request.mask = (moves[move % moves.size()].second | state).bits();
    run(abi::Command::modify_qp, request);
  }
}

// One send and one receive, for each QP that has its rings in the range.
void BareGuest::post() {
  const std::uint64_t rings = (1 + input_.below(3)) * range_size;
  const std::uint32_t index = input_.below(4);
  const abi::Sge sge{input_.below(256) * std::uint64_t{512}, 8U << input_.below(14),
                     (1 + handle()) << 8 | 1};
  abi::SendWqe wqe{.sge_count = 1, .opcode = input_.below(12), .flags = abi::send_signalled};
  wqe.rdma = {sge.address, sge.lkey};
  const std::uint64_t send = rings + page_size + index * abi::stride_of<abi::SendWqe>(2);
  store(send, input_.spoilt(wqe));
  store(send + sizeof wqe, input_.spoilt(sge));
  const std::uint64_t receive = rings + 2 * page_size + index * abi::stride_of<abi::ReceiveWqe>(2);
  store(receive, abi::ReceiveWqe{.sge_count = 1});
  store(receive + sizeof(abi::ReceiveWqe), input_.spoilt(sge));
  store(rings + abi::send_state_offset, index + 1);
  store(rings + abi::other_state_offset, index + 1);
  for (std::uint32_t qp = 0; qp < 4; ++qp) {
    bus_.write(VERBENA_BAR_DOORBELLS, 0, abi::doorbell::qp_send | abi::doorbell::qp_receive | qp);
  }
}

void BareGuest::access_pci() {
  const auto space = static_cast<PciSpace>(input_.below(3));
  const std::uint32_t size = 1U << input_.below(space == PciSpace::config ? 3 : 4);
  const std::uint32_t offset = input_.below(256) / size * size;
  const std::uint64_t value = input_.spoilt(std::uint64_t{input_.below(4)});
  bus_.access({space, offset, size, input_.flag() ? std::optional(value) : std::nullopt});
}

void BareGuest::act() {
  switch (input_.below(24)) {
    case 0: return access_pci();
    case 1: return input_.flag() ? probe() : bus_.reset();
    case 2: return remap(input_.below(ranges_.size()));
    case 3: {
      const std::uint64_t page = input_.below(ranges_.size() * range_pages) * page_size;
      const std::uint64_t address = page + input_.below(256) * sizeof page;
      return store(address, input_.spoilt(input_.below(40) * page_size));
    }
    case 4: {
      const std::uint64_t offset = handle() * page_size + 4 * handle();
      return bus_.write(VERBENA_BAR_DOORBELLS, offset, input_.take<std::uint32_t>());
    }
    case 5: return runtime_.scheduler().run_for(std::chrono::microseconds(1U << input_.below(13)));
    case 6:
    case 7: return post();
    case 8:
      // What a kernel has before its first QP.
      run(abi::Command::create_bind, abi::CreateBind{0, 0, 0, {0xfd}, abi::gid_type_roce_v2});
      run(abi::Command::create_pd, abi::Handle{0});
      run(abi::Command::create_cq, abi::CreateCq{directory_of(2), 0, 16, 2});
      return run(abi::Command::create_mr,
                 abi::CreateMr{.access = raw(Access::local_write), .flags = abi::mr_dma});
    case 9: return create_qp(directory_of(1));
    case 10: return advance_qp();
    default: return run_command();
  }
}

}  // namespace

void fuzz_commands(Input& input) {
  BareGuest guest(input);
  while (!input.empty()) guest.act();
}

}  // namespace verbena::fuzz
