#pragma once

#include "backend/roce/wire/layout.hpp"

namespace verbena::roce {

/// The invariant CRC of one packet: Ethernet's CRC-32 from the IP header on, with ones in place of
/// each field that a router may change.
class Icrc {
 public:
  /// `network` is the IP and UDP headers, perhaps those that a train of packets shares. The packet
  /// is taken as the kernel would cut it out: with its own lengths, for `size` bytes from the BTH
  /// to the ICRC's end, and with an IPv4 id that is greater by its `place` in the train.
  Icrc(Bytes network, std::size_t place, std::size_t size, Bytes transport_headers);

  void add(Bytes bytes);
  /// As it goes on the wire.
  std::array<std::byte, icrc_size> bytes() const;

 private:
  std::uint32_t crc_ = 0;
};

}  // namespace verbena::roce
