#pragma once

#include <atomic>
#include <optional>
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

/// Doorbell pages as shared memory, which a guest writes with no exit. A later write replaces an
/// earlier one, so it tells only that a page was rung, and for which queue last.
class MappedDoorbells {
 public:
  explicit MappedDoorbells(DoorbellFile file) : file_(std::move(file)) {}
  virtual ~MappedDoorbells() = default;

  int fd() const { return file_.fd.get(); }
  /// Takes the handle that was rung last on this page among the queues of one kind, if any was.
  virtual std::optional<std::uint32_t> take(ContextHandle page, QueueKind kind) const = 0;

  /// Adds the words of this page that `take` looks at.
  void list_words(ContextHandle page, std::vector<const std::uint32_t*>& words) const {
    for (const std::uint32_t offset : offsets()) words.push_back(&word_at(page, offset));
  }

 protected:
  virtual std::vector<std::uint32_t> offsets() const = 0;

  /// Clears the word, and returns what it held.
  std::uint32_t take_word(ContextHandle page, std::size_t offset) const {
    const std::atomic_ref word(word_at(page, offset));
    if (word.load(std::memory_order_relaxed) == 0) return 0;
    return word.exchange(0, std::memory_order_acq_rel);
  }

 private:
  std::uint32_t& word_at(ContextHandle page, std::size_t offset) const {
    return *reinterpret_cast<std::uint32_t*>(&file_.pages.bytes()[raw(page) * page_size + offset]);
  }

  DoorbellFile file_;
};

}  // namespace verbena
