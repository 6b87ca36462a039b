#include "backend/roce/protocol/rc_requester.hpp"

#include <algorithm>

#include "backend/roce/protocol/sequence.hpp"

namespace verbena::roce {
namespace {

// A responder sends a read's data as fast as it can, so the window can hold it back only by asking
// for a part at a time. The parts are fixed, since a repeated read must lie within the first.
constexpr std::uint32_t packets_per_read = 64;

constexpr std::uint32_t packets_per_ack = 16;

}  // namespace

void RcRequester::start_at(std::uint32_t psn) {
  oldest_ = answered_ = next_ = sent_ = current_start_ = psn;
}

std::uint32_t RcRequester::packets_of(const SendRequest& send) const {
  return packets_for(send.operation.length, qp_.attributes().path_mtu);
}

void RcRequester::transmit(TimePoint now) {
  if (resume_at_ || !active()) return;
  while (current_ < qp_.sends().size()) {
    const SendRequest& send = qp_.sends()[current_];
    if (!send.buffer.valid()) {
      // Requests complete in order, so this one fails only when it is the oldest.
      if (current_ == 0) return qp_.fail_send(Fault::memory_gone);
      break;
    }
    if (!transmit_next(send, now)) break;
    sent_ = std::max(sent_, next_);
    if (next_ == current_start_ + packets_of(send)) {
      ++current_;
      current_start_ = next_;
    }
  }
  if (!timer_.running() && next_ > answered_) timer_.start(now);
}

bool RcRequester::transmit_next(const SendRequest& send, TimePoint now) {
  const QpAttributes& attributes = qp_.attributes();
  const Operation& operation = send.operation;
  const bool is_fetch = fetches(operation.opcode);
  const std::uint32_t packets = packets_of(send);
  const auto place = static_cast<std::uint32_t>(next_ - current_start_);
  const std::uint32_t offset = place * bytes_of(attributes.path_mtu);
  const std::uint32_t span =
      is_fetch ? std::min(packets - place, packets_per_read - place % packets_per_read) : 1;

  // A peer with no receive would drop all that follows the packet which it refused.
  const std::uint32_t window = stall_ == Stall::peer_has_no_receive ? 1 : window_.size();
  const Sequence window_end = answered_ + window;
  if (next_ > answered_ && next_ + span > window_end) return false;
  if (is_fetch && fetch_ends_.size() >= std::max<std::size_t>(attributes.max_reads_sent, 1)) {
    return false;
  }
  if (!sink_.has_room()) return false;

  Packet packet{.wants_ack = true,
                .xrc = qp_.spec().type == QpType::xrc_send,
                .destination = attributes.peer,
                .psn = static_cast<std::uint32_t>(next_ & mask_24_bits),
                .operation = operation};
  Payload payload;
  if (is_fetch) {
    packet.operation.remote_address += offset;
    packet.operation.length =
        std::min(operation.length - offset, span * bytes_of(attributes.path_mtu));
    fetch_ends_.push_back(next_ + span);
  } else {
    packet.first = place == 0;
    packet.last = place + 1 == packets;
    packet.wants_ack = packet.last || next_ + 1 == window_end || (next_ + 1) % packets_per_ack == 0;
    // The first try may have been lost to a guest that wrote to the buffer meanwhile.
    payload = {&send.buffer, offset, payload_at(offset, operation.length, attributes.path_mtu),
               next_ < sent_};
  }
  if (packet.wants_ack && next_ == sent_ && !timed_) timed_ = {next_, now};
  sink_.send(attributes.path, packet, payload);
  next_ += span;
  return true;
}

void RcRequester::on_reply(const ReceivedPacket& packet, TimePoint now) {
  const Sequence sequence = answered_ + psn_distance(answered_, packet.psn);
  // A NAK names the packet that its sender expects, which may be the next new one.
  const bool names_next = packet.syndrome == syndrome::out_of_sequence && sequence == sent_;
  const bool is_acknowledge = packet.kind == PacketKind::acknowledge;
  if (!active() || (sequence >= sent_ && !names_next) ||
      (!is_acknowledge && !syndrome::is_ack(packet.syndrome))) {
    ++qp_.traffic().dropped;
  } else if (is_acknowledge) {
    hear_acknowledge(sequence, packet.syndrome, now);
  } else if (acknowledge_before(sequence, now)) {
    hear_fetched(packet, now);
  } else {
    ++qp_.traffic().dropped;
  }
}

void RcRequester::hear_acknowledge(Sequence sequence, std::uint8_t value, TimePoint now) {
  if (syndrome::is_ack(value)) {
    acknowledge_before(sequence + 1, now);
  } else if (value == syndrome::out_of_sequence) {
    qp_.count(Counter::sequence_naks);
    if (acknowledge_before(sequence, now) && answered_ < sent_) recover_from_gap();
  } else if (syndrome::is_not_ready(value)) {
    if (acknowledge_before(sequence, now)) wait_for_receive(value & syndrome::detail_mask, now);
  } else if (const Fault fault = syndrome::fault_of(value); fault != Fault::none) {
    // A read fails as a whole, whichever of its parts was refused.
    acknowledge_before(sequence, now);
    if (active() && sequence < oldest_ + packets_of(qp_.sends().front())) qp_.fail_send(fault);
  } else {
    ++qp_.traffic().dropped;
  }
}

/// The packet answers the oldest unanswered one.
void RcRequester::hear_fetched(const ReceivedPacket& packet, TimePoint now) {
  const SendRequest& send = qp_.sends().front();
  const Mtu mtu = qp_.attributes().path_mtu;
  const auto offset = static_cast<std::uint32_t>(answered_ - oldest_) * bytes_of(mtu);
  const bool is_read = packet.kind == PacketKind::read_response;
  const bool fits =
      is_read ? send.operation.opcode == Opcode::read &&
                    packet.payload.size() == payload_at(offset, send.operation.length, mtu)
              : is_atomic(send.operation.opcode);
  if (!fits) return qp_.fail_send(Fault::bad_response);
  if (!send.buffer.valid()) return qp_.fail_send(Fault::memory_gone);
  send.buffer.write(offset,
                    is_read ? packet.payload : std::as_bytes(std::span(&packet.original, 1)));
  advance_to(answered_ + 1, now);
}

/// Any response vouches for all sends and writes before it. Returns false if it cannot be reached:
/// the data of a read or atomic before it was lost, or no request is left.
bool RcRequester::acknowledge_before(Sequence end, TimePoint now) {
  while (answered_ < end && active()) {
    const SendRequest& oldest = qp_.sends().front();
    if (fetches(oldest.operation.opcode)) {
      if (!went_back_) qp_.count(Counter::implied_naks);
      recover_from_gap();
      return false;
    }
    advance_to(std::min(end, oldest_ + packets_of(oldest)), now);
  }
  return active();
}

/// `end` lies within the oldest request, or at its end.
void RcRequester::advance_to(Sequence end, TimePoint now) {
  window_.acknowledged(end - answered_);
  answered_ = end;
  next_ = std::max(next_, end);
  while (!fetch_ends_.empty() && fetch_ends_.front() <= end) fetch_ends_.pop_front();

  timer_.progress();
  if (timed_ && timed_->sequence < end) {
    timer_.measured(now - timed_->sent_at);
    timed_.reset();
  }
  resume_at_.reset();
  retries_.progress();
  went_back_ = false;
  stall_ = Stall::none;

  if (end < oldest_ + packets_of(qp_.sends().front())) return;
  oldest_ = end;
  if (current_ > 0) {
    --current_;
  } else {
    current_start_ = end;
  }
  qp_.complete_sends(1);
}

void RcRequester::wait_for_receive(std::uint8_t timer, TimePoint now) {
  if (resume_at_) return;
  const auto delay = retries_.pause_after_rnr(timer);
  if (!delay) return qp_.fail_send(Fault::peer_has_no_receive);
  qp_.count(Counter::rnr_naks);
  stall_ = Stall::peer_has_no_receive;
  timer_.stop();
  resume_at_ = now + *delay;
  go_back();
}

/// Each packet that was under way behind a gap reports it again, so only the first report counts.
void RcRequester::recover_from_gap() {
  if (went_back_) return;
  ++qp_.traffic().retries;
  window_.halve();
  go_back();
}

void RcRequester::go_back() {
  next_ = answered_;
  current_ = 0;
  current_start_ = oldest_;
  fetch_ends_.clear();
  timed_.reset();
  went_back_ = true;
}

void RcRequester::wake(TimePoint now) {
  if (!active()) return;
  if (resume_at_ && now >= *resume_at_) {
    resume_at_.reset();
    ++qp_.traffic().rnr_retries;
  }
  const RetryTimer::Due due = timer_.expire(now);
  if (due == RetryTimer::Due::nothing) return;
  qp_.count(Counter::ack_timeouts);
  if (due == RetryTimer::Due::timeout && !retries_.may_retry_after_timeout()) {
    return qp_.fail_send(Fault::peer_silent);
  }
  if (due == RetryTimer::Due::timeout || qp_.attributes().timeout == 0) stall_ = Stall::peer_silent;
  ++qp_.traffic().retries;
  window_.collapse();
  go_back();
}

}  // namespace verbena::roce
