#pragma once

#include <memory>
#include <optional>

#include "backend/backend.hpp"

namespace verbena {

/// Sends a QP's requests to a peer in this process, a batch at a time, and retries as a NIC would.
class LocalRequester {
 public:
  /// What becomes of a datagram for an address outside this process.
  enum class Unrouted : std::uint8_t { dropped, left_to_caller };

  LocalRequester(QpPort& qp, const DeviceView& view, Unrouted unrouted = Unrouted::dropped)
      : qp_(qp),
        view_(view),
        retries_(qp.attributes(), qp.endless_retriers()),
        unrouted_(unrouted) {}
  ~LocalRequester() { recall(); }

  void start_at(std::uint32_t psn) {
    psn_ = psn;
    msn_ = 0;
  }
  /// Sends the oldest requests, unless a batch is under way or a retry is due later. A batch of
  /// datagrams ends where the destination changes.
  void transmit();
  void on_reply(const LocalReply& reply);
  void wake();
  void retry_now();
  /// Takes back the buffers of the batch under way, and holds `fence` until its reply has told how
  /// far it got.
  void suspend(const Fence& fence);
  void stop();

  void persist(Archive& archive);

  bool awaits_reply() const { return in_flight_ != 0; }
  bool idle() const { return in_flight_ == 0 && !retry_at_; }
  std::uint32_t psn() const { return psn_; }
  Stall stall() const { return stall_; }

 private:
  bool connected() const { return !is_datagram(qp_.spec().type); }
  bool reliable() const { return is_reliable(qp_.spec().type); }
  [[gnu::noinline]] void send_to_group(const Route& group, const DatagramTarget& target);
  // To the captures.
  [[gnu::noinline]] void show_requests(const DatagramTarget& target, std::size_t count) const;
  [[gnu::noinline]] void show_answers(const LocalReply& reply) const;

  DatagramTarget next_target() const;
  LocalRequests next_batch(const DatagramTarget& target, std::size_t most);
  void recall();
  void complete(std::size_t count);
  void wait_for_paused_peer();
  void retry_after_silence(Stall cause);
  void retry_after_rnr(std::uint8_t timer);
  void retry_in(Duration delay);

  QpPort& qp_;
  const DeviceView& view_;
  RetryPolicy retries_;
  std::shared_ptr<const Lease> lease_;
  /// Of the group that the oldest datagram is for: it goes to one at a time, from the last.
  std::shared_ptr<const std::vector<GroupMember>> members_;
  std::unique_ptr<Fence> recalled_;  // until the reply
  std::optional<TimePoint> retry_at_;
  TimePoint earliest_retry_;  // when a NIC would retry
  std::uint32_t psn_ = 0;
  std::uint32_t msn_ = 0;  // messages that the peer has carried out
  std::uint32_t ticket_ = 0;
  std::uint32_t in_flight_ = 0;
  std::uint32_t members_left_ = 0;
  Unrouted unrouted_;
  Stall stall_ = Stall::none;
  bool peer_is_paused_ = false;  // and so the next try is free
};

/// How far a request moves the packet sequence number, had it gone over a wire.
constexpr std::uint32_t psn_after(std::uint32_t psn, const Operation& operation, Mtu mtu) {
  return (psn + packets_for(operation.length, mtu)) & mask_24_bits;
}

}  // namespace verbena
