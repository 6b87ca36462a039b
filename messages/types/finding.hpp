#pragma once
// What the sanitizer finds in a guest's program, and its settings.

#include <array>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "messages/types/ids.hpp"

namespace verbena {

enum class Bug : std::uint8_t {
  buffer_changed,
  buffer_race,
  deregistered_in_use,
  stale_key,
  out_of_bounds,
  no_access,
  send_queue_overrun,
  cq_overrun,
  inline_unsupported,
  peer_mismatch,
  cq_too_small,
  receive_late,
  buffers_overlap,
};

/// Users suppress findings by these, so they never change.
inline constexpr std::array<std::string_view, 13> bug_names{
    "buffer-changed",     "buffer-race",   "deregistered-in-use", "stale-key",
    "out-of-bounds",      "no-access",     "send-queue-overrun",  "cq-overrun",
    "inline-unsupported", "peer-mismatch", "cq-too-small",        "receive-late",
    "buffers-overlap"};
using BugSet = std::bitset<bug_names.size()>;

enum class Severity : std::uint8_t { warning, error };
constexpr std::string_view name_of(Severity severity) {
  return severity == Severity::error ? "error" : "warning";
}

struct Finding {
  std::string name;  // one of `bug_names`
  Severity severity{};
  QpNumber qp{};
  std::string what;
  std::string request;  // empty if it is about none
  std::string earlier;  // the event that makes it wrong
  std::string advice;
  std::uint64_t count = 1;

  /// As the log has it.
  std::vector<std::string> lines() const;
};

enum class SanitizeMode : std::uint8_t { off, on, provoke };

struct SanitizerSettings {
  SanitizeMode mode = SanitizeMode::off;
  BugSet suppressed;
  std::chrono::microseconds hold{1000};
  std::uint64_t seed = 0;
};

}  // namespace verbena
