#pragma once

#include <atomic>
#include <initializer_list>
#include <span>
#include <string>

#include "base/mapping.hpp"

namespace verbena::capture {

/// Carries pcapng blocks from any threads to one, in the order in which they were begun. It takes
/// no lock, and a writer never waits: a block that finds no room is refused.
///
/// A block's first word, its type, is never 0. A writer stores it last, and the reader clears what
/// it has taken, so that word tells the reader whether the next block is whole.
class BlockRing {
 public:
  using Bytes = std::span<const std::byte>;

  /// `memory` is all zero, and a whole number of words.
  explicit BlockRing(Mapping memory) : memory_(std::move(memory)) {}

  /// The parts are those after the type. They begin with the block's length.
  bool push(std::uint32_t type, std::initializer_list<Bytes> parts);
  /// Appends whole blocks, until `into` has `enough` bytes or none is left.
  void take(std::string& into, std::size_t enough);

 private:
  std::atomic_ref<std::uint32_t> word_at(std::uint64_t position) const;
  /// Up to the end of the memory at most.
  std::span<std::byte> piece_at(std::uint64_t position, std::size_t most) const;

  Mapping memory_;
  std::atomic<std::uint64_t> begun_{0};
  std::atomic<std::uint64_t> taken_{0};
};

}  // namespace verbena::capture
