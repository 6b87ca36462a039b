#include <linux/securebits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include <csignal>

#include "adapter/control/order.hpp"
#include "daemon/succession.hpp"
#include "tests/daemon/raw_vmm.hpp"
#include "tests/daemon/upgraded_daemon.hpp"

namespace verbena::test {
namespace {

std::string two_devices(const std::string& keys = "fabric = 'default'") {
  return fmt::format("device = [{{socket = 'a', {0}}}, {{socket = 'b', {0}}}]", keys);
}

TEST_CASE("busy guests notice neither take-overs nor successors that are killed at any step") {
  const std::string model = GENERATE("pvrdma", "mlx5");
  const std::string doorbells = GENERATE("trap", "poll");
  CAPTURE(model, doorbells);
  UpgradedDaemon served(
      two_devices(fmt::format("model = '{}', doorbells = '{}'", model, doorbells)));
  {
    BusyGuests guests(served.folder, model);
    served.take_over();
    const std::size_t descriptors = served.daemon->descriptors();
    served.kill_successors([&] { guests.check_progress(); });
    for (int count = 0; count < 3; ++count) {
      served.take_over();
      guests.check_progress();
    }
    CHECK(served.daemon->descriptors() <= descriptors);
    CHECK(served.daemon->count("a", "error_completions") == 0);
  }
  CHECK(RawVmm(served.folder / "a").call(device_info, {16, 0, 0, 0}).error == 0);
  served.daemon.reset();
  CHECK(!std::filesystem::exists(served.folder / "a"));
  CHECK(std::filesystem::is_empty(served.folder / "verbena"));
}

TEST_CASE("a successor that hangs in the pause is given up, and then gives up itself") {
  const UpgradedDaemon served(two_devices());
  BusyGuests guests(served.folder, "pvrdma");
  bool is_commit = false;
  const auto next = served.successor_stopped_at(INT_MAX, is_commit);
  CHECK_THAT(served.daemon->next_event("hand-over-failed"), Catch::Contains("took too long"));
  guests.check_progress();
  REQUIRE(::ptrace(PTRACE_DETACH, next->pid(), nullptr, nullptr) == 0);
  next->log.next_with("cannot take over: the old daemon did not wait");
  CHECK(next->exit_status() == 1);
  guests.check_progress();
  CHECK(std::filesystem::exists(served.folder / "a"));
}

TEST_CASE("a take-over finds a VMM wherever it stands") {
  UpgradedDaemon served(two_devices());
  const RawVmm vmm(served.folder / "a");

  SECTION("half way through a message that has a descriptor") {
    const Words request = RawVmm::message(dma_map, {32, 3, 0, 0, 0, 0, 4096, 0});
    vmm.send_bytes(request.data(), 20, {memory_file(4096).get()});
    served.take_over();
    served.take_over();
    vmm.send_bytes(&request[5], 4 * request.size() - 20);
    CHECK(vmm.reply(dma_map).error == 0);
    CHECK(memory_file_mappings(served.daemon->pid()) == 1);
  }
  SECTION("not reading its replies") {
    const Words request = RawVmm::message(region_read, read_version);
    int sent = 0;
    for (pollfd watch{vmm.fd(), POLLOUT}; ::poll(&watch, 1, 100) == 1; ++sent) vmm.send(request);
    served.take_over();
    served.take_over();
    for (; sent > 0; --sent) REQUIRE(vmm.reply(region_read).payload == version_20);
  }
  SECTION("with more memory files than one message can carry") {
    for (std::uint64_t index = 0; index < 300; ++index) {
      REQUIRE(vmm.map(index << 20, 4096, {memory_file(8192).get()}, 4096) == 0);
    }
    REQUIRE(vmm.map(1 << 30, 4096, {}) == 0);
    served.take_over();
    CHECK(memory_file_mappings(served.daemon->pid()) == 300);
    CHECK(vmm.map(1 << 30, 4096, {}) == EEXIST);
  }
  SECTION("with a memory file that has shrunk, which the successor cannot map") {
    const UniqueFd file = memory_file(8192);
    REQUIRE(vmm.map(0, 8192, {file.get()}) == 0);
    REQUIRE(::ftruncate(file.get(), 0) == 0);
    CHECK_THAT(served.refused_take_over(), Catch::Contains("cannot take over: a: 8192 bytes"));
    CHECK(std::filesystem::exists(served.folder / "a"));
  }
  CHECK(vmm.has_device());
}

TEST_CASE("a VMM whose device was removed stays connected through a take-over") {
  UpgradedDaemon served(two_devices());
  const RawVmm vmm(served.folder / "a");
  served.folder.write("v.toml", "device = [{socket = 'b'}]");
  served.daemon->signal(SIGHUP);
  served.daemon->next_event("reloaded");
  served.take_over();
  served.take_over();
  CHECK(vmm.call(region_read, read_version).payload.back() == ~0U);
}

TEST_CASE("a take-over applies the new config, but takes nothing from a VMM") {
  UpgradedDaemon served("control-socket = 'c'\n" + two_devices());
  const RawVmm vmm(served.folder / "a");
  const auto configure = [&](const std::string& text) {
    served.folder.write("v.toml", "control-socket = 'c'\n" + text);
  };

  configure(two_devices("fabric = 'red'"));
  CHECK_THAT(
      served.refused_take_over(),
      Catch::Contains(
          R"(a keeps its settings while it has a VMM, and fabric would go from "default" to "red")"));
  configure("device = [{socket = 'b'}]");
  CHECK_THAT(served.refused_take_over(),
             Catch::Contains("a has a VMM, and is not in the new config"));

  configure("workers = 2\ndevice = [{socket = 'a', name = 'first'}, {socket = 'new'}]");
  served.take_over();
  CHECK(vmm.has_device());
  CHECK(RawVmm(served.folder / "new").has_device());
  CHECK(!std::filesystem::exists(served.folder / "b"));
  Verbena inspector(served.folder, {"inspect", "c"});
  CHECK(inspector.exit_status() == 0);
  CHECK(served.daemon->count("first", "qps") == 0);
}

TEST_CASE("a take-over picks the daemon that serves its sockets") {
  UpgradedDaemon served(two_devices());
  Verbena other(served.folder, {"serve", "--socket", "x"});
  other.next_event("ready");
  served.take_over();
  served.folder.write("v.toml", "device = [{socket = 'y'}]");
  CHECK_THAT(served.refused_take_over(), Catch::Contains("found no running daemon"));
  CHECK(RawVmm(served.folder / "x").has_device());
}

TEST_CASE("a daemon of another release is left alone") {
  const Scratch folder;
  const UnixListener listener = must(UnixListener::create(folder / "c"));
  const auto next_client = [&] {
    REQUIRE(await_readable(listener.fd(), std::chrono::seconds(60)));
    UniqueFd client = must(listener.accept());
    std::array<char, 64> line{};
    REQUIRE(::recv(client.get(), line.data(), line.size(), 0) > 0);
    return client;
  };
  Verbena next(folder, {"serve", "--socket", "a", "--control-socket", "c", "--take-over"});

  SECTION("one that is too old to hand over") {
    const std::string_view answer = "verbena control 1\n";
    REQUIRE(::write(next_client().get(), answer.data(), answer.size()) > 0);
    next.log.next_with("the daemon at c is too old to hand over");
  }
  SECTION("one that is too new") {
    must(succession::send(next_client().get(), "greeting"));
    const UniqueFd client = next_client();
    must(succession::send(client.get(), "greeting"));
    must(succession::expect(client.get(), "request"));
    must(succession::send(client.get(), "inventory", {.values = {{"version", "1000"}}}));
    next.log.next_with("hands over in version 1000");
    CHECK(!succession::expect(client.get(), "prepared"));
  }
  CHECK(next.exit_status() == 1);
  CHECK(!std::filesystem::exists(folder / "a"));
}

TEST_CASE("not even root may take over another user's daemon", "[.root]") {
  constexpr uid_t nobody = 65'534;
  const Scratch folder;
  std::filesystem::permissions(folder / ".", std::filesystem::perms::all);
  const std::vector<std::string> words{"serve", "--socket", "a", "--control-socket", "c"};
  // It keeps root's way through the folders above the program.
  Verbena daemon(folder, words, [] {
    ::prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP);
    if (::setuid(nobody) != 0) ::_exit(1);
  });
  daemon.next_event("ready");

  const UniqueFd client = must(connect_unix(folder / "c"));
  REQUIRE(::write(client.get(), control::take_over_line.data(), control::take_over_line.size()) >
          0);
  must(succession::expect(client.get(), "greeting"));
  must(succession::send(client.get(), "request"));
  const Result<Parcel> inventory = succession::expect(client.get(), "inventory");
  REQUIRE(!inventory);
  CHECK_THAT(inventory.error().message, Catch::Contains("only that user may take over"));

  Verbena next(folder, {"serve", "--socket", "a", "--control-socket", "c", "--take-over"});
  next.log.next_with("is another user's");
  CHECK(next.exit_status() == 1);
}

TEST_CASE("the peer of an Ethernet socket stays connected, with half a frame on its way") {
  UpgradedDaemon served(
      "device = [{socket = 'a', model = 'mlx5', ethernet-socket = 'wire'},"
      "{socket = 'b', model = 'mlx5'}]");
  const UniqueFd peer = must(connect_unix(served.folder / "wire"));
  const std::array<std::uint8_t, 4> length{0, 0x7f, 0, 0};  // too long, once all four have come
  REQUIRE(::write(peer.get(), length.data(), 2) == 2);
  served.take_over();
  served.take_over();
  REQUIRE(::write(peer.get(), &length[2], 2) == 2);
  served.daemon->log.next_with("announces a frame of 8323072 bytes");
  served.daemon.reset();
  CHECK(!std::filesystem::exists(served.folder / "wire"));
}

TEST_CASE("in the background, the command returns once the daemon is ready or has failed") {
  UpgradedDaemon served(two_devices());
  const RawVmm vmm(served.folder / "a");
  Verbena failing(served.folder, {"serve", "--socket", "b", "--take-over", "--background"});
  CHECK(failing.exit_status() == 1);

  Verbena command(served.folder, {"serve", "-c", "v.toml", "--take-over", "--background"});
  REQUIRE(command.exit_status() == 0);
  REQUIRE(served.daemon->exit_status() == 0);
  CHECK(vmm.has_device());
  // The daemon in the background is nobody's child here, so a last successor ends it.
  served.daemon = served.start_successor();
  served.daemon->next_event("ready");
  command.next_event("handed-over");
}

}  // namespace
}  // namespace verbena::test
