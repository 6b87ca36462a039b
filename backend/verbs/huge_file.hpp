#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena {

struct HugePlace {
  int fd = -1;
  std::uint64_t offset = 0;
  std::uint64_t page_size = 0;
  int protection = 0;
};

/// Finds the files behind this process's shared mappings of huge pages. A VMM may lend memory by
/// its address alone, so this asks /proc, and needs the process to have the file open still.
class HugeFiles {
 public:
  HugeFiles();

  /// Whether the range lies in one such mapping.
  bool hold(std::span<const std::byte> range) const { return find(range) != nullptr; }
  /// The descriptor lives as long as this.
  Result<HugePlace> locate(std::span<const std::byte> range);

 private:
  using FileId = std::pair<dev_t, ino_t>;

  struct Mapped {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    std::uint64_t offset = 0;
    std::uint64_t page_size = 0;
    int protection = 0;
    FileId file;
  };

  const Mapped* find(std::span<const std::byte> range) const;

  std::vector<Mapped> mappings_;
  std::map<FileId, UniqueFd> files_;
};

}  // namespace verbena
