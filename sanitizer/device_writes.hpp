#pragma once

#include "sanitizer/footprint.hpp"

namespace verbena::sanitizer {

/// The guest memory that the device has written lately. A change there is not the program's doing.
class DeviceWrites {
 public:
  static constexpr std::size_t most_pieces = 16'384;
  static constexpr std::size_t footprint = most_pieces * sizeof(Piece);

  /// A moment, as the count of the pieces written before it.
  enum class Mark : std::uint64_t {};

  Mark now() const { return Mark{count_}; }
  /// Call it once the last byte has landed.
  void add(const Footprint& written);
  /// True also if it no longer knows.
  bool may_have_written(Piece piece, Mark since) const;

 private:
  std::vector<Piece> ring_ = std::vector<Piece>(most_pieces);
  std::uint64_t count_ = 0;
};

}  // namespace verbena::sanitizer
