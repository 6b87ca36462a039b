#pragma once

// The timers of a reliable connection, as the InfiniBand specification encodes them.

#include <chrono>
#include <cstdint>

namespace verbena {

inline constexpr std::uint8_t endless_rnr_retries = 7;

/// How long to wait for an acknowledgement. Code 0 means for ever, which the caller must handle.
constexpr std::chrono::nanoseconds ack_timeout(std::uint8_t code) {
  return std::chrono::nanoseconds{std::int64_t{4096} << code};
}

/// How long to wait after "receiver not ready": 10, 20, 30, 40, 60, 80, 120 … µs, and 0 is longest.
constexpr std::chrono::microseconds rnr_delay(std::uint8_t code) {
  const unsigned step = code == 0 ? 32 : code;
  if (step == 1) return std::chrono::microseconds{10};
  return std::chrono::microseconds{(step % 2 == 0 ? 10 : 15) << (step / 2)};
}

static_assert(rnr_delay(3).count() == 30 && rnr_delay(12).count() == 640);
static_assert(rnr_delay(31).count() == 491'520 && rnr_delay(0).count() == 655'360);

}  // namespace verbena
