#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <string_view>

#include "base/result.hpp"
#include "messages/types/archive.hpp"
#include "messages/types/ids.hpp"

namespace verbena {

/// A guest's objects of one kind, by handle. A handle rests before it is used again, so that an
/// event that is still in the guest's ring seldom names a newcomer. Entries never move.
template <class Handle, class Entry>
class HandleTable {
 public:
  /// Gives out `count` handles from `first`. `setting` is the key that sets the count.
  HandleTable(std::string_view kind, std::string_view setting, std::uint32_t first,
              std::uint32_t count)
      : kind_(kind), setting_(setting), first_(first), fresh_(first), end_(first + count) {}

  /// The handle that the next `add` will take.
  Result<Handle> next() const {
    if (!resting_.empty() && (resting_.size() > rest_length || fresh_ == end_)) {
      return Handle{resting_.front()};
    }
    if (fresh_ < end_) return Handle{fresh_};
    return failure("the guest has as many {}s as {} allows", kind_, setting_);
  }

  /// `handle` is from `next` or `persist`, or a free one below `first`.
  Entry& add(Handle handle, Entry entry) {
    if (raw(handle) == fresh_) {
      ++fresh_;
    } else if (!resting_.empty() && raw(handle) == resting_.front()) {
      resting_.pop_front();
    }
    if (raw(handle) >= entries_.size()) entries_.resize(raw(handle) + 1);
    ++size_;
    return entries_[raw(handle)].emplace(std::move(entry));
  }

  Result<Entry*> find(Handle handle) {
    if (raw(handle) < entries_.size() && entries_[raw(handle)]) return &*entries_[raw(handle)];
    return failure("there is no {} with handle {}", kind_, raw(handle));
  }

  /// For a handle that is known to be in use.
  Entry& operator[](Handle handle) { return *entries_[raw(handle)]; }

  void remove(Handle handle) {
    entries_[raw(handle)].reset();
    if (raw(handle) >= first_) resting_.push_back(raw(handle));
    --size_;
  }

  std::size_t size() const { return size_; }

  template <class Visit>
  void for_each(Visit visit) {
    for (std::uint32_t handle = 0; handle < entries_.size(); ++handle) {
      if (entries_[handle]) visit(Handle{handle}, *entries_[handle]);
    }
  }

  /// The handles that are in use, in order, and those that come next. A load empties the table,
  /// and the caller adds an entry for each handle of the result.
  std::vector<Handle> persist(Archive& archive) {
    const bool has_zero = archive.flag(first_ > 0 && find(Handle{}).has_value());
    if (archive.loading()) {
      entries_.clear();
      size_ = 0;
    }
    archive.at_most(fresh_, end_, setting_);
    archive.list(resting_, fresh_, "a count of free handles");
    archive.require(fresh_ >= first_ && (first_ > 0 || !has_zero),
                    "a table of handles is not in order");

    std::vector<bool> is_free(fresh_);
    for (const std::uint32_t handle : resting_) {
      if (!archive.require(handle >= first_ && handle < fresh_ && !is_free[handle],
                           "a free handle is not one of its table")) {
        return {};
      }
      is_free[handle] = true;
    }
    std::vector<Handle> used;
    for (std::uint32_t handle = has_zero ? 0 : first_; handle < fresh_ && archive.ok(); ++handle) {
      if (!is_free[handle]) used.push_back(Handle{handle});
    }
    return used;
  }

 private:
  static constexpr std::size_t rest_length = 256;

  std::string_view kind_;
  std::string_view setting_;
  std::uint32_t first_;
  std::uint32_t fresh_;
  std::uint32_t end_;
  std::deque<std::optional<Entry>> entries_;
  std::deque<std::uint32_t> resting_;
  std::size_t size_ = 0;
};

}  // namespace verbena
