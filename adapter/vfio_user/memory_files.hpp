#pragma once

#include <list>
#include <map>

#include "adapter/vfio_user/truncation.hpp"
#include "base/mapping.hpp"
#include "base/unique_fd.hpp"

namespace verbena::vfio_user {

/// This process's mappings of one VMM's memory files. The windows of a file share one, since
/// virtio-mem has more windows than Linux lets a process have mappings. Each keeps its descriptor,
/// for a successor, and for the `verbs` backend, which maps a file on hugetlbfs again.
class MemoryFiles {
 public:
  // So that one VMM cannot use up the mappings or the address space of the process.
  static constexpr std::size_t most_mappings = 1024;
  static constexpr std::uint64_t most_bytes = std::uint64_t{4} << 40;

  explicit MemoryFiles(Tripwire& tripwire) : tripwire_(&tripwire) {}

  /// No two parts overlap here, even if they do in the file: the device knows what an unmap takes
  /// away by its address in this process.
  Result<std::span<std::byte>> take(int fd, std::uint64_t offset, std::uint64_t size,
                                    bool is_writable);
  /// A mapping ends with the last of its parts.
  void give_back(std::span<std::byte> part);
  int file_of(std::span<std::byte> part) const;

 private:
  struct Source {
    dev_t device;
    ino_t inode;
    bool is_writable;
    bool operator==(const Source&) const = default;
  };

  struct View {
    View(Source from, std::uint64_t at, Mapping made, Tripwire& tripwire)
        : source(from), offset(at), mapping(std::move(made)), watch(mapping.extent(), tripwire) {}
    bool holds(std::span<std::byte> part) const;
    bool has_free(std::uint64_t first, std::uint64_t size) const;
    std::span<std::byte> take(std::uint64_t first, std::uint64_t size);

    Source source;
    std::uint64_t offset;  // in the file
    Mapping mapping;
    WatchedRange watch;
    // Closed before the mapping ends, so never the last reference, whose release could block.
    UniqueFd file;
    std::map<std::uint64_t, std::uint64_t> parts;  // where each begins and ends in the file
  };

  Tripwire* tripwire_;
  std::list<View> views_;
  std::uint64_t mapped_bytes_ = 0;
};

}  // namespace verbena::vfio_user
