#pragma once

// Work requests after their checks, and their completions.

#include <cstdint>

#include "messages/types/buffer.hpp"
#include "messages/types/fault.hpp"
#include "messages/types/gid.hpp"
#include "messages/types/verbs.hpp"

namespace verbena {

/// What a request asks of its responder.
struct Operation {
  Opcode opcode = Opcode::send;
  bool solicited = false;
  std::uint16_t xrc_srq = 0;  // its handle at the responder
  std::uint32_t length = 0;
  std::uint32_t immediate = 0;  // as the guest stored it: in network order
  MemoryKey remote_key{};       // to access, or to invalidate
  std::uint64_t remote_address = 0;
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;
};

/// Where one datagram goes.
struct DatagramTarget {
  Path path;
  QpNumber qp{};
  std::uint32_t qkey = 0;
};

struct SendRequest {
  std::uint64_t wr_id = 0;
  Operation operation;
  Buffer buffer;
  bool signalled = false;
  bool wants_inline = false;  // on a card that has no inline data
  DatagramTarget target;      // UD and GSI only
};

struct ReceiveRequest {
  std::uint64_t wr_id = 0;
  std::uint64_t capacity = 0;  // of all its SGEs
  Buffer buffer;               // its SGEs before the first bad one
  Fault fault = Fault::none;   // what a message earns that reaches past `buffer`
  KeyUse bad_sge;              // if that is about a key
};

/// What a receive's completion says of the message.
struct Arrival {
  Opcode opcode = Opcode::send;
  bool solicited = false;
  NetworkType network = NetworkType::none;
  std::uint32_t length = 0;     // with the network header, for a datagram
  std::uint32_t immediate = 0;  // or the key that was invalidated
  QpNumber source{};
  std::uint16_t vlan = 0;
};

struct Completion {
  std::uint64_t wr_id = 0;
  CompletionOpcode opcode = CompletionOpcode::send;
  Fault fault = Fault::none;
  NetworkType network = NetworkType::none;
  bool solicited = false;
  bool has_network_header = false;
  bool has_immediate = false;
  bool has_invalidated_key = false;
  bool has_short_message = false;
  std::uint32_t length = 0;
  std::uint32_t immediate = 0;  // or the key that was invalidated, or a frame's checksum
  QpNumber source{};
  std::uint16_t vlan = 0;
};

using ShortMessage = std::array<std::byte, 64>;

/// One queue's completions for one CQ, in order.
struct CompletionBatch {
  QpHandle qp{};
  QpNumber number{};
  Batch<Completion> batch;
  Batch<ShortMessage> short_messages;  // of those that have one
};

constexpr NetworkType network_of(bool is_ipv4) {
  return is_ipv4 ? NetworkType::ipv4 : NetworkType::ipv6;
}

}  // namespace verbena
