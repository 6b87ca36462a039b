#pragma once

#include <cstdint>

namespace verbena {

enum class Intent : std::uint8_t { read, write };

/// Starts to fetch a cache line. Any address will do.
template <Intent For = Intent::read>
[[gnu::always_inline]] inline void prefetch_line(const void* address) {
  __builtin_prefetch(address, For == Intent::write ? 1 : 0);
  // GCC drops each call of a function that only prefetches, as having no effect.
  asm volatile("");
}

}  // namespace verbena
