// Saved state that was spoilt behind its checksum, of a guest in mid-traffic.

#include "config/keys.hpp"
#include "tests/fuzz/socketless_backend.hpp"
#include "tests/fuzz/tenant.hpp"

namespace verbena::fuzz {
namespace {

/// A guest's kernel that talks to itself, or to a peer on the wire that never answers.
struct BusyGuest {
  BusyGuest(Input& input, sim::SimulatedRuntime& runtime) {
    DeviceSettings settings{.node_guid = 1};
    if (input.flag()) driver::must(apply_setting(settings, "model", "mlx5"));
    settings.doorbells = input.flag() ? DoorbellMode::poll : DoorbellMode::trap;
    if (settings.doorbells == DoorbellMode::trap && input.flag())
      settings.sanitizer.mode = SanitizeMode::provoke;
    const bool is_on_wire = input.flag();
    auto made = std::make_unique<sim::SimulatedBus>(
        runtime, settings, is_on_wire ? std::make_unique<SocketlessBackend>() : nullptr);
    bus = made.get();
    machine = driver::must(driver::Machine::boot(
        std::move(made), {.addresses = {"10.0.0.1"},
                          .guest = {.model = settings.model, .ram_size = std::size_t{2} << 20}}));

    process = driver::must(driver::Process::start(*machine->guest, 64, driver::Privilege::kernel));
    srq = driver::must(driver::Srq::create(*process.pd, 8));
    region = driver::must(driver::Mr::create(*process.pd, {.length = length}));
    fast = driver::must(driver::Mr::create_fast(*process.pd, {.length = length}));
    const driver::Address peer{driver::must(Gid::parse(is_on_wire ? "10.0.0.2" : "10.0.0.1"))};
    for (driver::Srq* shared : {static_cast<driver::Srq*>(nullptr), srq.get()}) {
      driver::Qp& qp = *qps.emplace_back(
          driver::must(process.create_qp({.send_depth = 8, .receive_depth = 8, .srq = shared})));
      driver::must(driver::connect(qp, peer, qp.number(), {.mtu = Mtu::bytes_256, .timeout = 10}));
    }
    qps.front()->post(fast->register_wr(0));
  }

  void post(Input& input) const {
    const abi::Sge sge = (input.flag() ? region : fast)->sge(0, length);
    const driver::Remote remote = (input.flag() ? region : fast)->remote();
    driver::Qp& qp = *input.among(qps);
    switch (input.below(6)) {
      case 0: return void(qps.front()->post(driver::ReceiveWr{1, {sge}}));
      case 1: return void(srq->post(driver::ReceiveWr{2, {sge}}));
      case 2: return void(qp.post(driver::send_wr(3, {sge})));
      case 3: return void(qp.post(driver::write_wr(4, {sge}, remote)));
      case 4: return void(qp.post(driver::read_wr(5, {sge}, remote)));
      default: return void(qp.post(driver::fetch_add_wr(6, region->sge(0, 8), remote, 1)));
    }
  }

  static constexpr std::size_t length = 9000;
  std::unique_ptr<driver::Machine> machine;
  sim::SimulatedBus* bus = nullptr;
  driver::Process process;
  std::unique_ptr<driver::Srq> srq;
  std::unique_ptr<driver::Mr> region, fast;
  std::vector<std::unique_ptr<driver::Qp>> qps;
};

/// Most of what lies at the start is settings and PCI's registers, so the end gets more.
void spoil_state(Input& input, SavedBytes& state) {
  for (std::uint32_t count = 1 + input.below(3); count > 0; --count) {
    const std::size_t reach =
        input.flag() ? state.size() : std::min<std::size_t>(state.size(), 1024);
    const auto place =
        state.end() - 1 - static_cast<std::ptrdiff_t>(input.take<std::uint16_t>() % reach);
    switch (input.below(4)) {
      case 0: *place = input.take<std::byte>(); break;
      case 1: *place ^= std::byte{1} << input.below(7); break;
      case 2:
        state.insert(place, input.below(9), input.take<std::byte>() | std::byte{0x80});
        break;  // a larger number
      default: *place = {};
    }
  }
}

}  // namespace

void fuzz_state(Input& input) {
  sim::SimulatedRuntime& runtime = runtime_for(input);
  const BusyGuest guest(input, runtime);
  sim::SimulatedBus& bus = *guest.bus;
  const auto work = [&] {
    for (std::uint32_t count = input.below(8); count > 0; --count) guest.post(input);
    runtime.scheduler().run_for(std::chrono::microseconds(1U << input.below(13)));
  };
  work();
  bus.set_paused(true);
  const SavedBytes sound = bus.save();

  // One guest serves many tries, since making it takes longer than a try.
  while (!input.empty()) {
    SavedBytes state = sound;
    spoil_state(input, state);
    bus.reset();
    if (bus.restore(state)) {
      bus.set_paused(false);
      work();
      bus.pass_through_saved_state();
      bus.set_paused(true);
    } else {
      bus.require_empty();
    }
  }
  bus.reset();
  bus.set_paused(false);
  guest.machine->guest->forget_objects();
  bus.require_empty();
}

}  // namespace verbena::fuzz
