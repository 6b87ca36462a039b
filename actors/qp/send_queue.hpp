#pragma once

#include <memory>

#include "actors/qp/completion_outbox.hpp"
#include "backend/nic_objects.hpp"
#include "base/fifo.hpp"
#include "device/model/queues.hpp"

namespace verbena {

struct HeldSend {
  SendRequest request;
  SendVerdict verdict;
  std::optional<KeyRefusal> bad_sge;
};

/// A QP's sends, from its ring to their completions, in order. A request that must wait for those
/// before it (a fenced one, a local operation, a bad one) is held, and nothing passes it.
class SendQueue {
 public:
  /// The most that are started at once. The rest wait in the guest's ring, at no cost to the host.
  static constexpr std::uint32_t window = max_started_sends;

  SendQueue(std::unique_ptr<SendSource> ring, const QpSpec& spec, CompletionOutbox& outbox,
            Traffic& traffic)
      : ring_(std::move(ring)), spec_(spec), outbox_(outbox), traffic_(traffic) {}

  WorkSource& ring() const { return *ring_; }
  /// Those that the transport may send.
  const Fifo<SendRequest>& started() const { return started_; }

  /// Starts what may start now, and says whether that was any.
  bool start(const SendChecks& checks);
  /// `start` or `take_turn` has more to do.
  bool can_advance() const {
    if (held_) return started_.empty() || may_start(*held_);
    return ring_->ready() > 0 && started_.size() < window;
  }
  /// The held request, if it is for the QP itself to deal with and its turn has come. The QP must
  /// then end it, or pass it on for the transport to end.
  std::unique_ptr<HeldSend> take_turn();
  void end_own(const SendRequest& send, Fault fault);
  void pass_on(SendRequest send) { started_.push_back(std::move(send)); }

  /// The oldest `count` that were started have succeeded.
  void complete(std::size_t count);
  void fail_oldest(Fault fault);
  /// Flushes the oldest, started or not. False if there is none.
  bool flush_oldest(const SendChecks& checks);
  void reset();

  /// A held request is not saved. It goes back to the ring, unless it only waits for its flush.
  void put_back_held(const QpAttributes& attributes);
  void persist(Archive& archive, const SendChecks& checks);

 private:
  void persist(Archive& archive, SendRequest& send, const SendChecks& checks) const;
  bool may_start(const HeldSend& send) const;
  void start_held();
  [[gnu::noinline]] void judge_newest(SendVerdict&& verdict, const SendChecks& checks);
  bool is_short_fetch(const SendRequest& send) const;
  [[gnu::noinline]] void divert_short_fetches(std::size_t first);
  [[gnu::noinline]] void take_short_fetch(const SendRequest& send);
  void report(const SendRequest& send, Fault fault);
  void count_sent(const Operation& operation);

  std::unique_ptr<SendSource> ring_;
  const QpSpec& spec_;
  CompletionOutbox& outbox_;
  Traffic& traffic_;
  Fifo<SendRequest> started_;
  std::unique_ptr<HeldSend> held_;
};

}  // namespace verbena
