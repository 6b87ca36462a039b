#pragma once

#include <optional>
#include <vector>

#include "messages/types/buffer.hpp"

namespace verbena::sanitizer {

using Piece = std::span<std::byte>;

/// Where a buffer lies on the host, so that two keys for the same memory compare as equal. It has
/// only the start of a long buffer. Its pieces may be touched only while that buffer is valid.
class Footprint {
 public:
  static constexpr std::size_t most_pieces = 256;  // of at most a page each
  static constexpr std::size_t bytes_held_per_piece = 5 * sizeof(Piece);
  static constexpr std::size_t most_bytes_held = most_pieces * bytes_held_per_piece;

  /// Of a buffer that could be anywhere.
  Footprint() = default;
  /// Of its first `length` bytes.
  Footprint(const Buffer& buffer, std::uint64_t length);

  /// In the buffer's order.
  std::span<const Piece> pieces() const { return pieces_; }
  bool is_whole() const { return is_whole_; }

  // An accusation needs the first kind, and an excuse only the second.
  bool overlaps(Piece piece) const { return ranges_.overlap(piece); }
  bool overlaps(const Footprint& other) const;
  bool may_overlap(Piece piece) const { return !is_whole_ || overlaps(piece); }
  bool may_overlap(const Footprint& other) const {
    return !is_whole_ || !other.is_whole_ || overlaps(other);
  }

 private:
  std::vector<Piece> pieces_;
  HostRanges ranges_{std::vector<HostRanges::Range>{}};
  bool is_whole_ = false;
};

/// What a footprint's memory held at one moment, as a hash of each piece.
class Fingerprint {
 public:
  struct Change {
    Piece piece;
    std::uint64_t offset;  // in the buffer
  };

  Fingerprint() = default;
  explicit Fingerprint(const Footprint& footprint);

  /// `footprint` is the one that it was made of.
  std::optional<Change> first_change(const Footprint& footprint) const;

 private:
  std::vector<std::size_t> hashes_;
};

}  // namespace verbena::sanitizer
