#pragma once
// Numbers as networks and some cards store them.

#include <endian.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace verbena {

template <std::size_t size>
std::uint64_t load_big(const std::byte* at) {
  // A copy of three bytes would go through the stack, and stall the load that follows.
  if constexpr (size == 3) return load_big<2>(at) << 8 | load_big<1>(at + 2);
  std::uint64_t first_bytes = 0;
  std::memcpy(&first_bytes, at, size);
  return be64toh(first_bytes) >> 8 * (sizeof first_bytes - size);
}

/// Returns the place after the value.
template <std::size_t size>
std::byte* store_big(std::byte* at, std::uint64_t value) {
  const std::uint64_t first_bytes = htobe64(value << 8 * (sizeof value - size));
  std::memcpy(at, &first_bytes, size);
  return at + size;
}

/// The one's complement sum of the IP, TCP and UDP checksums.
inline std::uint16_t internet_sum(std::span<const std::byte> bytes, std::uint64_t sum = 0) {
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t words = load_big<8>(bytes.data());
    sum += (words >> 32) + (words & UINT32_MAX);
  }
  for (; bytes.size() >= 2; bytes = bytes.subspan(2)) sum += load_big<2>(bytes.data());
  if (!bytes.empty()) sum += load_big<1>(bytes.data()) << 8;
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<std::uint16_t>(sum);
}

}  // namespace verbena
