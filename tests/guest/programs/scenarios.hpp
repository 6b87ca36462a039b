#pragma once

#include <cstdint>
#include <string>

namespace verbena::guest {

struct Arguments {
  /// How many QPs, cycles or seeds, for the scenarios that take a number.
  std::uint32_t count = 0;
  /// Where the other side runs. Empty on the side that listens.
  std::string server;
};

// Each throws at the first thing that does not hold.

// Between two processes.
void sizes(const Arguments& arguments);
void many_qps(const Arguments& arguments);
void stream(const Arguments& arguments);
void cm_cycles(const Arguments& arguments);
void windows(const Arguments& arguments);
void until_killed(const Arguments& arguments);

// Within one process.
void faults(const Arguments& arguments);
void events(const Arguments& arguments);
void draining(const Arguments& arguments);
void exact_arming(const Arguments& arguments);
void beyond_pvrdma(const Arguments& arguments);
void first_use(const Arguments& arguments);
void signals(const Arguments& arguments);
void limits(const Arguments& arguments);
void srq_limits(const Arguments& arguments);
void large_region(const Arguments& arguments);
void differential(const Arguments& arguments);

// These take the name of a sanitizer's finding in the place of a server.
void buggy(const Arguments& arguments);
void corrected(const Arguments& arguments);

}  // namespace verbena::guest
