#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace verbena::stress {

/// Ends the run: the device broke a promise.
template <class... Args>
[[noreturn]] void violation(fmt::format_string<Args...> text, Args&&... args) {
  throw std::runtime_error(fmt::format(text, std::forward<Args>(args)...));
}

}  // namespace verbena::stress
