#include "backend/responder.hpp"

#include <atomic>

#include "backend/network_header.hpp"

namespace verbena {
namespace {

Objection objection_to(const QpAttributes& qp, const Operation& operation) {
  if (!qp.access.has(remote_access_for(operation.opcode))) return Objection::qp_access;
  if (operation.length > max_message_size) return Objection::too_long;
  if (fetches(operation.opcode) && qp.max_reads_served == 0) return Objection::no_read_depth;
  const bool is_aligned = operation.remote_address % sizeof(std::uint64_t) == 0;
  return is_atomic(operation.opcode) && !is_aligned ? Objection::misaligned : Objection::none;
}

Counter counter_of(Opcode opcode) {
  if (is_write(opcode)) return Counter::writes_served;
  return is_atomic(opcode) ? Counter::atomics_served : Counter::reads_served;
}

Arrival arrival_of(const Operation& operation, const Gid& address, QpNumber source) {
  return {.opcode = operation.opcode,
          .solicited = operation.solicited,
          .network = network_of(address.is_ipv4()),
          .length = operation.length,
          .immediate = operation.opcode == Opcode::send_with_invalidate ? raw(operation.remote_key)
                                                                        : operation.immediate,
          .source = source};
}

/// A UC responder drops what it refuses, and goes on.
void fail_responder(QpPort& qp, const Refusal& refusal, AsyncEvent event) {
  qp.refusing(refusal);
  qp.spec().type == QpType::uc ? void(++qp.traffic().dropped) : qp.fail(refusal.fault, event);
}

[[gnu::noinline]] void refuse_in_receive(QpPort& qp, const Operation& operation, Fault fault,
                                         Fault key_check = Fault::none) {
  qp.refusing({operation, fault, true, key_check});
  qp.fail_receive(fault);
}

/// An indirect key can start at any byte, so an aligned address need not be an aligned word.
bool is_one_word(const Buffer& buffer) {
  const std::span<std::byte> bytes = BufferCursor(buffer, 0).take(sizeof(std::uint64_t));
  return bytes.size() == sizeof(std::uint64_t) &&
         reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(std::uint64_t) == 0;
}

[[gnu::noinline]] Fault refuse_access(QpPort& qp, const Operation& operation, Fault cause) {
  if (has_immediate(operation.opcode) && !qp.receives().empty() && is_reliable(qp.spec().type)) {
    refuse_in_receive(qp, operation, Fault::remote_access_refused, cause);
  } else {
    fail_responder(qp, {operation, Fault::remote_access_refused, false, cause},
                   AsyncEvent::qp_access_error);
  }
  return Fault::peer_refused_access;
}

bool accepts_datagram(const QpPort& qp, std::uint32_t qkey, const Operation& operation) {
  // Any stranger can reach QP1, so nothing that it sends may fail that QP.
  if (qp.spec().type == QpType::gsi) return qkey == gsi_qkey && operation.length == mad_size;
  return qp.spec().type == QpType::ud && qkey == qp.attributes().qkey;
}

}  // namespace

Checked<> check_receive_room(QpPort& qp, std::uint64_t length) {
  const ReceiveRequest& receive = qp.receives().front();
  Fault fault = receive.fault;
  if (length <= receive.buffer.size()) {
    if (receive.buffer.valid()) return {};
    fault = Fault::memory_gone;
  } else if (length > receive.capacity) {
    fault = Fault::receive_too_short;
  }
  refuse_in_receive(qp, {.length = static_cast<std::uint32_t>(length)}, fault);
  return refused(fault == Fault::receive_too_short ? Fault::peer_refused_request
                                                   : Fault::peer_failed);
}

Checked<Buffer> open_remote_memory(QpPort& qp, const Operation& operation) {
  const Objection objection = objection_to(qp.attributes(), operation);
  if (objection != Objection::none)
    return refused(refuse_invalid_request(qp, operation, objection));
  qp.count(counter_of(operation.opcode));
  // Programs leave the key and address of an empty request unset.
  if (operation.length == 0) return Buffer{};

  auto buffer = qp.remote_buffer(operation.remote_key, operation.remote_address, operation.length,
                                 remote_access_for(operation.opcode));
  if (!buffer) return refused(refuse_access(qp, operation, buffer.error()));
  if (is_atomic(operation.opcode) && !is_one_word(*buffer)) {
    return refused(refuse_invalid_request(qp, operation, Objection::misaligned));
  }
  return buffer;
}

Fault refuse_revoked_memory(QpPort& qp, const Operation& operation) {
  fail_responder(qp, {operation, Fault::memory_gone, false, Fault::memory_gone},
                 AsyncEvent::qp_access_error);
  return Fault::peer_refused_access;
}

Fault refuse_invalid_request(QpPort& qp, const Operation& operation, Objection objection) {
  fail_responder(qp,
                 {.operation = operation, .fault = Fault::invalid_request, .objection = objection},
                 AsyncEvent::qp_request_error);
  return Fault::peer_refused_request;
}

std::uint64_t run_atomic(const Buffer& target, const Operation& operation) {
  const std::span<std::byte> bytes = BufferCursor(target, 0).take(sizeof(std::uint64_t));
  const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(bytes.data()));
  if (operation.opcode == Opcode::fetch_add) return word.fetch_add(operation.compare_or_add);
  std::uint64_t before = operation.compare_or_add;
  word.compare_exchange_strong(before, operation.swap);
  return before;
}

Checked<> finish_request(QpPort& qp, const Operation& operation) {
  if (operation.opcode == Opcode::send_with_invalidate && !qp.invalidate(operation.remote_key)) {
    refuse_in_receive(qp, operation, Fault::bad_invalidate);
    return refused(Fault::peer_refused_access);
  }
  (fetches(operation.opcode) ? qp.traffic().bytes_sent : qp.traffic().bytes_received) +=
      operation.length;
  if (consumes_receive(operation.opcode)) {
    qp.complete_receive(arrival_of(operation, qp.attributes().path.source, qp.attributes().peer));
  }
  return {};
}

ReceiveSupply claim_for_datagram(QpPort& qp, std::uint32_t qkey, const Operation& operation) {
  const ReceiveSupply supply =
      accepts_datagram(qp, qkey, operation) ? claim_receive(qp) : ReceiveSupply::empty;
  if (supply == ReceiveSupply::asked) return supply;
  if (supply == ReceiveSupply::ready &&
      check_receive_room(qp, network_header_size + operation.length))
    return supply;
  ++qp.traffic().dropped;
  return ReceiveSupply::empty;
}

void finish_datagram(QpPort& qp, const Operation& operation, const Path& path, QpNumber source) {
  qp.receives().front().buffer.write(0, network_header(path, operation));
  if (qp.spec().type != QpType::gsi) qp.traffic().bytes_received += operation.length;
  Arrival arrival = arrival_of(operation, path.source, source);
  arrival.length += network_header_size;
  arrival.vlan = path.vlan;
  qp.complete_receive(arrival);
}

}  // namespace verbena
