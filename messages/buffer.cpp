#include "messages/buffer.hpp"

#include <atomic>
#include <cstring>

#include "messages/bulk_copy.hpp"

namespace verbena {
namespace {

void copy_last_piece(std::span<std::byte> to, const std::byte* from) {
  const std::byte last_byte = from[to.size() - 1];
  bulk_copy(to.first(to.size() - 1), from, from + to.size());
  std::atomic_ref(to.back()).store(last_byte, std::memory_order_release);
}

/// `take` gives the source's next contiguous bytes, up to a limit. `length` is not 0. Flattened, so
/// that the cursors stay in registers: a load of one would wait behind the copy's stores.
template <class Take>
[[gnu::flatten]] void copy_pieces(const Buffer& buffer, std::uint64_t offset, std::uint64_t length,
                                  Take take) {
  BufferCursor target(buffer, offset);
  std::span<const std::byte> source = take(length);
  for (;;) {
    const std::span<std::byte> to = target.take(source.size());
    const std::byte* from = source.data();
    length -= to.size();
    if (length == 0) return copy_last_piece(to, from);
    source = to.size() < source.size() ? source.subspan(to.size()) : take(length);
    bulk_copy(to, from, source.data());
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
  if (from.empty()) return;
  copy_pieces(*this, offset, from.size(), [&](std::uint64_t /*most*/) { return from; });
}

void copy(const Buffer& to, std::uint64_t to_offset, const Buffer& from, std::uint64_t from_offset,
          std::uint64_t length) {
  if (length == 0) return;
  std::byte* whole_to = to.contiguous(to_offset, length);
  const std::byte* whole_from = from.contiguous(from_offset, length);
  if (whole_to != nullptr && whole_from != nullptr)
    return copy_last_piece({whole_to, length}, whole_from);
  copy_pieces(to, to_offset, length,
              [source = BufferCursor(from, from_offset)](std::uint64_t most) mutable {
                return std::span<const std::byte>(source.take(most));
              });
}

}  // namespace verbena
