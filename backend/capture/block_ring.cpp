#include "backend/capture/block_ring.hpp"

#include <cstring>

namespace verbena::capture {

std::span<std::byte> BlockRing::piece_at(std::uint64_t position, std::size_t most) const {
  const std::span<std::byte> rest = memory_.bytes().subspan(position % memory_.bytes().size());
  return rest.first(std::min(most, rest.size()));
}

std::atomic_ref<std::uint32_t> BlockRing::word_at(std::uint64_t position) const {
  return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(piece_at(position, 4).data()));
}

bool BlockRing::push(std::uint32_t type, std::initializer_list<Bytes> parts) {
  std::size_t size = sizeof type;
  for (const Bytes part : parts) size += part.size();
  std::uint64_t start = begun_.load(std::memory_order_relaxed);
  do {
    if (start + size > taken_.load(std::memory_order_acquire) + memory_.bytes().size())
      return false;
  } while (!begun_.compare_exchange_weak(start, start + size, std::memory_order_relaxed));

  std::uint64_t position = start + sizeof type;
  for (Bytes part : parts) {
    while (!part.empty()) {
      const std::span<std::byte> piece = piece_at(position, part.size());
      std::memcpy(piece.data(), part.data(), piece.size());
      part = part.subspan(piece.size());
      position += piece.size();
    }
  }
  word_at(start).store(type, std::memory_order_release);
  return true;
}

void BlockRing::take(std::string& into, std::size_t enough) {
  std::uint64_t position = taken_.load(std::memory_order_relaxed);
  while (into.size() < enough && word_at(position).load(std::memory_order_acquire) != 0) {
    const std::uint64_t end = position + word_at(position + 4).load(std::memory_order_relaxed);
    while (position < end) {
      const std::span<std::byte> piece = piece_at(position, end - position);
      into.append(reinterpret_cast<const char*>(piece.data()), piece.size());
      std::memset(piece.data(), 0, piece.size());
      position += piece.size();
    }
    taken_.store(position, std::memory_order_release);
  }
}

}  // namespace verbena::capture
