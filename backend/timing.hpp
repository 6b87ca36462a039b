#pragma once

// The timers of a reliable connection, as the InfiniBand specification encodes them.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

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

/// Counts one more refusal, and says when to try again; empty if the retries are used up. Endless
/// retries slow down, so that a stuck QP costs next to nothing.
constexpr std::optional<std::chrono::microseconds> next_rnr_delay(std::uint8_t code,
                                                                  std::uint8_t retries,
                                                                  std::uint8_t& refusals) {
  constexpr std::chrono::microseconds slowest{10'000};
  constexpr std::uint8_t most_doublings = 10;
  const std::chrono::microseconds asked = rnr_delay(code);
  if (retries != endless_rnr_retries) {
    return refusals++ < retries ? std::optional(asked) : std::nullopt;
  }
  const std::chrono::microseconds slowed = std::min(asked * (1 << refusals), slowest);
  if (refusals < most_doublings) ++refusals;
  return std::max(asked, slowed);
}

static_assert(rnr_delay(3).count() == 30 && rnr_delay(12).count() == 640);
static_assert(rnr_delay(31).count() == 491'520 && rnr_delay(0).count() == 655'360);

}  // namespace verbena
