#pragma once

// The bytes of a RoCEv2 frame: Ethernet, IP, UDP, the base transport header (BTH), the extended
// headers that its opcode calls for, the payload, padding to four bytes, and the ICRC.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/big_endian.hpp"
#include "messages/types/packet.hpp"

namespace verbena::roce {

using Bytes = std::span<const std::byte>;

inline constexpr std::uint16_t udp_port = 4791;
inline constexpr std::size_t ethernet_size = 14;
inline constexpr std::size_t ipv4_size = 20;
inline constexpr std::size_t ipv6_size = 40;
inline constexpr std::size_t udp_size = 8;
inline constexpr std::size_t bth_size = 12;
inline constexpr std::size_t icrc_size = 4;
inline constexpr std::size_t largest_payload = 4096;
inline constexpr std::size_t xrc_header_size = 4;
/// An atomic request's.
inline constexpr std::size_t largest_transport_headers = bth_size + xrc_header_size + 28;
/// What an IP packet needs beside a full payload: at most that of a write with an immediate. An
/// mlx5 guest's driver itself leaves room for the XRC header.
inline constexpr std::size_t largest_overhead = ipv6_size + udp_size + bth_size + 20 + icrc_size;
/// The most packets that the kernel joins under one set of Ethernet, IP and UDP headers.
inline constexpr std::size_t most_segments = 128;

// Bits of the BTH's second and ninth byte.
inline constexpr std::uint8_t solicited_bit = 0x80;
inline constexpr std::uint8_t migrated_bit = 0x40;
inline constexpr std::uint8_t wants_ack_bit = 0x80;

/// What a BTH opcode says of its packet. The extended headers follow in the order of the queries.
struct WireOpcode {
  std::uint8_t code;
  PacketKind kind;
  Opcode opcode;
  bool first;
  bool last;

  constexpr bool has_datagram_header() const { return kind == PacketKind::datagram; }
  constexpr bool has_rdma_header() const {
    return kind == PacketKind::request && first && (is_write(opcode) || opcode == Opcode::read);
  }
  constexpr bool has_atomic_header() const { return is_atomic(opcode); }
  constexpr bool has_ack_header() const { return is_response() && (first || last); }
  constexpr bool has_original() const { return kind == PacketKind::atomic_response; }
  constexpr bool has_immediate() const { return verbena::has_immediate(opcode); }
  constexpr bool has_invalidate() const { return opcode == Opcode::send_with_invalidate; }

  constexpr bool is_response() const { return kind >= PacketKind::read_response; }
  constexpr bool has_payload() const {
    return is_response() ? kind == PacketKind::read_response : !fetches(opcode);
  }
  constexpr std::size_t headers_size() const {
    return bth_size + (has_datagram_header() ? 8 : 0) + (has_rdma_header() ? 16 : 0) +
           (has_atomic_header() ? 28 : 0) + (has_ack_header() ? 4 : 0) + (has_original() ? 8 : 0) +
           (has_immediate() || has_invalidate() ? 4 : 0);
  }
};

/// A response names no operation, so its `opcode` is `Operation`'s default.
inline constexpr auto wire_opcodes = [] {
  using enum PacketKind;
  return std::to_array<WireOpcode>({
      {0x00, request, Opcode::send, true, false},
      {0x01, request, Opcode::send, false, false},
      {0x02, request, Opcode::send, false, true},
      {0x03, request, Opcode::send_with_immediate, false, true},
      {0x04, request, Opcode::send, true, true},
      {0x05, request, Opcode::send_with_immediate, true, true},
      {0x06, request, Opcode::write, true, false},
      {0x07, request, Opcode::write, false, false},
      {0x08, request, Opcode::write, false, true},
      {0x09, request, Opcode::write_with_immediate, false, true},
      {0x0a, request, Opcode::write, true, true},
      {0x0b, request, Opcode::write_with_immediate, true, true},
      {0x0c, request, Opcode::read, true, true},
      {0x0d, read_response, Opcode::send, true, false},
      {0x0e, read_response, Opcode::send, false, false},
      {0x0f, read_response, Opcode::send, false, true},
      {0x10, read_response, Opcode::send, true, true},
      {0x11, acknowledge, Opcode::send, true, true},
      {0x12, atomic_response, Opcode::send, true, true},
      {0x13, request, Opcode::compare_swap, true, true},
      {0x14, request, Opcode::fetch_add, true, true},
      {0x16, request, Opcode::send_with_invalidate, false, true},
      {0x17, request, Opcode::send_with_invalidate, true, true},
      {0x64, datagram, Opcode::send, true, true},
      {0x65, datagram, Opcode::send_with_immediate, true, true},
  });
}();

/// An opcode's top three bits name its service.
constexpr bool is_reliable_connected(std::uint8_t code) { return code >> 5 == 0; }

/// UC has RC's sends and writes, with this bit set.
inline constexpr std::uint8_t uc_bit = 0x20;
constexpr bool is_unreliable_connected(std::uint8_t code) { return code >= uc_bit && code <= 0x2b; }

/// XRC has all of RC's opcodes, with these bits set. Each request names its SRQ after the BTH.
inline constexpr std::uint8_t xrc_bits = 0xa0;
constexpr bool is_xrc(std::uint8_t code) { return (code & 0xe0) == xrc_bits; }
constexpr bool has_xrc_header(const Packet& packet) {
  return packet.xrc && packet.kind == PacketKind::request;
}
/// Programs know an SRQ by its handle plus one.
inline constexpr std::uint32_t first_srq_number = 1;

/// Null for an opcode that is reserved, or of a service that the device lacks.
constexpr const WireOpcode* find_opcode(std::uint8_t code) {
  for (const WireOpcode& each : wire_opcodes) {
    if (each.code == code) return &each;
  }
  return nullptr;
}

/// Null for a packet that the transport has no opcode for.
constexpr const WireOpcode* find_opcode(const Packet& packet) {
  Opcode opcode = packet.operation.opcode;
  if (!packet.last) opcode = is_write(opcode) ? Opcode::write : Opcode::send;
  for (const WireOpcode& each : wire_opcodes) {
    if (each.kind == packet.kind && each.opcode == opcode && each.first == packet.first &&
        each.last == packet.last) {
      return &each;
    }
  }
  return nullptr;
}

}  // namespace verbena::roce
