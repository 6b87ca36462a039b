#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string_view>

namespace verbena {

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;  // a bad flag or setting

/// Prints why a command fails, and returns `status`.
inline int complain(std::string_view cause, int status = exit_failure) {
  fmt::print(stderr, "verbena: {}\n", cause);
  return status;
}

}  // namespace verbena
