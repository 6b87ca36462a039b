#pragma once

#include <atomic>

#include "tools/driver/ram.hpp"

namespace verbena::driver {

/// A queue's ring, and the doorbell record that says how far the guest has come in it.
struct QueuePages {
  enum class Word : std::uint8_t { receives = 0, sends = 1, taken = 0, arm = 1 };

  QueuePages(Ram& ram, std::size_t size)
      : ring(ram, pages_for(size), Layout::scattered), record(ram, 1) {}

  std::uint32_t& word(Word which) const {
    return record.as<std::uint32_t>(raw(which) * sizeof(std::uint32_t));
  }
  void publish(Word which, std::uint32_t value) const {
    std::atomic_ref(word(which)).store(__builtin_bswap32(value), std::memory_order_release);
  }

  Pages ring;
  Pages record;
};

}  // namespace verbena::driver
