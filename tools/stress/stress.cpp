#include "tools/stress/stress.hpp"

#include <filesystem>
#include <thread>

#include "tools/exit_status.hpp"
#include "tools/stress/device_pair.hpp"
#include "tools/stress/report.hpp"

namespace verbena {
namespace stress {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The first pair is the one that is reset, so it is small enough to be rebuilt at once.
constexpr std::size_t most_on_first_pair = 32;
constexpr std::size_t most_on_a_pair = 30'000;
constexpr auto tick = 20ms;
constexpr std::uint32_t ticks_per_reset = 10;
// On a slow host, rebuilding after resets would else take all the time.
constexpr std::int64_t least_requests_per_reset = 1000;

std::int64_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// The devices, the threads that drive them, and the main thread's part.
class Run {
 public:
  explicit Run(const StressOptions& options);
  Report finish();

 private:
  void drive(unsigned thread);
  std::unique_ptr<StressThread> make_part(const DevicePair& pair, unsigned thread,
                                          SeededRandom& random);
  void supervise();
  void guarded(const std::function<void()>& work);
  std::int64_t sum(Tally::Count Tally::*count) const;
  NamedCounts done() const;
  NamedCounts live() const;

  const StressOptions& options_;
  driver::Runtime runtime_;
  std::deque<DevicePair> pairs_;
  std::deque<Tally> tallies_;
  std::int64_t resets_ = 0;
  std::atomic<unsigned> ready_ = 0;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> failed_ = false;
  std::string violation_;  // written by whoever sets `failed_`
};

Run::Run(const StressOptions& options)
    : options_(options),
      runtime_(driver::must(driver::create_runtime(
          {{"workers", std::to_string(options.workers)}, {"log-level", "error"}}))),
      tallies_(options.threads) {
  std::size_t left = (options.qps + 1) / 2;
  std::size_t most = std::clamp<std::size_t>(left / 2, 1, most_on_first_pair);
  for (; left > 0; most = most_on_a_pair) {
    left -= pairs_.emplace_back(runtime_.get(), options, pairs_.size(), std::min(left, most))
                .connections();
  }
}

void Run::guarded(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception& error) {
    if (!failed_.exchange(true)) violation_ = error.what();
    stopping_ = true;
  }
}

std::unique_ptr<StressThread> Run::make_part(const DevicePair& pair, unsigned thread,
                                             SeededRandom& random) {
  const std::size_t share = (pair.connections() + thread) / options_.threads;
  if (share == 0) return nullptr;
  const auto privilege = thread % 2 == 0 ? driver::Privilege::kernel : driver::Privilege::user;
  const bool on_host_nic = options_.backend == "verbs";
  const ConnectionOptions options{.connections = share,
                                  .privilege = privilege,
                                  .datagrams = options_.netdevs.empty() && !on_host_nic,
                                  .naming = on_host_nic ? Naming::as_host : Naming::as_guest};
  return std::make_unique<StressThread>(pair.guests(), options, random, tallies_[thread]);
}

void Run::drive(unsigned thread) {
  SeededRandom random(options_.seed * 1'000'003 + thread);
  std::vector<std::unique_ptr<StressThread>> parts;
  for (const DevicePair& pair : pairs_) parts.push_back(make_part(pair, thread, random));
  ++ready_;

  const auto visit = [&](std::size_t index) {
    std::unique_ptr<StressThread>& part = parts[index];
    const auto entered = pairs_[index].try_enter();
    if (!part || !entered) return false;
    if (part->orphaned()) {
      std::exchange(part, nullptr)->abandon();
      part = make_part(pairs_[index], thread, random);
    }
    return part->step();
  };
  while (!stopping_) {
    if (ready_ < options_.threads) {
      std::this_thread::sleep_for(tick);
    } else if (!visit(random.below(parts.size()))) {
      std::this_thread::sleep_for(20us);  // on a busy host a yield would cost a whole time slice
    }
  }
  for (std::size_t index = 0; index < parts.size() && !failed_; ++index) {
    visit(index);
    if (parts[index]) parts[index]->drain();
  }
}

void Run::supervise() {
  SeededRandom random(options_.seed);
  std::optional<Clock::time_point> start;
  std::int64_t requests_for_reset = 0;
  for (auto progress_at = Clock::now() + 1s; !stopping_; std::this_thread::sleep_for(tick)) {
    for (const DevicePair& pair : pairs_) pair.take_interrupts();
    if (!start && ready_ == options_.threads) start = Clock::now();
    const std::chrono::duration<double> elapsed = start ? Clock::now() - *start : 0s;
    if (Clock::now() >= progress_at) {
      progress_at = Clock::now() + 1s;
      fmt::print(stderr, "{}: {}\n",
                 start ? fmt::format("{:.0f} s", elapsed.count()) : "setting up", to_text(done()));
    }
    if (!start) continue;
    if (elapsed.count() >= options_.seconds) return;
    if (sum(&Tally::requests) >= requests_for_reset && random.one_in(ticks_per_reset)) {
      requests_for_reset = sum(&Tally::requests) + least_requests_per_reset;
      pairs_.front().reset(random.below(2));
      ++resets_;
    }
  }
}

std::int64_t Run::sum(Tally::Count Tally::*count) const {
  std::int64_t total = 0;
  for (const Tally& tally : tallies_) total += static_cast<std::int64_t>(tally.*count);
  return total;
}

NamedCounts Run::done() const {
  return {{"requests", sum(&Tally::requests)},         {"bytes", sum(&Tally::bytes)},
          {"flushed", sum(&Tally::flushed)},           {"qps_created", sum(&Tally::created)},
          {"modified", sum(&Tally::modified)},         {"destroyed", sum(&Tally::destroyed)},
          {"deregistered", sum(&Tally::deregistered)}, {"resets", resets_}};
}

NamedCounts Run::live() const {
  std::uint64_t actors = 0, contexts = 0, objects = 0, bytes = 0;
  for (const DevicePair& pair : pairs_) {
    for (const End end : {0, 1}) {
      const driver::Machine& machine = pair.machine(end);
      machine.guest->wait_until([&] { return machine.stats().actors == 0; });
      const verbena_stats stats = machine.stats();
      actors += stats.actors;
      contexts += stats.pending_sends + stats.pending_receives;
      objects += stats.contexts + stats.pds + stats.mrs + stats.cqs + stats.srqs + stats.qps;
      bytes += stats.host_memory_bytes - machine.guest->probe_bytes();
    }
  }
  return {{"actors", actors}, {"contexts", contexts}, {"objects", objects}, {"host_bytes", bytes}};
}

Report Run::finish() {
  std::vector<std::thread> threads;
  threads.reserve(options_.threads);
  for (unsigned thread = 0; thread < options_.threads; ++thread) {
    threads.emplace_back([this, thread] { guarded([&] { drive(thread); }); });
  }
  guarded([this] { supervise(); });
  stopping_ = true;
  for (std::thread& thread : threads) thread.join();
  return {done(), live(), failed_ ? std::optional(violation_) : std::nullopt};
}

}  // namespace
}  // namespace stress

int run_stress(const StressOptions& options) {
  if (const Result<> valid = stress::DevicePair::check_settings(options); !valid) {
    return complain(valid.error().message, exit_usage);
  }
  const std::int64_t descriptors = stress::open_descriptors();
  stress::Report report;
  try {
    report = stress::Run(options).finish();
  } catch (const std::exception& error) {
    return complain(error.what());
  }
  report.live.emplace_back("descriptors", stress::open_descriptors() - descriptors);
  for (const auto& [name, count] : report.live) {
    if (count != 0 && !report.violation) report.violation = fmt::format("{} were left over", name);
  }
  print_report(options, report);
  return report.violation ? exit_failure : 0;
}

}  // namespace verbena
