#pragma once

#include <random>

#include "base/time.hpp"
#include "device/memory/memory_budget.hpp"
#include "messages/types/work.hpp"
#include "sanitizer/footprint.hpp"

namespace verbena::sanitizer {

/// One QP's dice for `provoke`: what verbs allows, and a fast NIC seldom does.
class Provoker {
 public:
  /// `place` tells the QPs of a program apart, and is the same in its next run.
  Provoker(std::uint64_t seed, std::uint64_t place, Duration hold);

  /// Nothing in half of the cases, and else up to four times the hold.
  Duration delay();
  /// Where to cut a write whose end is to land first, or 0 to leave it whole.
  std::uint32_t cut(const Operation& operation);

 private:
  std::minstd_rand dice_;
  Duration hold_;
};

void poison(const Footprint& footprint);

/// The write of `length` bytes from `offset` on.
SendRequest part_of(const SendRequest& write, std::uint32_t offset, std::uint32_t length);

/// What the buffer holds now, in host memory. Empty if the budget has no room for it.
std::optional<Buffer> copy_of(const Buffer& buffer, const MemoryBudget& budget);

}  // namespace verbena::sanitizer
