#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <system_error>

namespace verbena::guest {

/// How long to wait for what must come. Only a failure ever takes this long.
inline constexpr int patience_ms = 60'000;

inline void expect(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error(fmt::format("expected {}", what));
}

template <class Actual, class Wanted>
void expect_equal(Actual actual, Wanted wanted, std::string_view what) {
  const auto got = static_cast<std::uint64_t>(actual);
  const auto want = static_cast<std::uint64_t>(wanted);
  if (got != want) throw std::runtime_error(fmt::format("{} is {}, not {}", what, got, want));
}

/// For calls that return 0, an error number, or -1 with errno set.
inline void succeed(int result, const char* call) {
  if (result == 0) return;
  throw std::system_error(result > 0 ? result : errno, std::generic_category(), call);
}

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const { Destroy(object); }
};

template <class Object, auto Destroy>
using Owned = std::unique_ptr<Object, Destroyer<Destroy>>;

template <class Object>
Object* created(Object* object, const char* call) {
  succeed(object ? 0 : -1, call);
  return object;
}

}  // namespace verbena::guest
