#pragma once

// The benchmarks. Each takes its samples in rounds, in turn with what it is compared to.

#include "tools/bench/bench.hpp"
#include "tools/bench/loops.hpp"
#include "tools/bench/results.hpp"

namespace verbena::bench {

struct Session {
  const BenchOptions& options;
  Setup setup;
  Results results;
};

/// Sleeps, and says how much CPU time the process took meanwhile.
double percent_of_core(double seconds);

/// Repeats the work for so long, and gives the median of its times.
template <class Work>
double median_microseconds(double seconds, Work work) {
  std::vector<double> times;
  for (const auto begin = Clock::now(); seconds_since(begin) < seconds || times.empty();) {
    const auto start = Clock::now();
    work();
    times.push_back(seconds_since(start) * 1e6);
  }
  return quantile(times, 0.5);
}

// For each operation, size and layout of the options.
void measure_latency(Session& session);
void measure_bandwidth(Session& session);

/// The message rate of many QPs, beside that of 16.
void measure_active_qps(Session& session);
/// Latency, memory and the cost of commands among many idle QPs, beside the same among few.
void measure_idle_qps(Session& session);
/// The CPU time that devices with idle QPs take.
void measure_rest(Session& session);
/// The same for many devices with polled doorbells and a QP each.
void measure_idle_devices(Session& session);
/// The latency of small sends while another QP moves 1 GiB.
void measure_fairness(Session& session);
/// A trapped doorbell over vfio-user beside a bare echo, with their threads on each CPU in turn.
void measure_round_trip(Session& session);
/// The time from a vfio-user client's doorbell to the CQE of a small write.
void measure_attached(Session& session);
/// The pause of a take-over, with 100 QPs, and with many and much registered memory.
void measure_upgrade(Session& session);
/// The time in which a cache line passes from the guests' CPU to the worker's, or back.
void measure_cache_line(Session& session);

}  // namespace verbena::bench
