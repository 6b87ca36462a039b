#pragma once

#include "device/guest_memory.hpp"

namespace verbena {

/// Reads a guest's two-level list of pages, once, and checks that each is mapped.
Result<RegionPtr> read_page_directory(const GuestMemory& memory, GuestAddress directory,
                                      std::uint32_t page_count, Use use);

constexpr std::uint64_t pages_touched(std::uint64_t start, std::uint64_t length) {
  return length / page_size + (start % page_size + length % page_size + page_size - 1) / page_size;
}

}  // namespace verbena
