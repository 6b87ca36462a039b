#include <csignal>
#include <future>

#include "tests/daemon/attached_guest.hpp"
#include "tests/daemon/daemon_process.hpp"

namespace verbena::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t completion_vector = 2;

/// Takes the first interrupt that comes by callback.
struct InterruptCatcher {
  using Interrupt = std::tuple<std::uint32_t, std::uint64_t, std::uint32_t>;

  verbena_device_config config(verbena_msix_owner owner) {
    return {
        .opaque = this,
        .interrupt =
            [](void* opaque, std::uint32_t vector, std::uint64_t address, std::uint32_t data) {
              static_cast<InterruptCatcher*>(opaque)->promise.set_value({vector, address, data});
            },
        .msix_owner = owner};
  }
  Interrupt wait() {
    REQUIRE(first.wait_for(60s) == std::future_status::ready);
    return first.get();
  }

  std::promise<Interrupt> promise;
  std::future<Interrupt> first = promise.get_future();
};

TEST_CASE_METHOD(TwoPorts, "attached guests exchange messages, events and counts") {
  AttachedGuest a(folder / "a", "10.0.0.1");
  AttachedGuest b(folder / "b", "10.0.0.2");
  must(driver::connect(*a.qp, *b.qp));
  for (std::uint64_t round = 0; round < 100; ++round) {
    b.process.cq->arm();
    check_send(a, b, round);
    REQUIRE(b.machine->guest->wait_until(
        [&] { return !b.machine->guest->take_notified_cqs().empty(); }));
  }
  CHECK(a.machine->stats().bytes_sent == 800);
  CHECK(b.machine->stats().receives == 100);
  CHECK(daemon.count("a", "sends") == 100);
  CHECK(verbena_doorbell_fd(a.device.get()) == -1);
  CHECK(verbena_bar_size(a.device.get(), VERBENA_BAR_DOORBELLS) == 4 << 20);
}

TEST_CASE("a finding is an event, and has no key") {
  const Scratch folder;
  Verbena daemon(folder, {"serve", "--socket", "a", "--sanitize", "on"});
  daemon.next_event("ready");
  AttachedGuest a(folder / "a", "10.0.0.1");
  must(driver::connect(*a.qp, driver::address_of(*a.machine->guest), a.qp->number()));
  REQUIRE(a.qp->post(driver::send_wr(1, {a.mr->sge(page_size, 1)})));
  CHECK_THAT(daemon.next_event("finding", "a"),
             Catch::Contains(R"("name":"out-of-bounds","level":"error","qp":2)") &&
                 !Catch::Contains("lkey"));
}

TEST_CASE("with doorbells=poll, an attached guest rings through the daemon's pages") {
  const Scratch folder;
  Verbena daemon(folder, {"serve", "--socket", "a", "--socket", "b", "--doorbells", "poll"});
  daemon.next_event("ready");
  AttachedGuest a(folder / "a", "10.0.0.1");
  AttachedGuest b(folder / "b", "10.0.0.2");
  CHECK(verbena_doorbell_fd(a.device.get()) >= 0);
  must(driver::connect(*a.qp, *b.qp));
  check_send(a, b, 7);
}

TEST_CASE_METHOD(TwoPorts, "an attached device raises a vector with no eventfd by callback") {
  InterruptCatcher catcher;
  AttachedGuest a(folder / "a", "10.0.0.1");
  AttachedGuest b(folder / "b", "10.0.0.2", catcher.config(VERBENA_MSIX_VMM));
  must(outcome(verbena_interrupt_set_eventfd(b.device.get(), completion_vector, -1)));
  must(driver::connect(*a.qp, *b.qp));
  b.process.cq->arm();
  check_send(a, b, 1);
  CHECK(catcher.wait() == InterruptCatcher::Interrupt{completion_vector, 0, 0});
}

TEST_CASE_METHOD(TwoPorts, "an attached device can own its MSI-X table") {
  InterruptCatcher catcher;
  const auto runtime = must(driver::create_runtime());
  const auto device =
      must(attach(runtime.get(), folder / "a", catcher.config(VERBENA_MSIX_DEVICE)));
  SocketBus bus(device.get());
  const auto guest = must(driver::Guest::boot(bus, {.patience = 0s}));
  must(outcome(verbena_interrupt_set_eventfd(device.get(), 0, -1)));
  must(outcome(verbena_config_write(device.get(), 0x42, 2, 0x8000)));
  bus.write(VERBENA_BAR_MSIX, 0, 0xfee0'0000);
  bus.write(VERBENA_BAR_MSIX, 8, 77);

  CHECK_FALSE(guest->query_port());  // since its vector is masked
  REQUIRE(bus.wait_until([&] { return bus.read(VERBENA_BAR_MSIX, 0x2000) == 1; }, 60s));
  CHECK(catcher.first.wait_for(0s) == std::future_status::timeout);
  bus.write(VERBENA_BAR_MSIX, 12, 0);
  CHECK(catcher.wait() == InterruptCatcher::Interrupt{0, 0xfee0'0000, 77});
}

TEST_CASE_METHOD(TwoPorts, "the forms that call back keep their order, and may not wait") {
  struct Record {
    verbena_device* device;
    std::vector<std::uint64_t> values;
    verbena_status nested = VERBENA_OK;
  };
  const auto runtime = must(driver::create_runtime());
  const auto device = must(attach(runtime.get(), folder / "a"));
  Record record{device.get()};
  const verbena_done note = [](void* opaque, verbena_status status, std::uint64_t value) {
    auto& seen = *static_cast<Record*>(opaque);
    seen.values.push_back(status == VERBENA_OK ? value : 999);
    seen.nested = verbena_device_reset(seen.device);
  };
  constexpr std::uint32_t registers = VERBENA_BAR_REGISTERS;
  must(outcome(verbena_bar_write_async(device.get(), registers, 0x1c, 4, 5, note, &record)));
  must(outcome(verbena_bar_read_async(device.get(), registers, 0x1c, 4, note, &record)));
  must(outcome(verbena_memory_unmap_async(device.get(), 4096, UINT64_MAX, note, &record)));
  must(outcome(verbena_device_reset_async(device.get(), note, &record)));
  std::uint64_t mask = 0;
  must(outcome(verbena_bar_read(device.get(), registers, 0x1c, 4, &mask)));
  CHECK(mask == 0xffff'ffff);
  CHECK(record.values == std::vector<std::uint64_t>{0, 5, 999, 0});
  CHECK(record.nested == VERBENA_WRONG_THREAD);
}

TEST_CASE("an mlx5 device is attached only by a VMM that asks for that model") {
  const Scratch folder;
  Verbena daemon{folder, {"serve", "--socket", "a", "--model", "mlx5"}};
  daemon.next_event("ready");
  const auto runtime = must(driver::create_runtime());
  const auto unasked = attach(runtime.get(), folder / "a");
  REQUIRE(!unasked);
  CHECK_THAT(unasked.error().message, Catch::Contains("model=mlx5"));
  daemon.next_event("detached", "a");

  const verbena_setting model{"model", "mlx5"};
  const auto device =
      must(attach(runtime.get(), folder / "a", {.settings = &model, .setting_count = 1}));
  CHECK(verbena_device_model(device.get()) == std::string("mlx5"));
  CHECK(verbena_vector_count(device.get()) == 17);
}

TEST_CASE_METHOD(TwoPorts, "what an attached device cannot do is refused in words") {
  const auto runtime = must(driver::create_runtime());
  const auto refusal = [&](const std::string& name, const verbena_device_config& config = {}) {
    const auto attached = attach(runtime.get(), folder / name, config);
    return attached ? "" : attached.error().message;
  };
  const auto device = must(attach(runtime.get(), folder / "a"));
  CHECK_THAT(refusal("a"), Catch::Contains("another VMM"));
  CHECK_THAT(refusal("none"), Catch::Contains("No such file"));
  const verbena_setting mtu{"mtu", "512"};
  CHECK_THAT(refusal("b", {.settings = &mtu, .setting_count = 1}), Catch::Contains("daemon's"));

  alignas(4096) std::array<char, 4096> page{};
  CHECK(verbena_memory_map(device.get(), 0, 4096, page.data(), 0) == VERBENA_INVALID_ARGUMENT);
  CHECK_THAT(verbena_last_error(), Catch::Contains("verbena_memory_map_fd"));
  CHECK(verbena_memory_map_fd(device.get(), 0, 4096, -1, 0, 0) != VERBENA_OK);

  daemon.signal(SIGKILL);
  daemon.exit_status();
  CHECK(verbena_bar_write(device.get(), VERBENA_BAR_DOORBELLS, 0, 4, 0) == VERBENA_SYSTEM_ERROR);
  CHECK(verbena_device_reset(device.get()) == VERBENA_SYSTEM_ERROR);
  CHECK_THAT(verbena_last_error(), Catch::Contains("lost the daemon"));
}

}  // namespace
}  // namespace verbena::test
