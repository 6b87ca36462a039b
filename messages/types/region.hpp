#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "messages/types/ids.hpp"

namespace verbena {

enum class Use : std::uint8_t { read, write };

/// Leave to touch guest memory, which its owner can take back. Whoever copies asks first, in each
/// handler; so once `revoke` is followed by a fence through the workers, nobody is copying.
class Lease {
 public:
  bool valid() const { return valid_.load(std::memory_order_relaxed); }
  void revoke() const { valid_.store(false, std::memory_order_relaxed); }

 private:
  mutable std::atomic<bool> valid_{true};
};

inline bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<const std::byte*> below;
  return below(a.data(), b.data() + b.size()) && below(b.data(), a.data() + a.size());
}

/// Ranges of the host's memory. There can be tens of thousands, so they are searched in order.
class HostRanges {
 public:
  using Range = std::span<const std::byte>;

  explicit HostRanges(std::vector<Range> ranges);
  bool overlap(Range other) const;

 private:
  std::vector<Range> ranges_;  // sorted, and apart
};

/// Guest memory, checked to be mapped and laid end to end. It never changes.
class Region : public Lease {
 public:
  /// Bytes that are adjacent on the host. It starts where the run before it ends.
  struct Run {
    std::byte* start;
    std::uint64_t end;
  };

  explicit Region(std::vector<Run> runs) : runs_(std::move(runs)) {}

  std::uint64_t size() const { return runs_.empty() ? 0 : runs_.back().end; }
  std::span<const Run> runs() const { return runs_; }
  bool touches(const HostRanges& ranges) const;

  /// Whether a request has ever taken it to another worker. Both are for its device's worker.
  bool has_left_worker() const { return has_left_worker_; }
  void note_leaves_worker() const {
    if (!has_left_worker_) has_left_worker_ = true;  // the other worker reads this cache line
  }

  /// The index of the run that holds `offset`, which is below `size()`.
  std::size_t run_at(std::uint64_t offset) const {
    // Right if it is whole pages that are all adjacent, or all apart.
    const std::size_t guess = std::min<std::size_t>(offset / page_size, runs_.size() - 1);
    const bool holds = offset < runs_[guess].end && (guess == 0 || runs_[guess - 1].end <= offset);
    return holds ? guess : search(offset);
  }

  /// From `offset` to the end of the run that holds it.
  std::span<std::byte> rest_of_run(std::size_t run, std::uint64_t offset) const {
    const std::uint64_t begin = run == 0 ? 0 : runs_[run - 1].end;
    return {runs_[run].start + (offset - begin), runs_[run].end - offset};
  }

 private:
  [[gnu::noinline]] std::size_t search(std::uint64_t offset) const;

  mutable bool has_left_worker_ = false;
  std::vector<Run> runs_;
};

/// A place in a region, which moves on from run to run.
class RunCursor {
 public:
  RunCursor(const Region& region, std::uint64_t offset) {
    const std::size_t run = region.run_at(offset);
    run_ = &region.runs()[run];
    rest_ = region.rest_of_run(run, offset);
  }
  /// For bytes that are contiguous, and that it never leaves.
  explicit RunCursor(std::span<std::byte> bytes) : rest_(bytes) {}

  std::byte* at() const { return rest_.data(); }
  /// To the end of this run.
  std::size_t room() const { return rest_.size(); }

  /// `count` is at most `room()`, and the region goes on after it.
  void skip(std::size_t count) {
    rest_ = rest_.subspan(count);
    if (!rest_.empty()) return;
    const std::uint64_t begin = run_->end;
    ++run_;
    rest_ = {run_->start, run_->end - begin};
  }

 private:
  const Region::Run* run_ = nullptr;
  std::span<std::byte> rest_;
};

using RegionPtr = std::shared_ptr<const Region>;

constexpr std::uint64_t pages_touched(std::uint64_t start, std::uint64_t length) {
  return length / page_size + (start % page_size + length % page_size + page_size - 1) / page_size;
}

}  // namespace verbena
