#pragma once

// What a device's backend hands to a QP from the wire.

#include <span>

#include "messages/types/work.hpp"

namespace verbena {

enum class PacketKind : std::uint8_t {
  request,
  datagram,
  read_response,
  atomic_response,
  acknowledge,
};

/// One RoCEv2 packet, less its addresses.
struct Packet {
  PacketKind kind = PacketKind::request;
  bool first = true;  // of its message
  bool last = true;
  bool wants_ack = false;
  bool unreliable = false;    // a request of a UC QP
  bool xrc = false;           // a request or response of an XRC connection
  std::uint8_t syndrome = 0;  // of a response
  QpNumber destination{};
  std::uint32_t psn = 0;
  std::uint32_t msn = 0;  // of a response: how many messages its responder has carried out
  QpNumber source{};      // of a datagram
  std::uint32_t qkey = 0;
  std::uint64_t original = 0;  // what an atomic found
  /// As far as this packet's headers tell it. A send or write names its immediate or its key to
  /// invalidate in the last packet only, and a send never names its length.
  Operation operation;
};

struct ReceivedPacket : Packet {
  Path path;  // the sender's
  std::span<const std::byte> payload;
  /// A request that arrived whole, but has an unknown opcode or a payload of the wrong length. Only
  /// its addresses and its PSN count, and it is there to be refused.
  bool malformed = false;
};

}  // namespace verbena
