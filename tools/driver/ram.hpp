#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "base/unique_fd.hpp"
#include "messages/types/ids.hpp"

namespace verbena::driver {

/// How the pages of one allocation lie in guest memory.
enum class Layout : std::uint8_t {
  contiguous,
  scattered,  // no page follows the one before it
};

/// A guest's RAM: a sparse memfd, and the allocator of its pages. Any thread may allocate.
class Ram {
 public:
  static Result<std::unique_ptr<Ram>> create(std::uint64_t address, std::size_t size);
  Ram(std::uint64_t address, UniqueFd file, Mapping mapping)
      : address_(address), file_(std::move(file)), mapping_(std::move(mapping)) {}

  std::uint64_t address() const { return address_; }
  std::span<std::byte> bytes() const { return mapping_.bytes(); }
  int fd() const { return file_.get(); }
  std::uint64_t address_of(const std::byte* host) const {
    return address_ + static_cast<std::uint64_t>(host - bytes().data());
  }

  /// Zeroed pages in a row. Throws when the guest has run out.
  std::span<std::byte> take(std::size_t page_count);
  void give_back(std::span<std::byte> block);

 private:
  std::uint64_t address_;
  UniqueFd file_;
  Mapping mapping_;
  std::mutex mutex_;
  std::size_t untouched_from_ = 0;
  std::map<std::size_t, std::vector<std::byte*>> free_by_size_;
};

constexpr std::size_t pages_for(std::uint64_t bytes) { return (bytes + page_size - 1) / page_size; }

/// Owns guest pages, and addresses them end to end as a process's virtual memory does.
class Pages {
 public:
  Pages(Ram& ram, std::size_t count, Layout layout = Layout::contiguous);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { ram_.give_back(block_); }

  Ram& ram() const { return ram_; }
  std::size_t count() const { return pages_.size(); }
  std::size_t size() const { return block_.size(); }

  /// Good to the end of its page.
  std::byte* at(std::size_t offset) const {
    return pages_[offset / page_size] + offset % page_size;
  }
  template <class T>
  T& as(std::size_t offset = 0) const {
    return *reinterpret_cast<T*>(at(offset));
  }
  std::uint64_t guest_address(std::size_t offset = 0) const { return ram_.address_of(at(offset)); }

  void write(std::size_t offset, std::span<const std::byte> bytes) const;
  std::vector<std::byte> read(std::size_t offset, std::size_t length) const;

  /// Calls `visit` with each piece of the range, none of which crosses a page.
  template <class Visitor>
  void for_each_piece(std::size_t offset, std::size_t length, Visitor visit) const {
    for (const std::size_t end = offset + length; offset < end;) {
      const std::size_t piece = std::min(end - offset, page_size - offset % page_size);
      visit(std::span(at(offset), piece));
      offset += piece;
    }
  }

 private:
  Ram& ram_;
  std::span<std::byte> block_;
  std::vector<std::byte*> pages_;
};

/// The page directory and tables that describe pages to the device.
class Directory {
 public:
  Directory(Ram& ram, std::size_t page_count);
  explicit Directory(const Pages& described);

  std::uint64_t address() const { return pages_.guest_address(); }
  /// Of the tables, which stand in a row and so are one list of the pages.
  std::uint64_t list_address() const { return pages_.guest_address(page_size); }
  /// The guest address that the tables give for a page.
  std::uint64_t& page(std::size_t index) const {
    return pages_.as<std::uint64_t>(page_size + index * sizeof(std::uint64_t));
  }
  std::uint64_t& table(std::size_t index) const {
    return pages_.as<std::uint64_t>(index * sizeof(std::uint64_t));
  }

 private:
  Pages pages_;
};

}  // namespace verbena::driver
