#include "backend/roce/protocol/rc_responder.hpp"

#include <algorithm>
#include <bit>

#include "backend/responder.hpp"
#include "backend/roce/protocol/send_window.hpp"
#include "backend/roce/protocol/sequence.hpp"

namespace verbena::roce {

Intake RcResponder::accept(const ReceivedPacket& packet) {
  if (packet.psn == expected_) return accept_next(packet);

  ++qp_.traffic().dropped;
  if (!psn_precedes(packet.psn, expected_)) {
    qp_.count(Counter::out_of_sequence);
    if (!std::exchange(gap_reported_, true)) nak_due_ = syndrome::out_of_sequence;
  } else if (!packet.malformed) {
    qp_.count(Counter::duplicates);
    repeat(packet);
  }
  return Intake::done;
}

void RcResponder::repeat(const ReceivedPacket& packet) {
  if (fetches(packet.operation.opcode)) {
    repeat_fetch(packet);
  } else if (packet.wants_ack || packet.last) {
    repeat_ack(packet.psn);
  }
}

Intake RcResponder::accept_next(const ReceivedPacket& packet) {
  const Opcode opcode = packet.operation.opcode;
  if (packet.first) qp_.peer_heard();
  if (packet.malformed || !message_.continues_with(packet)) {
    const bool is_missized = !packet.malformed && !message_.fits_mtu(packet);
    const Objection objection = is_missized ? Objection::packet_size : Objection::packet_order;
    refuse(refuse_invalid_request(qp_, packet.operation, objection), packet.psn);
    return Intake::done;
  }
  if (packet.xrc && !qp_.choose_srq(SrqHandle{packet.operation.xrc_srq})) {
    refuse(refuse_invalid_request(qp_, packet.operation, Objection::bad_xrc_srq), packet.psn);
    return Intake::done;
  }
  if (consumes_receive(opcode)) {
    const ReceiveSupply supply = claim_receive(qp_);
    if (supply == ReceiveSupply::asked) return Intake::later;
    if (supply == ReceiveSupply::empty) {
      if (!qp_.is_live()) refuse(Fault::peer_failed, packet.psn);
      nak_due_ = syndrome::not_ready | qp_.attributes().min_rnr_timer;
      gap_reported_ = true;
      return Intake::done;
    }
  }

  // A gap that is still to be reported has only moved on: the packets behind it were dropped.
  gap_reported_ = nak_due_ == syndrome::out_of_sequence;
  if (!gap_reported_) nak_due_.reset();
  const Checked<> outcome = fetches(opcode) ? fetch(packet) : store(packet);
  if (!outcome) refuse(outcome.error(), packet.psn);
  return Intake::done;
}

Checked<> RcResponder::store(const ReceivedPacket& packet) {
  VERBENA_TRY(message_.store(packet));
  if (packet.last) ++msn_;
  if (packet.wants_ack || ack_due_) ack_due_ = expected_;
  expected_ = (expected_ + 1) & mask_24_bits;
  return {};
}

Checked<> RcResponder::fetch(const ReceivedPacket& packet) {
  const Operation& operation = packet.operation;
  auto memory = open_remote_memory(qp_, operation);
  VERBENA_TRY(memory);
  // Requesters such as mlx5 and rxe round their own limit up in the same way.
  const std::size_t most = std::bit_ceil<std::size_t>(qp_.attributes().max_reads_served);
  while (fetches_.size() >= most) {
    // A requester within its limit has had the oldest answer.
    if (fetches_.front().pending && !fetches_.front().repeated) {
      return refused(refuse_invalid_request(qp_, operation, Objection::too_many_reads));
    }
    fetches_.pop_front();
  }

  Fetch added{.operation = operation, .psn = expected_, .msn = ++msn_, .end = operation.length};
  if (is_atomic(operation.opcode)) {
    added.original = run_atomic(*memory, operation);
  } else {
    added.memory = std::move(*memory);
  }
  fetches_.push_back(std::move(added));
  expected_ = (expected_ + packets_for(operation.length, qp_.attributes().path_mtu)) & mask_24_bits;
  ack_due_.reset();  // its answer vouches for all before it
  VERBENA_TRY(finish_request(qp_, operation));
  // At once, so that it does not see what later requests write, unless the wire holds it up.
  answer_fetches();
  return {};
}

/// Only what an earlier request was granted can be asked for again.
void RcResponder::repeat_fetch(const ReceivedPacket& packet) {
  const Operation& again = packet.operation;
  const Mtu mtu = qp_.attributes().path_mtu;
  for (std::size_t index = fetches_.size(); index-- > 0;) {
    Fetch& kept = fetches_[index];
    const std::uint32_t place = psn_distance(kept.psn, packet.psn);
    if (place >= packets_for(kept.operation.length, mtu)) continue;
    const std::uint32_t offset = place * bytes_of(mtu);
    if (again.opcode != kept.operation.opcode || again.remote_key != kept.operation.remote_key ||
        again.remote_address != kept.operation.remote_address + offset ||
        again.length > kept.operation.length - offset) {
      return;
    }
    kept.begin = kept.next = offset;
    kept.end = offset + again.length;
    kept.pending = kept.repeated = true;
    return;
  }
}

/// An acknowledgement that reached past a read or atomic would tell of its answer's loss.
void RcResponder::repeat_ack(std::uint32_t psn) {
  std::uint32_t reach = psn_distance(psn, expected_);
  for (std::size_t index = 0; index < fetches_.size(); ++index) {
    reach = std::min(reach, psn_distance(psn, fetches_[index].psn));
  }
  const std::uint32_t latest = (psn + reach - 1) & mask_24_bits;
  if (!ack_due_ || psn_precedes(*ack_due_, latest)) ack_due_ = latest;
}

/// The QP has failed, so this is its last chance to speak. The requester can place the blame only
/// once it has the answers to what came before.
void RcResponder::refuse(Fault fault, std::uint32_t psn) {
  std::uint32_t budget = SendWindow::most;
  for (std::size_t index = 0; index < fetches_.size() && fetches_[index].memory.valid(); ++index) {
    for (Fetch& each = fetches_[index]; each.pending && budget > 0; --budget) answer_next(each);
  }
  acknowledge(syndrome::for_fault(fault), psn);
}

void RcResponder::transmit() {
  // Answers leave in the order of their PSNs.
  if (!answer_fetches() || (!ack_due_ && !nak_due_) || !sink_.has_room()) return;
  if (nak_due_) {
    acknowledge(*nak_due_, expected_);
  } else {
    acknowledge(syndrome::ack, *ack_due_);
  }
  ack_due_.reset();
  nak_due_.reset();
}

/// Returns whether none is left.
bool RcResponder::answer_fetches() {
  if (!qp_.is_live()) return false;
  for (std::size_t index = 0; index < fetches_.size(); ++index) {
    Fetch& each = fetches_[index];
    if (each.pending && !each.memory.valid()) {
      each.pending = false;
      // A stray copy of an old request must not end the connection.
      if (each.repeated) continue;
      refuse(refuse_revoked_memory(qp_, each.operation),
             each.psn + each.next / bytes_of(qp_.attributes().path_mtu));
      return false;
    }
    while (each.pending) {
      if (!sink_.has_room()) return false;
      answer_next(each);
    }
  }
  return true;
}

void RcResponder::answer_next(Fetch& fetch) {
  const QpAttributes& attributes = qp_.attributes();
  const bool is_read = fetch.operation.opcode == Opcode::read;
  const std::uint32_t size = payload_at(fetch.next, fetch.end, attributes.path_mtu);
  const Packet packet{
      .kind = is_read ? PacketKind::read_response : PacketKind::atomic_response,
      .first = fetch.next == fetch.begin,
      .last = fetch.next + size == fetch.end,
      .xrc = qp_.spec().type == QpType::xrc_receive,
      .syndrome = syndrome::ack,
      .destination = attributes.peer,
      .psn = (fetch.psn + fetch.next / bytes_of(attributes.path_mtu)) & mask_24_bits,
      .msn = fetch.msn & mask_24_bits,
      .original = fetch.original};
  sink_.send(attributes.path, packet,
             is_read ? Payload{&fetch.memory, fetch.next, size, true} : Payload{});
  fetch.next += size;
  fetch.pending = !packet.last;
}

void RcResponder::acknowledge(std::uint8_t syndrome, std::uint32_t psn) {
  sink_.send(qp_.attributes().path,
             {.kind = PacketKind::acknowledge,
              .xrc = qp_.spec().type == QpType::xrc_receive,
              .syndrome = syndrome,
              .destination = qp_.attributes().peer,
              .psn = psn & mask_24_bits,
              .msn = msn_ & mask_24_bits},
             {});
}

}  // namespace verbena::roce
