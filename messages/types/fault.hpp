#pragma once

#include <cstdint>
#include <string_view>
#include <tl/expected.hpp>

#include "messages/types/verbs.hpp"

namespace verbena {

/// Why a work request failed. The value is the CQE's vendor code, so it never changes;
/// docs/errors.md lists them.
enum class Fault : std::uint8_t {
  none = 0,
  flushed = 1,

  // The request itself.
  unsupported_opcode = 2,
  too_many_sges = 3,
  message_too_long = 4,
  bad_atomic_length = 5,
  inline_data = 6,
  bad_source_gid = 7,
  bad_mad_length = 8,
  reads_not_allowed = 9,
  malformed_request = 10,

  // Its keys.
  unknown_key = 16,
  wrong_pd = 17,
  out_of_bounds = 18,
  access_denied = 19,
  memory_gone = 20,
  bad_fast_registration = 21,
  bad_invalidate = 22,
  bad_window = 23,

  // What the responder found.
  receive_too_short = 32,
  remote_access_refused = 33,
  invalid_request = 34,

  // What the requester heard.
  peer_refused_request = 48,
  peer_refused_access = 49,
  peer_failed = 50,
  peer_silent = 51,
  peer_has_no_receive = 52,
  bad_response = 53,

  // Causes that end a queue, or come from outside.
  bad_ring_index = 64,
  cq_failed = 65,
  srq_failed = 66,
  internal = 67,
  injected = 68,
  nic_failed = 69,
  mad_not_sent = 70,
  bus_master_off = 71,
};

constexpr bool is_about_key(Fault fault) {
  return fault >= Fault::unknown_key && fault <= Fault::memory_gone;
}

/// What a request asks of a key.
struct KeyUse {
  std::uint64_t address = 0;
  std::uint32_t length = 0;
  MemoryKey key{};
  PdHandle pd{};       // of the queue
  AccessFlags access;  // empty for a local read
};

/// A value, or the fault that the guest's request earned. Cheap enough for the data path.
template <class T = void>
using Checked = tl::expected<T, Fault>;

[[nodiscard]] constexpr tl::unexpected<Fault> refused(Fault fault) { return tl::unexpected(fault); }

Status status_of(Fault fault);
std::string_view describe(Fault fault);

}  // namespace verbena
