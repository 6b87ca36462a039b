#pragma once

// The enumerations of verbs. Their values are those of Linux's verbs layer.

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "messages/types/ids.hpp"

namespace verbena {

/// A set of the bits that `Enum` names.
template <class Enum>
class Flags {
 public:
  constexpr Flags() = default;
  constexpr Flags(Enum flag) : bits_(raw(flag)) {}
  constexpr Flags(std::initializer_list<Enum> flags) {
    for (Enum flag : flags) bits_ |= raw(flag);
  }
  static constexpr Flags from_bits(std::uint32_t bits) { return static_cast<Enum>(bits); }

  constexpr std::uint32_t bits() const { return bits_; }
  constexpr bool empty() const { return bits_ == 0; }
  /// All of `other`.
  constexpr bool has(Flags other) const { return (bits_ & other.bits_) == other.bits_; }
  constexpr bool has_any(Flags other) const { return (bits_ & other.bits_) != 0; }
  constexpr Flags operator|(Flags other) const { return from_bits(bits_ | other.bits_); }
  constexpr Flags operator&(Flags other) const { return from_bits(bits_ & other.bits_); }
  constexpr Flags without(Flags other) const { return from_bits(bits_ & ~other.bits_); }
  constexpr bool operator==(const Flags&) const = default;

 private:
  std::uint32_t bits_ = 0;
};

enum class Access : std::uint32_t {
  local_write = 1,
  remote_write = 2,
  remote_read = 4,
  remote_atomic = 8,
};
using AccessFlags = Flags<Access>;

/// The access bits that the device knows; a driver passes hints such as relaxed ordering too.
constexpr AccessFlags known_access(std::uint32_t bits) {
  return AccessFlags::from_bits(bits & 0xf);
}

/// Work requests give a `fast` key its pages, and an `indirect` one its ranges of other keys.
enum class MrKind : std::uint8_t { none, user, dma, fast, indirect };

enum class QpType : std::uint8_t {
  gsi = 1,
  rc = 2,
  uc = 3,
  ud = 4,
  xrc_send = 9,
  xrc_receive = 10,
  key_loader = 0xf0,  // the guest kernel's: it changes keys, and sends nothing
};

constexpr bool is_datagram(QpType type) { return type == QpType::ud || type == QpType::gsi; }
constexpr bool is_reliable(QpType type) { return !is_datagram(type) && type != QpType::uc; }
/// The type at the other end of a connection.
constexpr QpType partner_of(QpType type) {
  if (type == QpType::xrc_send) return QpType::xrc_receive;
  return type == QpType::xrc_receive ? QpType::xrc_send : type;
}

enum class QpState : std::uint8_t { reset, init, rtr, rts, sqd, sqe, error };

enum class Opcode : std::uint8_t {
  write = 0,
  write_with_immediate = 1,
  send = 2,
  send_with_immediate = 3,
  read = 4,
  compare_swap = 5,
  fetch_add = 6,
  send_with_invalidate = 8,
  local_invalidate = 10,
  change_key = 11,
  no_operation = 0x20,
};

constexpr bool is_write(Opcode op) {
  return op == Opcode::write || op == Opcode::write_with_immediate;
}
constexpr bool is_send(Opcode op) {
  return op == Opcode::send || op == Opcode::send_with_immediate ||
         op == Opcode::send_with_invalidate;
}
constexpr bool is_atomic(Opcode op) {
  return op == Opcode::compare_swap || op == Opcode::fetch_add;
}
constexpr bool has_immediate(Opcode op) {
  return op == Opcode::send_with_immediate || op == Opcode::write_with_immediate;
}
/// The responder answers with data.
constexpr bool fetches(Opcode op) { return op == Opcode::read || is_atomic(op); }
constexpr bool consumes_receive(Opcode op) { return is_send(op) || has_immediate(op); }
/// The right that a write, read or atomic needs.
constexpr Access remote_access_for(Opcode op) {
  if (is_write(op)) return Access::remote_write;
  return is_atomic(op) ? Access::remote_atomic : Access::remote_read;
}
/// It sends nothing.
constexpr bool is_local(Opcode op) {
  return op == Opcode::local_invalidate || op == Opcode::change_key || op == Opcode::no_operation;
}

enum class CompletionOpcode : std::uint8_t {
  send = 0,
  write = 1,
  read = 2,
  compare_swap = 3,
  fetch_add = 4,
  local_invalidate = 7,
  fast_register = 8,
  receive = 128,
  receive_write_with_immediate = 129,
  receive_frame = 130,  // of the Ethernet port
};

enum class Status : std::uint8_t {
  success = 0,
  local_length = 1,
  local_qp_operation = 2,
  local_protection = 4,
  flushed = 5,
  memory_management = 6,
  bad_response = 7,
  local_access = 8,
  remote_invalid_request = 9,
  remote_access = 10,
  remote_operation = 11,
  retries_exceeded = 12,
  rnr_retries_exceeded = 13,
  fatal = 19,
  general = 21,
};
inline constexpr std::size_t status_count = 22;

enum class NetworkType : std::uint8_t { none = 0, ipv4 = 1, ipv6 = 2 };

enum class AsyncEvent : std::uint8_t {
  cq_error = 0,
  qp_fatal = 1,
  qp_request_error = 2,
  qp_access_error = 3,
  communication_established = 4,
  sq_drained = 5,
  device_fatal = 8,
  port_active = 9,
  port_error = 10,
  srq_error = 14,
  srq_limit_reached = 15,
  last_wqe_reached = 16,
};

enum class Mtu : std::uint8_t { bytes_256 = 1, bytes_512, bytes_1024, bytes_2048, bytes_4096 };
constexpr std::uint32_t bytes_of(Mtu mtu) { return 128U << raw(mtu); }

/// How many packets carry a message, and so how far it moves the packet sequence number.
constexpr std::uint32_t packets_for(std::uint32_t length, Mtu mtu) {
  return length == 0 ? 1 : 1 + ((length - 1) >> (7 + raw(mtu)));
}

inline constexpr std::uint32_t network_header_size = 40;  // the GRH that precedes a datagram
inline constexpr std::uint8_t only_port = 1;
inline constexpr std::uint32_t max_fast_region_pages = 128;
inline constexpr std::uint32_t mad_size = 256;
inline constexpr std::uint32_t gsi_qkey = 0x8001'0000;
inline constexpr std::uint16_t default_pkey = 0xffff;
inline constexpr std::uint32_t max_message_size = 1U << 31;

std::string_view to_string(QpType type);
std::string_view to_string(QpState state);
std::string_view to_string(Status status);
std::string_view to_string(Opcode opcode);

}  // namespace verbena
