// The protocol's state machines in saved state.

#include "backend/roce/protocol/rc_requester.hpp"
#include "backend/roce/protocol/rc_responder.hpp"
#include "backend/roce/protocol/sequence.hpp"
#include "backend/roce/protocol/uc_connection.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena::roce {

void RetryTimer::persist(Archive& archive) {
  if (!archive.flag(time_left_.has_value())) return;
  TimePoint due(time_left_.value_or(Duration{}));
  archive.deadline(due, TimePoint{});
  time_left_ = due.time_since_epoch();
}

void RcRequester::persist(Archive& archive) {
  std::uint32_t oldest = oldest_ & mask_24_bits;
  Sequence answered = answered_ - oldest_;
  Sequence unanswered = sent_ - answered_;
  persist_psn(archive, oldest);
  archive.at_most(answered, qp_.sends().empty() ? 0 : packets_of(qp_.sends().front()) - 1,
                  "the count of answered packets");
  archive.at_most(unanswered, mask_24_bits / 2, "the count of packets under way");
  archive(retries_, stall_, timer_);
  if (archive.flag(resume_at_.has_value())) {
    archive.deadline(resume_at_ ? *resume_at_ : resume_at_.emplace(), qp_.self().now());
    archive.require(!qp_.sends().empty(), "it waits to retry nothing");
  }
  if (!archive.loading()) return;

  start_at(oldest);
  next_ = answered_ = oldest_ + answered;
  sent_ = answered_ + unanswered;
}

void RcResponder::persist(Archive& archive) {
  constexpr std::size_t most_fetches = 256;
  persist_psn(archive, expected_);
  archive(msn_, message_, ack_due_, nak_due_, gap_reported_);
  archive.list(fetches_, most_fetches, "the count of reads", [&](Fetch& fetch) {
    const Operation& operation = fetch.operation;
    archive(fetch.operation, fetch.original, fetch.msn, fetch.pending, fetch.repeated);
    persist_psn(archive, fetch.psn);
    archive.buffer(fetch.memory, Use::read);
    archive.at_most(fetch.end, operation.length, "the end of a read");
    archive.at_most(fetch.next, fetch.end, "the progress of a read");
    archive.at_most(fetch.begin, fetch.next, "the start of a read");
    archive.require(is_atomic(operation.opcode) ? operation.length == sizeof fetch.original
                                                : operation.opcode == Opcode::read &&
                                                      operation.length <= max_message_size &&
                                                      fetch.memory.size() == operation.length,
                    "a read does not fit its memory");
  });
}

void IncomingMessage::persist(Archive& archive) {
  if (!archive.flag(message_.has_value())) return;
  Message& message = message_ ? *message_ : message_.emplace(Message{{}, {}, 0});
  archive(message.operation);
  archive.at_most(message.received, max_message_size, "the progress of a message");
  archive.buffer(message.memory, Use::write);
  const Operation& operation = message.operation;
  archive.require(is_send(operation.opcode) ||
                      (is_write(operation.opcode) && message.memory.size() == operation.length),
                  "a write does not fit its memory");
}

void UcConnection::persist(Archive& archive) {
  archive.at_most(sent_, qp_.sends().empty() ? 0 : qp_.sends().front().operation.length,
                  "the progress of a send");
  persist_psn(archive, expected_);
  archive(message_);
}

}  // namespace verbena::roce
