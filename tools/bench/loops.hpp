#pragma once

// The measured loops. Each runs for about `seconds`, and leaves nothing in flight.

#include <functional>
#include <optional>

#include "base/thread.hpp"
#include "tools/bench/rig.hpp"

namespace verbena::bench {

/// Polls until `done`, and gives up on a device that has stopped.
template <class Done>
void spin_until(Done done) {
  constexpr std::uint32_t polls_per_look = 1U << 20;
  std::optional<Clock::time_point> first_look;
  for (std::uint32_t polls = 1; !done(); ++polls) {
    relax_cpu();  // the worker may be on the other thread of this core
    if (polls % polls_per_look != 0) continue;
    if (!first_look) first_look = Clock::now();
    if (Clock::now() - *first_look > driver::default_patience) {
      throw std::runtime_error("a request never completed");
    }
  }
}

/// Microseconds from each doorbell to its CQE, one request at a time. A send is timed to the
/// receiver's CQE, and the guests take turns. `between` runs outside the timed span.
std::vector<double> time_requests(const Channel& channel, Opcode opcode, double seconds,
                                  const std::function<void()>& between = {});

struct Streamed {
  double requests = 0;
  double seconds = 0;
  double rate() const { return requests / seconds; }
};

/// Posts lists to the connections in turn, and keeps several under way. Lists have 32 requests, or
/// fewer if those would pass 1 MiB.
Streamed stream_requests(const Channel& channel, Opcode opcode, double seconds);

/// Copies `piece` bytes at a time from the first guest's pages to the second's, with `memcpy` on
/// the worker's CPU. Each copy counts as a request.
Streamed stream_memcpy(const Channel& channel, std::size_t piece, const Setup& setup,
                       double seconds);

}  // namespace verbena::bench
