// A QP's messages.
#pragma once

#include <optional>
#include <utility>

#include "messages/common.hpp"
#include "messages/types/packet.hpp"
#include "messages/types/work.hpp"

namespace verbena {
class QpPort;
class Transport;
}  // namespace verbena

namespace verbena::msg {

/// Go to the error state, for a cause outside the QP.
struct FailQp {
  Fault fault = Fault::internal;
};

/// Let this put something between you and your transport.
struct WrapTransport {
  std::function<void(QpPort&, std::unique_ptr<Transport>&)> wrap;
};

/// To an XRC receive QP: hold the fence until its CQ has your last completion for this SRQ.
struct XrcSrqEnds {
  SrqShortcut srq;
  CqShortcut cq;
  Fence fence;
};

/// From its SRQ. Empty if the SRQ is.
struct ReceiveGrant {
  std::uint32_t ticket = 0;
  std::optional<ReceiveRequest> receive;
};

// ---- From a QP of the same process ----

/// What a responder expected in the place of what came. Only the sanitizer asks.
struct Mismatch {
  enum class Kind : std::uint8_t { none, qp_number, psn };
  Kind kind = Kind::none;
  std::uint32_t expected = 0;
};

struct LocalReply {
  std::uint32_t ticket = 0;
  std::uint32_t done = 0;  // how many of the requests were carried out
  /// Why the next one was not. `peer_silent` and `peer_has_no_receive` ask for a retry.
  Fault fault = Fault::peer_silent;
  std::uint8_t rnr_timer = 0;
  bool is_paused = false;  // the responder is silent for that reason only
  Mismatch mismatch;
};

/// Sends its reply when it is dropped. So a requester always hears, and hears how far its
/// requests got, whatever became of the responder.
class LocalAnswer {
 public:
  LocalAnswer(QpShortcut to, std::uint32_t ticket) : reply{ticket}, to_(std::move(to)) {}
  LocalAnswer(LocalAnswer&&) noexcept = default;
  ~LocalAnswer() {
    if (to_) to_.post(reply);
  }

  const QpShortcut& requester() const { return to_; }

  LocalReply reply;

 private:
  QpShortcut to_;
};

struct LocalRequest {
  explicit LocalRequest(const SendRequest& send) : operation(send.operation), buffer(send.buffer) {}

  Operation operation;
  Buffer buffer;  // the requester's, which the responder copies from or to
};

/// A batch for one destination. A QP has one under way at a time, which bounds its peer's mailbox.
/// From another worker it goes to the destination's device, which finds the QP.
struct LocalRequests {
  LocalAnswer answer;
  DatagramTarget target;  // for a connection too, which has no Q_Key
  QpNumber source{};
  QpType type{};  // of the source
  bool connected = false;
  Mtu mtu{};
  std::uint32_t psn = 0;
  std::shared_ptr<const Lease> lease;  // revoked when the requester stops
  Batch<LocalRequest> requests;
};

/// The responder that had no receive may answer otherwise now.
struct RetryNow {};

// ---- From its device's backend ----

/// The backend reads no more from the wire while `storage` is held, which bounds the mailboxes
/// under a flood.
struct WirePackets {
  std::shared_ptr<const void> storage;
  std::span<const ReceivedPacket> packets;
};

enum class NicQueue : std::uint8_t { send, receive, shared_receive };

struct NicCompletion {
  NicQueue queue{};
  Status status{};
  std::uint32_t vendor_error = 0;
  std::uint64_t ticket = 0;  // under which it was posted to the NIC
  Arrival arrival;
  std::optional<ReceiveRequest> shared_receive;
};

/// What the host's NIC reports. For a QP with an SRQ it passes through that SRQ, which adds the
/// receives that were used.
struct NicCompletions {
  QpShortcut qp;
  Batch<NicCompletion> completions;
  std::optional<AsyncEvent> event;
  Fence fence;
};

}  // namespace verbena::msg
