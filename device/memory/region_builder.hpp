#pragma once

#include "device/memory/guest_memory.hpp"

namespace verbena {

/// Lays ranges of guest memory end to end, and checks that each is mapped.
class RegionBuilder {
 public:
  RegionBuilder() = default;
  /// Goes on where a region ends.
  RegionBuilder(const Region& start, bool writable)
      : runs_(start.runs().begin(), start.runs().end()), writable_(writable) {
    if (runs_.empty()) return;
    const std::span<std::byte> last = start.rest_of_run(runs_.size() - 1, size() - 1);
    end_of_run_ = last.data() + last.size();
  }

  /// False if part of the range is not mapped.
  bool add(const GuestMemory& memory, GuestAddress address, std::uint64_t length) {
    while (length > 0) {
      const GuestMemory::Window* window = memory.window_at(address, Use::read);
      if (window == nullptr) return false;
      const std::span<std::byte> rest = window->host.subspan(raw(address) - raw(window->address));
      const std::uint64_t piece = std::min<std::uint64_t>(length, rest.size());
      if (rest.data() != end_of_run_) runs_.push_back({rest.data(), size()});
      ++pieces_;
      runs_.back().end += piece;
      end_of_run_ = rest.data() + piece;
      writable_ = writable_ && window->writable;
      address = address + piece;
      length -= piece;
    }
    return true;
  }

  std::uint64_t size() const { return runs_.empty() ? 0 : runs_.back().end; }
  /// How many lookups the ranges took, however few runs they came to.
  std::size_t piece_count() const { return pieces_; }
  std::size_t footprint() const { return runs_.capacity() * sizeof(Region::Run); }
  bool writable() const { return writable_; }

  RegionPtr finish() {
    runs_.shrink_to_fit();
    return std::make_shared<const Region>(std::move(runs_));
  }

 private:
  std::vector<Region::Run> runs_;
  const std::byte* end_of_run_ = nullptr;
  std::size_t pieces_ = 0;
  bool writable_ = true;
};

}  // namespace verbena
