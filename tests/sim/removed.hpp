#pragma once

#include <cstdlib>
#include <string_view>

namespace verbena::sim {

/// For the mutated copies that mutate.cmake makes: whether this run lacks the safeguard.
inline bool is_removed(std::string_view safeguard) {
  static const char* const removed = std::getenv("VERBENA_REMOVE");
  return removed != nullptr && safeguard == removed;
}

}  // namespace verbena::sim
