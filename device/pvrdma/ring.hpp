#pragma once

// The rings that the guest shares. An index runs to twice the number of entries, so that full and
// empty differ. The device keeps its own indices and never reads them back.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "base/prefetch.hpp"
#include "device/memory/guest_memory.hpp"
#include "device/pvrdma/abi.hpp"
#include "messages/types/archive.hpp"
#include "messages/types/fault.hpp"

namespace verbena::pvrdma {

inline constexpr std::uint32_t cache_line = 64;

/// Where a ring lies in its object's pages.
struct RingShape {
  std::uint32_t state_offset = abi::other_state_offset;
  std::uint32_t first_page = 1;
  std::uint32_t page_count = 0;
  std::uint32_t entries = 0;
  std::uint32_t stride = 0;  // a power of two up to a page, so that no entry crosses one
};

/// A ring that was checked to fit its pages. An empty one stands for none.
class Ring {
 public:
  static Result<Ring> create(RegionPtr pages, const RingShape& shape);

  /// An empty one, for `persist` to load into: it may get so many entries.
  static Ring blank(std::uint32_t most_entries, std::uint32_t stride);
  void persist(Archive& archive, std::uint32_t state_offset = abi::other_state_offset,
               bool is_charged = true);

  explicit operator bool() const { return pages_ != nullptr; }
  const RegionPtr& pages() const { return pages_; }
  std::uint32_t entries() const { return entries_; }
  std::uint32_t stride() const { return stride_; }
  bool touches(const HostRanges& ranges) const { return pages_ && pages_->touches(ranges); }

  std::atomic_ref<std::uint32_t> tail() const { return std::atomic_ref(state_->producer_tail); }
  std::atomic_ref<std::uint32_t> head() const { return std::atomic_ref(state_->consumer_head); }
  std::uint32_t wrap(std::uint32_t index) const { return index & (2 * entries_ - 1); }

  /// How many entries lie from `head` to `tail`, if both are in range and that many fit.
  Checked<std::uint32_t> distance(std::uint32_t head, std::uint32_t tail) const {
    const std::uint32_t count = wrap(tail - head);
    if (wrap(head | tail) != (head | tail) || count > entries_) {
      return refused(Fault::bad_ring_index);
    }
    return count;
  }

  std::byte* slot(std::uint32_t index) const {
    const std::uint64_t offset = offset_ + std::uint64_t{index & (entries_ - 1)} * stride_;
    return pages_->rest_of_run(pages_->run_at(offset), offset).data();
  }

  /// How many slots from this one on lie side by side, up to the end of its page or of the ring.
  std::uint32_t slots_in_a_row(std::uint32_t index) const {
    const std::uint32_t row =
        std::min(entries_, std::uint32_t{page_size} >> std::countr_zero(stride_));
    return row - (index & (row - 1));
  }

 private:
  RegionPtr pages_;
  abi::RingState* state_ = nullptr;
  std::uint32_t offset_ = 0;
  std::uint32_t entries_ = 0;
  std::uint32_t stride_ = 0;
};

/// Slots that lie side by side, so that one lookup serves them all.
class SlotRow {
 public:
  SlotRow() = default;
  SlotRow(const Ring& ring, std::uint32_t first, std::uint32_t most)
      : next_(ring.slot(first)),
        left_(std::min(most, ring.slots_in_a_row(first)) * ring.stride()),
        stride_(ring.stride()) {}

  bool empty() const { return left_ == 0; }
  std::uint32_t size() const { return left_ >> std::countr_zero(stride_); }

  std::byte* take() {
    left_ -= stride_;
    return std::exchange(next_, next_ + stride_);
  }

  /// The guest's core had the slots last, so each is a cache miss. Asked for together, the misses
  /// overlap. Most entries end within two lines.
  template <Intent For>
  void prefetch() const {
    for (std::uint32_t at = 0; at < left_; at += std::max(stride_, cache_line)) {
      prefetch_line<For>(next_ + at);
      if (stride_ > cache_line) prefetch_line<For>(next_ + at + cache_line);
    }
  }

 private:
  std::byte* next_ = nullptr;
  std::uint32_t left_ = 0;  // in bytes
  std::uint32_t stride_ = 1;
};

/// The device's end of a CQ or an event ring.
class ProducerRing {
 public:
  ProducerRing() = default;
  explicit ProducerRing(Ring ring) : ring_(std::move(ring)) {}

  const Ring& ring() const { return ring_; }

  /// How many entries the guest has not taken. It moves its head freely, so this is read afresh.
  Checked<std::uint32_t> depth() const {
    if (!ring_) return refused(Fault::memory_gone);
    return ring_.distance(ring_.head().load(std::memory_order_acquire), tail_);
  }

  /// How many of `wanted` slots are free. The guest's core spins on the line of the head, so that
  /// is read only if the room that was last seen will not do.
  Checked<std::uint32_t> room_for(std::uint32_t wanted) {
    if (known_room_ < wanted) {
      const Checked<std::uint32_t> used = depth();
      VERBENA_TRY(used);
      known_room_ = ring_.entries() - *used;
    }
    return std::min(wanted, known_room_);
  }

  /// Builds the result of `make()` in each of the next `count` slots, for which there is room.
  template <class Make>
  void push(std::uint32_t count, Make make) {
    known_room_ -= count;
    while (count > 0) {
      SlotRow row(ring_, tail_, count);
      count -= row.size();
      tail_ = ring_.wrap(tail_ + row.size());
      while (!row.empty()) new (row.take()) auto(make());
    }
  }

  /// Starts to take the next slots back from the guest's cache, all at once.
  void prefetch(std::uint32_t count) const {
    if (ring_) SlotRow(ring_, tail_, count).prefetch<Intent::write>();
  }

  void persist(Archive& archive, bool is_charged = true);

  void publish() const { ring_.tail().store(tail_, std::memory_order_release); }

 private:
  Ring ring_;
  std::uint32_t tail_ = 0;
  std::uint32_t known_room_ = 0;
};

}  // namespace verbena::pvrdma
