#include "daemon/sandbox.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include <fstream>

#include "tests/catch.hpp"
#include "tests/daemon/daemon_process.hpp"

namespace verbena::test {
namespace {

/// The errno of `attempt`, or 0, in a child that is confined as a daemon with that config is.
int error_when_confined(const std::function<bool()>& attempt, const DaemonConfig& config = {}) {
  const pid_t child = ::fork();
  if (child == 0) {
    const Sandbox sandbox{config};
    if (!sandbox.drop_privileges() || !sandbox.filter_system_calls()) ::_exit(255);
    ::_exit(attempt() ? 0 : errno);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  REQUIRE(WIFEXITED(status));
  return WEXITSTATUS(status);
}

TEST_CASE("the sandbox refuses what a local device has no use for") {
  CHECK(error_when_confined([] { return ::socket(AF_UNIX, SOCK_STREAM, 0) >= 0; }) == 0);
  CHECK(error_when_confined([] { return ::open("/dev/null", O_RDONLY) >= 0; }) == 0);
  CHECK(error_when_confined([] { return ::socket(AF_INET, SOCK_STREAM, 0) >= 0; }) == EPERM);
  CHECK(error_when_confined([] { return ::kill(::getpid(), 0) == 0; }) == EPERM);
  const auto set_on_socket = [](int command) {
    return error_when_confined(
        [=] { return ::fcntl(::socket(AF_UNIX, SOCK_STREAM, 0), command, 0) == 0; });
  };
  CHECK(set_on_socket(F_SETFL) == 0);
  CHECK(set_on_socket(F_SETOWN) == EPERM);
#ifndef VERBENA_SANITIZED  // whose own machinery needs these
  CHECK(error_when_confined([] { return ::open("/dev/null", O_WRONLY) >= 0; }) == EPERM);
  CHECK(error_when_confined([] { return ::fork() >= 0; }) == EPERM);
  CHECK(error_when_confined([] { return ::execl("/bin/true", "true", nullptr) == 0; }) == EPERM);
  CHECK(error_when_confined([] {
          return ::mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
        }) == EPERM);
#endif
}

TEST_CASE("the sandbox lets libibverbs wait for a peer's address, on the verbs backend alone") {
  const auto wait_for_timer = [] {
    const int timer = ::timerfd_create(CLOCK_MONOTONIC, 0);
    const itimerspec at_once{.it_value = {.tv_nsec = 1}};
    if (timer < 0 || ::timerfd_settime(timer, 0, &at_once, nullptr) != 0) return false;
    fd_set readable{};
    FD_SET(timer, &readable);
    return ::select(timer + 1, &readable, nullptr, nullptr, nullptr) == 1;
  };
  DaemonConfig config{.devices = {{}}};
  CHECK(error_when_confined(wait_for_timer, config) == EPERM);
  config.devices[0].settings.backend.kind = BackendKind::verbs;
  CHECK(error_when_confined(wait_for_timer, config) == 0);
}

std::uint64_t status_field(const std::filesystem::path& task, const std::string& name) {
  std::ifstream status(task / "status");
  for (std::string word; status >> word;) {
    if (word == name + ":" && status >> word) return std::stoull(word, nullptr, 16);
  }
  throw std::runtime_error("there is no " + name);
}

TEST_CASE("every thread of a daemon that is ready is confined, unless that is turned off") {
  const bool is_on = GENERATE(true, false);
  const Scratch folder;
  Verbena daemon(folder, {"serve", "--socket", "a", "--sandbox", is_on ? "on" : "off"});
  daemon.next_event("ready");
  // A container may have put filters of its own on both processes.
  const std::uint64_t inherited = status_field("/proc/self", "Seccomp_filters");
  int threads = 0;
  for (const auto& task :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/task", daemon.pid()))) {
    ++threads;
    CHECK(status_field(task, "Seccomp_filters") == inherited + (is_on ? 1 : 0));
    if (!is_on) continue;
    CHECK(status_field(task, "NoNewPrivs") == 1);
    constexpr std::uint64_t dac_override = 2;
    CHECK((status_field(task, "CapPrm") & ~dac_override) == 0);
  }
  CHECK(threads > 1);
}

}  // namespace
}  // namespace verbena::test
