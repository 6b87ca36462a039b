#pragma once

#include <cstdint>
#include <random>

namespace verbena::stress {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t any() { return engine_(); }
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(any() % bound); }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace verbena::stress
