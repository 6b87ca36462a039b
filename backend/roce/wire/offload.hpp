#pragma once

#include <cstdint>

namespace verbena::roce {

/// What precedes each frame on a packet socket with PACKET_VNET_HDR, in host order. It is the
/// kernel's `virtio_net_hdr`, whose header file does not compile as C++.
struct Offload {
  static constexpr std::uint8_t needs_checksum = 1;  // a flag
  static constexpr std::uint8_t udp_segments = 5;    // a kind

  std::uint8_t flags = 0;
  std::uint8_t kind = 0;
  std::uint16_t headers_size = 0;
  std::uint16_t segment_size = 0;
  std::uint16_t checksum_start = 0;
  std::uint16_t checksum_offset = 0;
};
static_assert(sizeof(Offload) == 10);

}  // namespace verbena::roce
