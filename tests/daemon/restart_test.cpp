#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>

#include "daemon/parcel_post.hpp"
#include "tests/daemon/raw_vmm.hpp"
#include "tests/daemon/upgraded_daemon.hpp"

namespace verbena::test {
namespace {

/// Plays systemd: it takes notifications, and keeps a descriptor from one process for the next.
class FakeSystemd {
 public:
  FakeSystemd() {
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.copy(address.sun_path, path_.size());
    REQUIRE(::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  }

  std::function<void()> environment() const {
    return [this] {
      ::setenv("NOTIFY_SOCKET", path_.c_str(), 1);
      if (!stored_) return;
      ::dup2(stored_.get(), 3);
      ::fcntl(3, F_SETFD, 0);
      ::setenv("LISTEN_FDS", "1", 1);
      ::setenv("LISTEN_FDNAMES", "devices", 1);
      ::setenv("LISTEN_PID", std::to_string(::getpid()).c_str(), 1);
    };
  }

  std::string next_state() {
    REQUIRE(await_readable(socket_.get(), std::chrono::seconds(60)));
    std::string state(1024, '\0');
    Received received =
        receive_with_descriptors(socket_.get(), std::as_writable_bytes(std::span(state)), 1);
    state.resize(received.count);
    if (!received.fds.empty()) stored_ = std::move(received.fds[0]);
    if (state.starts_with("FDSTOREREMOVE=1")) stored_ = {};
    return state;
  }

  /// Returns what the new daemon says when it is ready.
  std::string restart(UpgradedDaemon& served) {
    served.daemon->signal(SIGUSR2);
    REQUIRE(next_state() == "FDSTORE=1\nFDNAME=devices\nFDPOLL=0");
    served.daemon->next_event("stored");
    REQUIRE(served.daemon->exit_status() == 0);
    for (const char* socket : {"a", "b", "wire"}) std::filesystem::remove(served.folder / socket);
    served.daemon.reset(new Verbena(served.folder, {"serve", "-c", "v.toml"}, environment()));
    REQUIRE(next_state() == "FDSTOREREMOVE=1\nFDNAME=devices");
    served.daemon->next_event("took-over");
    return next_state();
  }

 private:
  Scratch folder_;
  std::string path_ = folder_ / "notify";
  UniqueFd socket_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  UniqueFd stored_;
};

struct Service {
  explicit Service(const std::string& config) : served(config, systemd.environment()) {
    REQUIRE(systemd.next_state() == "READY=1");
  }

  FakeSystemd systemd;
  UpgradedDaemon served;
};

TEST_CASE("busy guests keep their devices through systemd's restart") {
  const std::string model = GENERATE("pvrdma", "mlx5");
  auto [systemd, served] = Service(fmt::format(
      "device = [{{socket = 'a', model = '{0}'}}, {{socket = 'b', model = '{0}'}}]", model));
  BusyGuests guests(served.folder, model);
  for (int count = 0; count < 3; ++count) {
    CHECK(systemd.restart(served) == "READY=1");
    guests.check_progress();
  }
}

TEST_CASE("a restart has no way back, so it keeps what it can") {
  auto [systemd, served] = Service("device = [{socket = 'a'}, {socket = 'b'}]");
  const RawVmm vmm(served.folder / "a");

  SECTION("the old settings of a device that has a VMM") {
    served.folder.write("v.toml", "device = [{socket = 'a', fabric = 'red'}]");
    CHECK_THAT(systemd.restart(served), Catch::Contains("reload refused: a keeps its settings"));
    CHECK(RawVmm(served.folder / "b").has_device());
  }
  SECTION("the other devices, if one cannot be restored") {
    const RawVmm broken(served.folder / "b");
    const UniqueFd file = memory_file(4096);
    REQUIRE(broken.map(0, 4096, {file.get()}) == 0);
    REQUIRE(::ftruncate(file.get(), 0) == 0);
    CHECK(systemd.restart(served) == "READY=1");
    CHECK(broken.is_dropped());
    CHECK(RawVmm(served.folder / "b").has_device());
  }
  CHECK(vmm.has_device());
  served.daemon.reset();
  CHECK(systemd.next_state() == "STOPPING=1");
  CHECK(vmm.is_dropped());
  CHECK(!std::filesystem::exists(served.folder / "a"));
}

TEST_CASE("a restart makes the Ethernet socket again") {
  auto [systemd, served] =
      Service("device = [{socket = 'a', model = 'mlx5', ethernet-socket = 'wire'}]");
  systemd.restart(served);
  systemd.restart(served);
  const UniqueFd peer = must(connect_unix(served.folder / "wire"));
  REQUIRE(::write(peer.get(), "long", 4) == 4);
  served.daemon->log.next_with("the peer announces a frame");
}

TEST_CASE("systemd learns which process has taken over") {
  auto [systemd, served] = Service("device = [{socket = 'a'}]");
  const auto next = served.start_successor(systemd.environment());
  CHECK(systemd.next_state() == fmt::format("MAINPID={}", next->pid()));
  CHECK(systemd.next_state() == "READY=1");
  CHECK(served.daemon->exit_status() == 0);
}

std::size_t child_count() {
  std::ifstream list(fmt::format("/proc/self/task/{}/children", ::getpid()));
  return std::distance(std::istream_iterator<pid_t>(list), {});
}

TEST_CASE("a daemon in the background is systemd's child before it takes over") {
  auto [systemd, served] = Service("device = [{socket = 'a'}]");
  REQUIRE(::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  served.daemon->pause();
  const std::size_t with_both = child_count() + 2;
  Verbena command(served.folder, {"serve", "-c", "v.toml", "--take-over", "--background"},
                  systemd.environment());
  for (int tries = 0; tries < 1000 && child_count() < with_both; ++tries) ::usleep(10'000);
  CHECK(child_count() == with_both);
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);

  served.daemon->signal(SIGCONT);
  const pid_t next = std::stoi(systemd.next_state().substr(std::strlen("MAINPID=")));
  CHECK(command.exit_status() == 0);
  CHECK(served.daemon->exit_status() == 0);
  ::kill(next, SIGTERM);
  CHECK(::waitpid(next, nullptr, 0) == next);
}

TEST_CASE_METHOD(TwoPorts, "with no systemd, the signal for a restart ends nothing") {
  const RawVmm vmm(folder / "a");
  daemon.signal(SIGUSR2);
  daemon.log.next_with("SIGUSR2 is for systemd");
  CHECK(vmm.has_device());
}

}  // namespace
}  // namespace verbena::test
