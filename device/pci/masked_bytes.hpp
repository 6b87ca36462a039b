#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include "messages/types/archive.hpp"

namespace verbena {

/// A block of registers of which only some bits can be written. Accesses lie within it, and have
/// at most 8 bytes.
template <std::size_t Size>
class MaskedBytes {
 public:
  void define(std::uint32_t offset, std::uint32_t size, std::uint64_t value,
              std::uint64_t writable = 0) {
    std::memcpy(&bytes_[offset], &value, size);
    std::memcpy(&writable_[offset], &writable, size);
  }

  std::uint64_t read(std::uint32_t offset, std::uint32_t size) const {
    std::uint64_t value = 0;
    std::memcpy(&value, &bytes_[offset], size);
    return value;
  }

  void write(std::uint32_t offset, std::uint32_t size, std::uint64_t value) {
    for (std::uint32_t i = offset; i < offset + size; ++i, value >>= 8) {
      bytes_[i] = static_cast<std::uint8_t>((bytes_[i] & ~writable_[i]) | (value & writable_[i]));
    }
  }

  /// The first `size` bytes. What cannot be written cannot be loaded either.
  void persist(Archive& archive, std::uint32_t size = Size) {
    for (std::uint32_t offset = 0; offset < size; ++offset) {
      std::uint8_t byte = bytes_[offset];
      archive(byte);
      write(offset, 1, byte);
    }
  }

 private:
  std::array<std::uint8_t, Size> bytes_{};
  std::array<std::uint8_t, Size> writable_{};
};

}  // namespace verbena
