#include "messages/types/fault.hpp"

namespace verbena {
namespace {

struct FaultMeaning {
  Status status;
  std::string_view text;
};

FaultMeaning meaning_of(Fault fault) {
  using enum Fault;
  switch (fault) {
    case none: return {Status::success, "no error"};
    case flushed: return {Status::flushed, "the QP is in an error state"};
    case unsupported_opcode:
      return {Status::local_qp_operation, "this kind of QP does not support the opcode"};
    case too_many_sges: return {Status::local_qp_operation, "more SGEs than the queue allows"};
    case message_too_long:
      return {Status::local_length, "the message is over max_msg_sz, or a datagram over the MTU"};
    case bad_atomic_length: return {Status::local_length, "an atomic needs a buffer of 8 bytes"};
    case inline_data:
      return {Status::local_protection, "PVRDMA has no inline data, so the buffer needs an lkey"};
    case bad_source_gid:
      return {Status::local_qp_operation, "the source GID is unset or of another IP version"};
    case bad_mad_length: return {Status::local_length, "a MAD must have 256 bytes"};
    case reads_not_allowed:
      return {Status::local_qp_operation, "a read or atomic on a QP whose max_rd_atomic is 0"};
    case malformed_request:
      return {Status::local_qp_operation, "the parts of the request do not fit its size"};
    case unknown_key: return {Status::local_protection, "the key names no valid region"};
    case wrong_pd: return {Status::local_protection, "the region belongs to another PD"};
    case out_of_bounds: return {Status::local_protection, "the buffer lies outside its region"};
    case access_denied: return {Status::local_protection, "the region does not allow this access"};
    case memory_gone:
      return {Status::local_protection, "the memory was deregistered or unmapped while in use"};
    case bad_fast_registration:
      return {Status::memory_management, "the fast registration does not fit its region"};
    case bad_invalidate: return {Status::memory_management, "the key cannot be invalidated"};
    case bad_window:
      return {Status::memory_management, "the window does not fit its region, its QP or its state"};
    case receive_too_short:
      return {Status::local_length, "the receive buffer is shorter than the message"};
    case remote_access_refused:
      return {Status::local_access, "the peer used an rkey, range or access that is not allowed"};
    case invalid_request:
      return {Status::remote_invalid_request, "the peer sent a request that this QP cannot serve"};
    case peer_refused_request:
      return {Status::remote_invalid_request, "the peer refused the length, alignment or opcode"};
    case peer_refused_access:
      return {Status::remote_access, "the peer refused the rkey, range or access"};
    case peer_failed: return {Status::remote_operation, "the peer's receive buffer is not valid"};
    case peer_silent: return {Status::retries_exceeded, "the peer did not answer"};
    case peer_has_no_receive: return {Status::rnr_retries_exceeded, "the peer posted no receive"};
    case bad_response: return {Status::bad_response, "the peer's answer does not fit the request"};
    case bad_ring_index: return {Status::fatal, "a ring index is out of range"};
    case cq_failed: return {Status::fatal, "its CQ is full or broken"};
    case srq_failed: return {Status::fatal, "its SRQ is broken"};
    case internal: return {Status::fatal, "the device failed; the host's log has the cause"};
    case injected:
      return {Status::general, "the device was told to fail it, by a fault key or action"};
    case nic_failed: return {Status::fatal, "the host's RDMA device failed the request or the QP"};
    case mad_not_sent:
      return {Status::general, "the MAD multiplexer is away, or could not send it"};
    case bus_master_off:
      return {Status::fatal, "the guest turned Bus Master off, and a host NIC's QP cannot pause"};
  }
  return {Status::general, "unknown"};
}

}  // namespace

Status status_of(Fault fault) { return meaning_of(fault).status; }
std::string_view describe(Fault fault) { return meaning_of(fault).text; }

}  // namespace verbena
