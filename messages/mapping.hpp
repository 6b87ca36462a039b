#pragma once

#include <sys/mman.h>
#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "messages/result.hpp"

namespace verbena {

/// Owns a range made by mmap.
class Mapping {
 public:
  static Result<Mapping> create(std::size_t size, int protection, int flags, int fd = -1,
                                std::uint64_t offset = 0) {
    void* start = ::mmap(nullptr, size, protection, flags, fd, static_cast<off_t>(offset));
    if (start == MAP_FAILED) return system_failure("mmap");
    return Mapping({static_cast<std::byte*>(start), size});
  }

  /// Maps part of a file, shared. It must all be there: a page past the end would raise SIGBUS.
  static Result<Mapping> of_file(int fd, std::uint64_t offset, std::uint64_t size, bool writable) {
    struct stat file {};
    if (::fstat(fd, &file) != 0) return system_failure("cannot examine the memory file");
    const auto length = static_cast<std::uint64_t>(file.st_size);
    if (S_ISREG(file.st_mode) && (offset > length || size > length - offset)) {
      return failure("{} bytes at offset {} pass the end of a memory file of {} bytes", size,
                     offset, length);
    }
    return create(size, writable ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED, fd, offset);
  }

  Mapping() = default;
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  explicit Mapping(std::span<std::byte> bytes) : bytes_(bytes) {}
  std::span<std::byte> bytes_;
};

}  // namespace verbena
