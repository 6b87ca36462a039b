#pragma once

#include <cstdint>

#include "backend/transport.hpp"

namespace verbena {

/// Carries out requests from peers in this process, with one copy between the two guests' buffers.
/// It copies a slice at a time, so that other QPs' small messages pass a big one.
class LocalResponder {
 public:
  explicit LocalResponder(QpPort& qp) : qp_(qp) {}

  void start_at(std::uint32_t psn) { psn_ = psn; }
  void accept(LocalRequests&& batch);
  void receives_posted();
  void resume();
  /// Gives back the batches that wait. A request that is half done is done again.
  void suspend();
  void stop();
  void persist(Archive& archive);

  std::uint32_t psn() const { return psn_; }

 private:
  /// A request's outcome: done, to be continued, or a fault for its requester.
  enum class Progress : std::uint8_t { done, paused };
  using Step = Checked<Progress>;

  bool admits(const LocalRequests& batch) const;
  [[gnu::noinline]] void count_if_out_of_order(const LocalRequests& batch) const;
  [[gnu::noinline]] void tell_if_paused(LocalRequests& batch);
  void serve_waiting();
  void invite_retry();
  Progress serve_batch(LocalRequests& batch);
  [[gnu::noinline]] Step serve_datagram(const LocalRequests& batch, const LocalRequest& request);
  Step serve_connected(const LocalRequest& request, Mtu mtu);
  [[gnu::noinline]] Checked<> check_packet_sizes(const Operation& operation, Mtu requesters);
  Step serve_remote_memory(const LocalRequest& request);
  bool renew_budget();
  Progress copy_slice(const Buffer& to, const Buffer& from, std::uint32_t length);

  QpPort& qp_;
  Fifo<LocalRequests> waiting_;
  QpShortcut refused_;        // found no receive or a pause, and may be retrying only seldom
  Buffer remote_;             // of the request in hand
  std::uint32_t copied_ = 0;  // of the request in hand
  std::uint32_t budget_ = 0;  // bytes left in this slice
  std::uint32_t psn_ = 0;
  bool has_yielded_ = false;
};

}  // namespace verbena
