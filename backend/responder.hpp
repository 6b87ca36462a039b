#pragma once

// The responder's checks, for every transport that runs in software.
//
// A check that refuses has already failed the responder's QP as verbs asks, and returns the fault
// that the requester is to see: `peer_refused_request`, `peer_refused_access` or `peer_failed`.

#include <cstdint>

#include "backend/transport.hpp"

namespace verbena {

/// Makes sure that `receives()` has one for the next message, if the guest has posted any.
inline ReceiveSupply claim_receive(QpPort& qp) {
  const ReceiveSupply supply = qp.receives().empty() ? qp.fetch_receive() : ReceiveSupply::ready;
  if (supply == ReceiveSupply::empty) qp.count(Counter::out_of_buffer);
  return supply;
}

/// The claimed receive can take a message's first `length` bytes now.
Checked<> check_receive_room(QpPort& qp, std::uint64_t length);
/// Where those bytes of a send on a connection go.
inline const Buffer& landing_of_send(QpPort& qp, std::uint64_t length) {
  if (qp.spec().is_short_message(length)) [[unlikely]]
    return qp.short_message_buffer();
  return qp.receives().front().buffer;
}

/// The memory of a write, read or atomic.
Checked<Buffer> open_remote_memory(QpPort& qp, const Operation& operation);

/// Refuses a request whose remote memory was revoked after it was opened.
[[nodiscard]] Fault refuse_revoked_memory(QpPort& qp, const Operation& operation);

/// Refuses a request that breaks the protocol.
[[nodiscard]] Fault refuse_invalid_request(QpPort& qp, const Operation& operation,
                                           Objection objection);

/// Returns the value from before. `target` came from `open_remote_memory`.
std::uint64_t run_atomic(const Buffer& target, const Operation& operation);

/// A connection's request has been carried out whole: counts it, invalidates its key and completes
/// its receive, as the opcode asks. `operation.length` is that of the whole message.
Checked<> finish_request(QpPort& qp, const Operation& operation);

/// Claims a receive with room for the datagram. On `empty` it was dropped, and counted.
ReceiveSupply claim_for_datagram(QpPort& qp, std::uint32_t qkey, const Operation& operation);

/// The payload stands in the claimed receive, after room for the network header: writes that
/// header and completes the receive. `path` is the sender's.
void finish_datagram(QpPort& qp, const Operation& operation, const Path& path, QpNumber source);

}  // namespace verbena
