#pragma once

#include "backend/transport.hpp"

namespace verbena::sanitizer {

/// What a reliable QP learns of how its peer is set up. A responder drops a request that it does
/// not expect without a word, so the cause must be picked up on the way.
class PeerWatch {
 public:
  /// As a responder: tells a requester of this process why its batch will be dropped.
  static void answer(const QpPort& qp, std::uint32_t expected_psn, LocalRequests& batch);

  // As a requester.
  void note(const LocalReply& reply);
  /// `sends` shows what the transport has been given.
  void note(const QpPort& qp, const Fifo<SendRequest>& sends, const WirePackets& batch);
  void note_success() { has_worked_ = true; }

  /// The peer has answered as it should at least once, so its silence now has other causes.
  bool has_worked() const { return has_worked_; }
  bool is_in_process() const { return is_in_process_; }
  const Mismatch& mismatch() const { return mismatch_; }

 private:
  bool has_worked_ = false;
  bool is_in_process_ = false;
  Mismatch mismatch_;
};

}  // namespace verbena::sanitizer
