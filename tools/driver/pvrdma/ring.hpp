#pragma once

#include <atomic>
#include <cstdint>

#include "device/pvrdma/abi.hpp"
#include "tools/driver/ram.hpp"

namespace verbena::driver {

/// The guest's view of a ring in `pages`. Indices run to twice the number of entries.
class Ring {
 public:
  struct Shape {
    std::uint32_t entries = 0;  // a power of two
    std::uint32_t stride = 0;
    std::uint32_t state_offset = abi::other_state_offset;
    std::size_t first_page = 1;

    std::size_t page_count() const { return pages_for(std::uint64_t{entries} * stride); }
  };

  Ring(const Pages& pages, const Shape& shape)
      : pages_(pages), shape_(shape), state_(pages.as<abi::RingState>(shape.state_offset)) {}

  const Shape& shape() const { return shape_; }
  std::uint32_t tail() const { return load(state_.producer_tail); }
  std::uint32_t head() const { return load(state_.consumer_head); }
  void set_tail(std::uint32_t index) { store(state_.producer_tail, index); }
  void set_head(std::uint32_t index) { store(state_.consumer_head, index); }

  std::uint32_t wrap(std::uint32_t index) const { return index & (2 * shape_.entries - 1); }
  std::uint32_t used() const { return wrap(tail() - head()); }
  std::byte* slot(std::uint32_t index) const {
    const std::size_t place = index & (shape_.entries - 1);
    return pages_.at(shape_.first_page * page_size + place * shape_.stride);
  }
  template <class Entry>
  Entry& entry(std::uint32_t index) const {
    return *reinterpret_cast<Entry*>(slot(index));
  }

  /// The slot for one more entry, which `publish` shows to the device; null if the ring is full.
  std::byte* claim() {
    if (wrap(claimed_ - known_head_) == shape_.entries) {
      known_head_ = head();
      if (wrap(claimed_ - known_head_) == shape_.entries) return nullptr;
    }
    return slot(std::exchange(claimed_, wrap(claimed_ + 1)));
  }
  void publish() { set_tail(claimed_); }

  /// Calls `take` with up to `most` entries that the device wrote, and frees their slots.
  template <class Entry, class Taker>
  std::size_t consume(std::size_t most, Taker take) {
    const std::uint32_t first = head();
    const auto count =
        static_cast<std::uint32_t>(std::min<std::size_t>(most, wrap(tail() - first)));
    for (std::uint32_t i = 0; i < count; ++i) take(entry<Entry>(first + i));
    if (count != 0) set_head(wrap(first + count));
    return count;
  }

  void clear() {
    claimed_ = known_head_ = 0;
    set_head(0);
    set_tail(0);
  }

 private:
  static std::uint32_t load(std::uint32_t& word) {
    return std::atomic_ref(word).load(std::memory_order_acquire);
  }
  static void store(std::uint32_t& word, std::uint32_t value) {
    std::atomic_ref(word).store(value, std::memory_order_release);
  }

  const Pages& pages_;
  Shape shape_;
  abi::RingState& state_;
  std::uint32_t claimed_ = 0;
  std::uint32_t known_head_ = 0;
};

}  // namespace verbena::driver
