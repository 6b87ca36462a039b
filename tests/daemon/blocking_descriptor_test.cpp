#include <fcntl.h>
#include <linux/fuse.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/daemon/daemon_process.hpp"
#include "tests/daemon/raw_vmm.hpp"
#include "tests/daemon/upgraded_daemon.hpp"

namespace verbena::test {
namespace {

/// Makes loopback sockets whose last close blocks for as long as this lives.
class LingeringSockets {
 public:
  LingeringSockets() {
    socklen_t size = sizeof address_;
    REQUIRE(::bind(listener_.get(), address(), size) == 0);
    REQUIRE(::getsockname(listener_.get(), address(), &size) == 0);
    REQUIRE(::listen(listener_.get(), 64) == 0);
  }

  UniqueFd make() {
    UniqueFd socket = small_socket();
    REQUIRE(::connect(socket.get(), address(), sizeof address_) == 0);
    const std::vector<char> unread(1 << 16);
    while (::send(socket.get(), unread.data(), unread.size(), MSG_DONTWAIT) > 0) {
    }
    const linger hour{1, 3600};
    REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &hour, sizeof hour) == 0);
    return socket;
  }

 private:
  static UniqueFd small_socket() {
    UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int size = 4096;
    for (const int buffer : {SO_SNDBUF, SO_RCVBUF}) {
      REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, buffer, &size, sizeof size) == 0);
    }
    return socket;
  }
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  UniqueFd listener_ = small_socket();
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

TEST_CASE("a descriptor that blocks when it is closed holds up only the VMM that sent it") {
  const Scratch folder;
  folder.write("v.toml", "device = [{socket = 'a'}, {socket = 'b'}]");
  Verbena daemon(folder, {"serve", "--config", "v.toml"});
  daemon.next_event("ready");
  LingeringSockets sockets;
  const RawVmm first(folder / "a");
  // With the daemon stopped, its copy of the descriptor is the last.
  const auto send_one = [&](const RawVmm& vmm) {
    vmm.send(RawVmm::message(device_reset, {}), {sockets.make().get()});
  };

  SECTION("from a VMM that then leaves") {
    daemon.pause();
    send_one(first);
    daemon.signal(SIGCONT);
    first.reply(device_reset);
    ::shutdown(first.fd(), SHUT_RDWR);
    CHECK(RawVmm(folder / "a").has_device());
  }
  SECTION("from a VMM that stays") {
    daemon.pause();
    send_one(first);
    daemon.signal(SIGCONT);
    first.reply(device_reset);
  }
  SECTION("from more connections than get a thread to turn them away") {
    daemon.pause();
    for (int count = 0; count < 24; ++count) send_one(RawVmm(folder / "a", false));
    daemon.signal(SIGCONT);
    daemon.log.next_with("turned a connection away");
    CHECK(first.has_device());
  }
  const RawVmm other(folder / "b");
  folder.write("v.toml", "device = [{socket = 'b'}]");
  daemon.signal(SIGHUP);
  daemon.next_event("reloaded");
  CHECK(other.has_device());
  daemon.signal(SIGTERM);
  CHECK(daemon.exit_status() == 0);
}

TEST_CASE("a descriptor that blocks when it is closed does not hold up a take-over") {
  UpgradedDaemon served("device = [{socket = 'a'}]");
  LingeringSockets sockets;
  const RawVmm vmm(served.folder / "a");
  served.daemon->pause();
  vmm.send(RawVmm::message(device_reset, {}), {sockets.make().get()});
  served.daemon->signal(SIGCONT);
  vmm.reply(device_reset);
  served.take_over();
  CHECK(vmm.has_device());
}

/// The least of a FUSE file system: its root is a file that can be opened. Given the eventfd
/// `stalled`, it signals that in place of answering statfs.
[[noreturn]] void serve_one_file(int channel, int stalled) {
  std::vector<char> request(FUSE_MIN_READ_BUFFER);
  const auto answer = [&](const auto& body, int error = 0) {
    fuse_in_header asked{};
    std::memcpy(&asked, request.data(), sizeof asked);
    const std::uint32_t size = sizeof(fuse_out_header) + (error == 0 ? sizeof body : 0);
    const std::pair reply{fuse_out_header{size, -error, asked.unique}, body};
    return ::write(channel, &reply, size);
  };
  while (::read(channel, request.data(), request.size()) > 0) {
    switch (reinterpret_cast<const fuse_in_header*>(request.data())->opcode) {
      case FUSE_INIT: answer(fuse_init_out{FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION}); break;
      case FUSE_OPEN: answer(fuse_open_out{}); break;
      case FUSE_STATFS:
        if (stalled < 0) answer(fuse_statfs_out{});
        if (stalled >= 0) ::eventfd_write(stalled, 1);
        break;
      default: answer(0, ENOSYS);
    }
  }
  ::_exit(0);
}

TEST_CASE("a memory file on FUSE is refused, and holds up no take-over", "[.root]") {
  UpgradedDaemon served("device = [{socket = 'a'}]");
  const Scratch& folder = served.folder;
  const UniqueFd stalled(GENERATE(false, true) ? ::eventfd(0, EFD_CLOEXEC) : -1);
  UniqueFd channel(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
  REQUIRE(channel);
  const std::string path = folder / "ram";
  folder.write("ram", "");
  const auto options = fmt::format("fd={},rootmode=100600,user_id=0,group_id=0", channel.get());
  REQUIRE(::mount("test", path.c_str(), "fuse", 0, options.c_str()) == 0);
  std::unique_ptr<Verbena> next;
  const pid_t server = ::fork();
  if (server == 0) serve_one_file(channel.get(), stalled.get());
  {
    const UniqueFd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    CHECK(::umount2(path.c_str(), MNT_DETACH) == 0);
    const RawVmm vmm(folder / "a");
    vmm.send(RawVmm::message(dma_map, {32, 3, 0, 0, 0, 0, 4096, 0}), {file.get()});
    if (eventfd_t count = 0; stalled && ::eventfd_read(stalled.get(), &count) == 0) {
      next = served.start_successor();
      next->next_event("took-over");
      served.daemon->log.next_with("a: dropped the VMM: a descriptor that it sent does not answer");
    } else {
      served.daemon->log.next_with("a: dropped the VMM: it sent a file on FUSE");
    }
    CHECK(vmm.is_dropped());
  }
  ::kill(server, SIGKILL);
  ::waitpid(server, nullptr, 0);
  channel = {};  // which fails the call that the old daemon is stuck in, so that it can end
  if (next) CHECK(served.daemon->exit_status() == 0);
}

}  // namespace
}  // namespace verbena::test
