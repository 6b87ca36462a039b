#pragma once

#include "backend/roce/protocol/packet_sink.hpp"
#include "backend/roce/protocol/retry_timer.hpp"
#include "backend/roce/protocol/send_window.hpp"
#include "backend/transport.hpp"

namespace verbena::roce {

/// Cuts a connection's requests into packets, completes them as the answers come, and goes back to
/// the oldest unanswered packet after a loss. Its owner calls `transmit` after every other call,
/// and `wake` at `deadline()`.
class RcRequester {
 public:
  RcRequester(QpPort& qp, PacketSink& sink)
      : qp_(qp),
        sink_(sink),
        retries_(qp.attributes(), qp.endless_retriers()),
        timer_(qp.attributes()) {}

  void start_at(std::uint32_t psn);
  void transmit(TimePoint now);
  /// Takes a response of any kind.
  void on_reply(const ReceivedPacket& packet, TimePoint now);
  void wake(TimePoint now);
  /// Answers are not heard for a while, which is no fault of the peer's.
  void suspend(TimePoint now) {
    timer_.suspend(now);
    timed_.reset();
  }
  /// After a load it sends again all that has no answer.
  void persist(Archive& archive);

  std::optional<TimePoint> deadline() const { return resume_at_ ? resume_at_ : timer_.deadline(); }
  std::uint32_t psn() const { return sent_ & mask_24_bits; }
  Stall stall() const { return stall_; }
  std::uint32_t window() const { return window_.size(); }

 private:
  /// A PSN that does not wrap.
  using Sequence = std::uint64_t;

  struct TimedPacket {
    Sequence sequence;
    TimePoint sent_at;
  };

  bool active() const { return qp_.is_live() && !qp_.sends().empty(); }
  std::uint32_t packets_of(const SendRequest& send) const;
  bool transmit_next(const SendRequest& send, TimePoint now);
  void hear_acknowledge(Sequence sequence, std::uint8_t syndrome, TimePoint now);
  void hear_fetched(const ReceivedPacket& packet, TimePoint now);
  bool acknowledge_before(Sequence end, TimePoint now);
  void advance_to(Sequence end, TimePoint now);
  void wait_for_receive(std::uint8_t timer, TimePoint now);
  void recover_from_gap();
  void go_back();

  QpPort& qp_;
  PacketSink& sink_;

  // oldest_ <= answered_ <= next_ <= sent_
  Sequence oldest_ = 0;         // where the oldest request begins
  Sequence answered_ = 0;       // the first packet with no answer
  Sequence next_ = 0;           // the packet to send next
  Sequence sent_ = 0;           // the first packet that was never sent
  std::size_t current_ = 0;     // in `sends()`, the request that holds `next_`
  Sequence current_start_ = 0;  // and where it begins
  Fifo<Sequence> fetch_ends_;   // of the reads and atomics between `answered_` and `next_`

  SendWindow window_;
  RetryPolicy retries_;
  RetryTimer timer_;
  std::optional<TimedPacket> timed_;
  std::optional<TimePoint> resume_at_;  // after "receiver not ready"

  // Since the last progress.
  bool went_back_ = false;
  Stall stall_ = Stall::none;
};

}  // namespace verbena::roce
