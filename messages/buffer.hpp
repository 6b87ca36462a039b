#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "messages/ids.hpp"
#include "messages/recycling.hpp"
#include "messages/region.hpp"

namespace verbena {

/// A checked, non-empty range of one region.
struct Segment {
  RegionPtr region;
  std::uint64_t offset = 0;
  std::uint32_t length = 0;
  MemoryKey key{};  // by which the guest named it
};

/// The guest memory of one work request: its SGEs, checked and laid end to end. Ask `valid()` in
/// the same handler before touching it. Offsets and lengths must lie within `size()`.
class Buffer {
 public:
  void append(const RegionPtr& region, std::uint64_t offset, std::uint32_t length, MemoryKey key) {
    size_ += length;
    Segment& segment = first_.region ? rest_.emplace_back() : first_;
    segment.region = region;
    segment.offset = offset;
    segment.length = length;
    segment.key = key;
  }

  std::uint64_t size() const { return size_; }
  std::size_t segment_count() const { return first_.region ? 1 + rest_.size() : 0; }
  const Segment& segment(std::size_t index) const { return index == 0 ? first_ : rest_[index - 1]; }

  /// None of it was deregistered or unmapped.
  bool valid() const {
    for (const Segment& segment : rest_) {
      if (!segment.region->valid()) return false;
    }
    return !first_.region || first_.region->valid();
  }

  /// The range's address on the host, if it is one piece of the first segment, as most are.
  std::byte* contiguous(std::uint64_t offset, std::uint64_t length) const {
    if (offset + length > first_.length) return nullptr;
    offset += first_.offset;
    const std::span<std::byte> run =
        first_.region->rest_of_run(first_.region->run_at(offset), offset);
    return length <= run.size() ? run.data() : nullptr;
  }

  void read(std::uint64_t offset, std::span<std::byte> into) const;
  /// The last byte lands last.
  void write(std::uint64_t offset, std::span<const std::byte> from) const;

 private:
  Segment first_;  // most requests have one SGE, which then needs no allocation
  Batch<Segment> rest_;
  std::uint64_t size_ = 0;
};

/// Walks a buffer in pieces that are contiguous on the host.
class BufferCursor {
 public:
  BufferCursor(const Buffer& buffer, std::uint64_t offset) : buffer_(buffer), skip_(offset) {}

  /// The next piece, of 1 to `most` bytes. The buffer must have bytes left.
  std::span<std::byte> take(std::uint64_t most) {
    if (piece_.empty()) advance();
    const std::span<std::byte> taken = piece_.first(std::min<std::uint64_t>(most, piece_.size()));
    piece_ = piece_.subspan(taken.size());
    return taken;
  }

 private:
  void advance() {
    if (left_ == 0) {
      while (skip_ >= buffer_.segment(next_).length) skip_ -= buffer_.segment(next_++).length;
      const Segment& segment = buffer_.segment(next_++);
      region_ = segment.region.get();
      offset_ = segment.offset + skip_;
      left_ = segment.length - skip_;
      run_ = region_->run_at(offset_);
      skip_ = 0;
    }
    piece_ = region_->rest_of_run(run_++, offset_);
    piece_ = piece_.first(std::min<std::uint64_t>(left_, piece_.size()));
    offset_ += piece_.size();
    left_ -= piece_.size();
  }

  const Buffer& buffer_;
  std::uint64_t skip_;
  std::size_t next_ = 0;  // segment
  const Region* region_ = nullptr;
  std::size_t run_ = 0;
  std::uint64_t offset_ = 0;  // in the region, after `piece_`
  std::uint64_t left_ = 0;    // in the segment, after `piece_`
  std::span<std::byte> piece_;
};

/// Copies guest to guest. The last byte lands last, since programs spin on it.
void copy(const Buffer& to, std::uint64_t to_offset, const Buffer& from, std::uint64_t from_offset,
          std::uint64_t length);

}  // namespace verbena
