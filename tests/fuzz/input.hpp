#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

namespace verbena::fuzz {

/// The fuzzer's bytes, read as choices. Past their end each choice is zero.
class Input {
 public:
  explicit Input(std::span<const std::byte> bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  std::span<const std::byte> bytes(std::size_t most) {
    const std::span<const std::byte> taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class T>
  T take() {
    T value{};
    const std::span<const std::byte> taken = bytes(sizeof value);
    std::copy(taken.begin(), taken.end(), reinterpret_cast<std::byte*>(&value));
    return value;
  }

  /// `count` is at most 256.
  std::uint32_t below(std::size_t count) { return take<std::uint8_t>() % count; }
  bool flag() { return below(2) != 0; }

  template <class List>
  auto& among(List& list) {
    return list[below(list.size())];
  }

  /// Overwrites a few places of something valid, or more often none: it takes many valid steps to
  /// reach the code that a spoilt one then tries.
  void spoil(std::span<std::byte> target) {
    constexpr std::uint32_t sparing_choices = 8;
    if (target.empty()) return;
    for (std::uint32_t count = below(sparing_choices + 4); count >= sparing_choices; --count) {
      const std::span<std::byte> place = target.subspan(take<std::uint16_t>() % target.size());
      const std::span<const std::byte> patch = bytes(std::min(place.size(), 1UL << below(4)));
      std::copy(patch.begin(), patch.end(), place.begin());
    }
  }

  template <class T>
  T spoilt(T value) {
    spoil(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

 private:
  std::span<const std::byte> rest_;
};

void fuzz_commands(Input& input);
void fuzz_wqes(Input& input);
void fuzz_vfio_user(Input& input);
void fuzz_mux(Input& input);
void fuzz_roce(Input& input);
void fuzz_mlx5(Input& input);
void fuzz_state(Input& input);

}  // namespace verbena::fuzz
