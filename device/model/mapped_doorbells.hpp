#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "base/parcel.hpp"
#include "messages/types/ids.hpp"

namespace verbena {

/// A file with the contents of the BAR that has the doorbells.
struct DoorbellFile {
  /// `parcel` is as in `Holdings`: a VMM keeps the predecessor's file mapped.
  static Result<DoorbellFile> open(std::size_t size, Parcel& parcel);

  UniqueFd fd;
  Mapping pages;
};

/// A word of a doorbell page that the device watches.
struct DoorbellWord {
  std::uint32_t offset;
  QueueId (*queue_in)(std::uint32_t written);
};

/// Doorbell pages as shared memory, which a guest writes with no exit. A later write replaces an
/// earlier one, so it tells only that a page was rung, and for which queue last.
class MappedDoorbells {
 public:
  MappedDoorbells(DoorbellFile file, std::span<const DoorbellWord> words)
      : file_(std::move(file)), words_(words) {}

  int fd() const { return file_.fd.get(); }

  /// Clears each word of this page that was rung, and visits the queue that it named.
  template <class Visit>
  void take(ContextHandle page, Visit visit) const {
    for (const DoorbellWord& each : words_) {
      const std::atomic_ref word(word_at(page, each.offset));
      if (word.load(std::memory_order_relaxed) != 0) {
        visit(each.queue_in(word.exchange(0, std::memory_order_acq_rel)));
      }
    }
  }

  /// Adds the words of this page that `take` looks at.
  void list_words(ContextHandle page, std::vector<const std::uint32_t*>& words) const {
    for (const DoorbellWord& each : words_) words.push_back(&word_at(page, each.offset));
  }

 private:
  std::uint32_t& word_at(ContextHandle page, std::size_t offset) const {
    return *reinterpret_cast<std::uint32_t*>(&file_.pages.bytes()[raw(page) * page_size + offset]);
  }

  DoorbellFile file_;
  std::span<const DoorbellWord> words_;
};

}  // namespace verbena
