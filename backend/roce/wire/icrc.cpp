#include "backend/roce/wire/icrc.hpp"

#include <endian.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <bit>

namespace verbena::roce {

Icrc::Icrc(Bytes network, std::size_t place, std::size_t size, Bytes transport_headers) {
  constexpr std::size_t route_header_size = 8;  // InfiniBand's, which RoCE replaces with ones
  constexpr std::byte ones{0xff};
  std::array<std::byte, route_header_size + ipv6_size + udp_size + largest_transport_headers> all;
  std::byte* const ip = std::fill_n(all.data(), route_header_size, ones);
  std::byte* const bth = std::copy(network.begin(), network.end(), ip);
  std::byte* const end = std::copy(transport_headers.begin(), transport_headers.end(), bth);
  std::byte* const udp = bth - udp_size;

  if (network.size() == ipv4_size + udp_size) {
    ip[1] = ip[8] = ip[10] = ip[11] = ones;  // type of service, time to live, checksum
    store_big<2>(ip + 2, network.size() + size);
    store_big<2>(ip + 4, load_big<2>(ip + 4) + place);
  } else {
    store_big<4>(ip, 0x6fff'ffff);  // traffic class, flow label
    store_big<2>(ip + 4, udp_size + size);
    ip[7] = ones;  // hop limit
  }
  store_big<2>(udp + 4, udp_size + size);
  udp[6] = udp[7] = ones;  // checksum
  bth[4] = ones;           // congestion marks
  add({all.data(), end});
}

void Icrc::add(Bytes bytes) {
  if (bytes.empty()) return;
  crc_ = crc32_gzip_refl(crc_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::array<std::byte, icrc_size> Icrc::bytes() const {
  return std::bit_cast<std::array<std::byte, icrc_size>>(htole32(crc_));
}

}  // namespace verbena::roce
