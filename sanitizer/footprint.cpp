#include "sanitizer/footprint.hpp"

#include <string_view>

namespace verbena::sanitizer {
namespace {

std::size_t hash_of(Piece piece) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(piece.data()), piece.size()});
}

}  // namespace

Footprint::Footprint(const Buffer& buffer, std::uint64_t length) {
  BufferCursor cursor(buffer, 0);
  std::uint64_t left = std::min(length, buffer.size());
  while (left > 0 && pieces_.size() < most_pieces) {
    left -= pieces_.emplace_back(cursor.take(std::min<std::uint64_t>(left, page_size))).size();
  }
  is_whole_ = left == 0;
  ranges_ = HostRanges({pieces_.begin(), pieces_.end()});
}

bool Footprint::overlaps(const Footprint& other) const {
  const bool is_shorter = pieces_.size() <= other.pieces_.size();
  const Footprint& longer = is_shorter ? other : *this;
  return std::ranges::any_of(is_shorter ? pieces_ : other.pieces_,
                             [&](Piece piece) { return longer.overlaps(piece); });
}

Fingerprint::Fingerprint(const Footprint& footprint) {
  hashes_.reserve(footprint.pieces().size());
  for (const Piece piece : footprint.pieces()) hashes_.push_back(hash_of(piece));
}

std::optional<Fingerprint::Change> Fingerprint::first_change(const Footprint& footprint) const {
  std::uint64_t offset = 0;
  for (std::size_t i = 0; i < hashes_.size(); ++i) {
    const Piece piece = footprint.pieces()[i];
    if (hash_of(piece) != hashes_[i]) return Change{piece, offset};
    offset += piece.size();
  }
  return std::nullopt;
}

}  // namespace verbena::sanitizer
