#include "messages/buffer.hpp"

#include <atomic>
#include <cstring>

namespace verbena {
namespace {

// memmove, since a guest may name overlapping ranges of its own memory.
void move_piece(std::span<std::byte> to, const std::byte* from, bool ends_message) {
  if (!ends_message) {
    std::memmove(to.data(), from, to.size());
    return;
  }
  const std::byte last = from[to.size() - 1];
  std::memmove(to.data(), from, to.size() - 1);
  std::atomic_ref(to.back()).store(last, std::memory_order_release);
}

void write_pieces(BufferCursor& to, std::span<const std::byte> from, bool ends_message) {
  while (!from.empty()) {
    const std::span<std::byte> piece = to.take(from.size());
    move_piece(piece, from.data(), ends_message && piece.size() == from.size());
    from = from.subspan(piece.size());
  }
}

}  // namespace

void Buffer::read(std::uint64_t offset, std::span<std::byte> into) const {
  for (BufferCursor cursor(*this, offset); !into.empty();) {
    const std::span<std::byte> piece = cursor.take(into.size());
    std::memcpy(into.data(), piece.data(), piece.size());
    into = into.subspan(piece.size());
  }
}

void Buffer::write(std::uint64_t offset, std::span<const std::byte> from) const {
  BufferCursor cursor(*this, offset);
  write_pieces(cursor, from, true);
}

void copy(const Buffer& to, std::uint64_t to_offset, const Buffer& from, std::uint64_t from_offset,
          std::uint64_t length) {
  BufferCursor target(to, to_offset);
  for (BufferCursor source(from, from_offset); length > 0;) {
    const std::span<std::byte> piece = source.take(length);
    length -= piece.size();
    write_pieces(target, piece, length == 0);
  }
}

}  // namespace verbena
