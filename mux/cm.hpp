#pragma once

// What routing needs of a connection manager's MAD (InfiniBand Architecture, chapter 12).

#include <cstdint>
#include <optional>

#include "mux/protocol.hpp"

namespace verbena::mux {

inline constexpr std::uint8_t cm_class = 7;
inline constexpr std::uint8_t cm_class_version = 2;
inline constexpr std::uint8_t send_method = 3;

enum class CmAttribute : std::uint16_t {
  req = 0x10,
  mra = 0x11,
  rej = 0x12,
  rep = 0x13,
  rtu = 0x14,
  dreq = 0x15,
  drep = 0x16,
  sidr_req = 0x17,
  sidr_rep = 0x18,
  lap = 0x19,
  apr = 0x1a,
};

/// What one end calls a connection or a service request. `none` is not yet known.
enum class CommId : std::uint32_t { none = 0 };

struct CmMessage {
  CmAttribute attribute{};
  CommId sender_id = CommId::none;
  CommId receiver_id = CommId::none;
  std::optional<Gid> destination;  // which only a request that opens an exchange names
};

/// Empty for any other class of MAD.
std::optional<CmMessage> parse_cm(const Mad& mad);

}  // namespace verbena::mux
