#pragma once

#include "actors/qp/completion_outbox.hpp"
#include "backend/transport.hpp"
#include "device/model/queues.hpp"

namespace verbena {

/// A QP's receives, from its own ring or lent by its SRQ, to their completions. They stay in the
/// guest's ring until a message needs one, so posted receives cost the host nothing.
class ReceiveQueue {
 public:
  /// It has either a ring or an SRQ. An XRC receive QP starts with neither.
  ReceiveQueue(std::unique_ptr<ReceiveSource> ring, SrqShortcut srq, const QpSpec& spec,
               CompletionOutbox& outbox, Traffic& traffic)
      : ring_(std::move(ring)),
        srq_(std::move(srq)),
        spec_(spec),
        outbox_(outbox),
        traffic_(traffic) {}

  WorkSource* ring() const { return ring_.get(); }
  const Fifo<ReceiveRequest>& fetched() const { return fetched_; }
  std::uint32_t pending() const { return (ring_ ? ring_->ready() : 0) + fetched_.size(); }

  Checked<ReceiveSupply> fetch(ActorContext& self, const MemoryKeyTable& keys);
  /// False if the grant is for a request that was withdrawn.
  bool accept(ReceiveGrant&& grant);
  void adopt(ReceiveRequest receive) { count_fetched(fetched_.push_back(std::move(receive))); }
  /// The SRQ's "empty" holds only for the handler that heard it.
  void forget_refusal() {
    if (asking_ == Asking::refused) asking_ = Asking::no;
  }

  const SrqShortcut& srq() const { return srq_; }
  /// Gives back what the present SRQ has lent.
  void change_srq(SrqShortcut srq, const Fence& fence = {});

  const Buffer& short_message_buffer();

  // For the oldest that was fetched.
  void complete(const Arrival& arrival);
  void fail_oldest(Fault fault);

  /// Asks the SRQ for no more. A receive in hand is kept, to be flushed.
  void withdraw(const Fence& fence);
  /// Forgets everything. A receive in hand goes back to the SRQ.
  void reset(const Fence& fence);

  void persist(Archive& archive);

 private:
  enum class Asking : std::uint8_t { no, waiting, refused };

  [[gnu::noinline]] ReceiveSupply ask_srq(ActorContext& self);
  void count_fetched(const ReceiveRequest& receive);
  [[gnu::noinline]] void take_short_message();
  /// Drops the oldest, and returns its `wr_id`.
  std::uint64_t finish();

  std::unique_ptr<ReceiveSource> ring_;
  SrqShortcut srq_;
  const QpSpec& spec_;
  CompletionOutbox& outbox_;
  Traffic& traffic_;
  Fifo<ReceiveRequest> fetched_;
  std::unique_ptr<Buffer> short_message_;  // made on first use
  std::uint32_t ticket_ = 0;
  std::uint32_t last_used_ = 0;
  Asking asking_ = Asking::no;
};

}  // namespace verbena
