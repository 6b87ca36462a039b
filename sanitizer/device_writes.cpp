#include "sanitizer/device_writes.hpp"

namespace verbena::sanitizer {

void DeviceWrites::add(const Footprint& written) {
  // What lies beyond the footprint is unknown, so it counts as more than the ring holds.
  if (!written.is_whole()) count_ += most_pieces + 1;
  for (const Piece piece : written.pieces()) ring_[count_++ % most_pieces] = piece;
}

bool DeviceWrites::may_have_written(Piece piece, Mark since) const {
  if (count_ - raw(since) > most_pieces) return true;
  for (std::uint64_t index = raw(since); index < count_; ++index) {
    if (overlap(piece, ring_[index % most_pieces])) return true;
  }
  return false;
}

}  // namespace verbena::sanitizer
