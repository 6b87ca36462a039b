#pragma once
// What a queue has in guest memory: its entries, and its doorbell record.

#include <atomic>
#include <bit>

#include "base/prefetch.hpp"
#include "device/mlx5/bits.hpp"
#include "device/model/queues.hpp"
#include "messages/types/archive.hpp"

namespace verbena::mlx5 {

/// The pages that a create command lists.
struct PageList {
  /// `offset` counts 64ths of a page, and a page has 4096 << `log_size` bytes.
  PageList(Bits addresses, std::uint32_t log_size, std::uint32_t offset);

  /// The first `size` bytes, which must be writable. No piece of 64 aligned bytes is split.
  Result<RegionPtr> open(std::uint64_t size, const DeviceTables& tables) const;

 private:
  std::vector<std::byte> addresses_;
  std::uint64_t page_bytes_;
  std::uint64_t skipped_;
};

inline std::byte* byte_at(const Region& region, std::uint64_t offset) {
  return RunCursor(region, offset).at();
}

/// One word of a doorbell record, in which the guest counts what it has posted or taken.
///
/// It also keeps what the device last read there, whether a queue did or the watcher of polled
/// doorbells. The guest cannot get more than a ring ahead of that, so a count that has moved always
/// differs from it, although counts wrap.
class RecordWord final : public TailWatch {
 public:
  /// `uar` is the page that the guest rings when it has changed the word.
  static Result<std::shared_ptr<RecordWord>> open(std::uint64_t address, const GuestMemory& memory,
                                                  std::uint32_t uar = 0);
  RecordWord(std::uint32_t& word, ContextHandle page) : word_(word), page_(page) {}

  std::uint32_t read() {
    seen_ = std::atomic_ref(word_).load(std::memory_order_acquire);
    return __builtin_bswap32(seen_);
  }
  void write(std::uint32_t value) {
    std::atomic_ref(word_).store(seen_ = __builtin_bswap32(value), std::memory_order_relaxed);
  }

  Doorbell look() override {
    const std::uint32_t before = seen_;
    read();
    return {.send = seen_ != before};
  }
  bool touches(const HostRanges& ranges) const override {
    return ranges.overlap(std::as_bytes(std::span(&word_, 1)));
  }
  std::optional<ContextHandle> page() const override { return page_; }

  /// A load makes `word`. Its page is still to be checked.
  static void persist(Archive& archive, std::shared_ptr<RecordWord>& word);

 private:
  std::uint32_t& word_;
  std::uint32_t seen_ = 0;
  ContextHandle page_;
};

/// The part of a queue's pages that is one ring. An empty one stands for a queue that is lacking.
struct WorkRing {
  RegionPtr pages;
  std::shared_ptr<RecordWord> posted;
  std::uint32_t offset = 0;
  std::uint32_t entries = 0;  // a power of two
  std::uint32_t stride = 0;

  std::uint32_t offset_of(std::uint32_t count) const { return (count & (entries - 1)) * stride; }

  /// Before a load, `entries` is the most that it may have, and `stride` is set unless any will do.
  void persist(Archive& archive);
};

/// The device's end of a work ring. It writes nothing there: the guest learns of room from CQEs.
template <class Source>
class CountedRing : public Source {
 public:
  explicit CountedRing(WorkRing ring) : ring_(std::move(ring)) {}

  Checked<> refresh() final {
    if (ring_.entries == 0 || broken_) return {};
    prefetch(taken_);  // its miss then overlaps that of the record
    const std::uint16_t waiting = ring_.posted->read() - taken_;
    broken_ = waiting > ring_.entries || waiting < this->ready();
    this->counts_.ready = broken_ ? 0 : waiting;
    if (broken_) return refused(Fault::bad_ring_index);
    for (std::uint32_t ahead = 1; ahead < std::min<std::uint32_t>(waiting, look_ahead); ++ahead) {
      prefetch(taken_ + ahead);
    }
    return {};
  }

  void rewind() final {
    this->counts_ = {};
    taken_ = 0;
    broken_ = false;
  }

  bool lose(const HostRanges& ranges) final {
    if (ring_.entries == 0 || !(ring_.pages->touches(ranges) || ring_.posted->touches(ranges))) {
      return false;
    }
    ring_.pages->revoke();
    ring_.entries = this->counts_.ready = 0;
    return true;
  }

  /// Null for a ring that is lacking.
  const std::shared_ptr<RecordWord>& record() const { return ring_.posted; }

 protected:
  void persist_counts(Archive& archive) {
    // Its pages can be lost with its QP's other ring alone.
    if (ring_.pages && !ring_.pages->valid()) ring_.entries = this->counts_.ready = 0;
    archive(ring_, taken_, this->counts_.taken, broken_);
    // A request that was put back may stand before a whole ring of others.
    archive.at_most(this->counts_.ready, 2 * ring_.entries, "a ring's count of requests");
  }

  /// The next request has this many entries.
  void count_taken(std::uint32_t entries) {
    taken_ += entries;
    this->counts_.ready -= entries;
    ++this->counts_.taken;
    if (this->ready() >= look_ahead) prefetch(taken_ + look_ahead - 1);
  }

  WorkRing ring_;
  std::uint16_t taken_ = 0;  // entries

 private:
  static constexpr std::uint32_t look_ahead = 8;

  void show_released() final {}

  /// The guest's core had the entry last. Asked for early, such misses overlap.
  void prefetch(std::uint32_t count) const {
    prefetch_line(byte_at(*ring_.pages, ring_.offset + ring_.offset_of(count)));
  }

  bool broken_ = false;
};

}  // namespace verbena::mlx5
