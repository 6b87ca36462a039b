#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace verbena::sim {

/// Ends the process, as a crash would: unwinding would send the broken device more commands.
template <class... Args>
void require(bool invariant, fmt::format_string<Args...> text, Args&&... args) {
  if (invariant) return;
  std::fflush(stdout);
  fmt::print(stderr, "violation: {}\n", fmt::format(text, std::forward<Args>(args)...));
  std::abort();
}

}  // namespace verbena::sim
