// How far apart the two CPUs are. A send passes several cache lines between them, and a hypervisor
// may move them to cores that share no cache.

#include <atomic>
#include <thread>

#include "tools/bench/tests.hpp"

namespace verbena::bench {

void measure_cache_line(Session& session) {
  constexpr int passes_per_sample = 200;
  alignas(64) std::atomic<bool> is_away{false};
  move_this_thread_to(session.setup.worker_cpu);
  // It inherits that CPU.
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (is_away.load(std::memory_order_relaxed)) is_away.store(false, std::memory_order_relaxed);
    }
  });
  move_this_thread_to(session.setup.guest_cpu);

  for (std::uint32_t round = 0; round < session.options.rounds; ++round) {
    const double microseconds = median_microseconds(session.options.seconds, [&] {
      for (int pass = 0; pass < passes_per_sample; pass += 2) {
        is_away.store(true, std::memory_order_relaxed);
        while (is_away.load(std::memory_order_relaxed)) {
        }
      }
    });
    session.results.add({.test = "cache-line"}, "one_way_ns",
                        1e3 * microseconds / passes_per_sample);
  }
}

}  // namespace verbena::bench
