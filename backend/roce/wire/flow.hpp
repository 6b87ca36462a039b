#pragma once

#include <optional>

#include "messages/types/gid.hpp"
#include "messages/types/ids.hpp"

namespace verbena::roce {

/// What the Ethernet, IP and UDP headers say.
struct Flow {
  Path path;
  MacAddress source_mac{};
  std::uint16_t source_port = 0;
  bool operator==(const Flow&) const = default;
};

/// Routers spread flows by this port, so it is constant for a pair of QPs.
constexpr std::uint16_t source_port(const Path& path, QpNumber from, QpNumber to) {
  const std::uint32_t entropy = path.flow_label != 0 ? path.flow_label : raw(from) * 31 + raw(to);
  return 0xc000 | ((entropy ^ entropy >> 14) & 0x3fff);
}

/// The MAC address inside a link-local GID in EUI-64 form, as Linux makes for each RoCE port.
inline std::optional<MacAddress> mac_within(const Gid& gid) {
  const auto& bytes = gid.bytes;
  if (!GidPrefix{{{0xfe, 0x80}}, 64}.contains(gid) || bytes[11] != 0xff || bytes[12] != 0xfe) {
    return std::nullopt;
  }
  const auto first = static_cast<std::uint8_t>(bytes[8] ^ 2);
  return MacAddress{first, bytes[9], bytes[10], bytes[13], bytes[14], bytes[15]};
}

}  // namespace verbena::roce
