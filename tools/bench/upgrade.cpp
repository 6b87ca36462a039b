// The pause of a take-over, between real daemons.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tools/bench/tests.hpp"

namespace verbena::bench {
namespace {

using driver::must;

constexpr std::uint64_t most_qps = 100'000;
constexpr std::uint64_t bytes_at_most_qps = std::uint64_t{64} << 30;

/// `verbena serve` with the devices a and b in a folder.
class DaemonProcess {
 public:
  DaemonProcess(const std::string& folder, const Setup& setup, const char* last_flag) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) must<void>(system_failure("pipe"));
    events_.reset(::fdopen(ends[0], "r"));
    const UniqueFd output(ends[1]);
    pid_ = ::fork();
    if (pid_ < 0) must<void>(system_failure("fork"));
    if (pid_ > 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(output.get(), STDOUT_FILENO);
    if (::chdir(folder.c_str()) == 0) {
      ::execl("/proc/self/exe", "verbena", "serve", "--socket=a", "--socket=b",
              "--control-socket=c", "--log-level=warn", "--dev-caps-max-qp=65535",
              "--max-host-memory=4GiB", "--doorbells", setup.doorbells.c_str(), last_flag, nullptr);
    }
    ::_exit(EXIT_FAILURE);
  }
  DaemonProcess(const DaemonProcess&) = delete;
  DaemonProcess& operator=(const DaemonProcess&) = delete;
  ~DaemonProcess() {
    ::kill(pid_, SIGTERM);
    ::waitpid(pid_, nullptr, 0);
  }

  nlohmann::json await_event(std::string_view name) const {
    for (std::array<char, 4096> line{};
         std::fgets(line.data(), line.size(), events_.get()) != nullptr;) {
      auto event = nlohmann::json::parse(line.data());
      if (event["event"] == name) return event;
    }
    throw std::runtime_error(fmt::format("the daemon ended before its event {}", name));
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> events_{nullptr, std::fclose};
  pid_t pid_;
};

struct SocketFolder {
  SocketFolder() {
    if (::mkdtemp(path.data()) == nullptr) must<void>(system_failure(path));
  }
  ~SocketFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::string path = "/tmp/verbena-bench-XXXXXX";
};

/// Memory in which no page follows the one before it, so that the state lists each.
std::vector<std::unique_ptr<driver::Mr>> register_memory(const Channel& channel,
                                                         std::size_t bytes) {
  constexpr std::size_t largest = std::size_t{512} << 20;
  std::vector<std::unique_ptr<driver::Mr>> regions;
  for (const driver::Process& process : channel.processes) {
    for (std::size_t left = bytes / 2; left > 0; left -= regions.back()->length()) {
      regions.push_back(must(driver::Mr::create(*process.pd, {.length = std::min(left, largest)})));
    }
  }
  return regions;
}

void measure_pause(Session& session, std::uint64_t qps) {
  const std::uint64_t bytes = bytes_at_most_qps * qps / most_qps;
  const SocketFolder folder;
  auto daemon = std::make_unique<DaemonProcess>(folder.path, session.setup, nullptr);
  daemon->await_event("ready");
  const Rig rig({folder.path + "/a", folder.path + "/b"}, (bytes >> 30) + 4);
  const Channel channel(rig, {.connections = qps / 2, .depth = 32});
  const auto regions = register_memory(channel, bytes);
  for (std::uint32_t round = 0; round < session.options.rounds; ++round) {
    auto next = std::make_unique<DaemonProcess>(folder.path, session.setup, "--take-over");
    const double pause_us = next->await_event("took-over")["pause_us"];
    next->await_event("ready");
    daemon = std::move(next);
    stream_requests(channel, Opcode::send,
                    session.options.seconds);  // which fails if QPs were lost
    session.results.add({"upgrade", "", "scattered", bytes, qps}, "pause_ms", pause_us / 1000);
  }
  for (const auto& machine : rig.machines) machine->guest->remove();
}

}  // namespace

void measure_upgrade(Session& session) {
  const std::uint64_t many = session.options.qps != 0 ? session.options.qps : most_qps;
  for (const std::uint64_t qps : {std::uint64_t{100}, many / 10, many}) {
    measure_pause(session, std::max<std::uint64_t>(qps, 2));
  }
}

}  // namespace verbena::bench
