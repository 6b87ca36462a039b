#pragma once

#include "backend/local/local_requester.hpp"
#include "backend/local/local_responder.hpp"
#include "backend/roce/outbox.hpp"
#include "backend/roce/protocol/rc_requester.hpp"
#include "backend/roce/protocol/rc_responder.hpp"
#include "backend/roce/protocol/uc_connection.hpp"

namespace verbena::roce {

/// One QP's way to its peers: one copy for those in this process, and the wire for the rest. It
/// gives the protocol's state machines their packets, their time and their turns.
///
/// Both ends of a connection must go the same way, though an address can come to this process or
/// leave it between their moves to RTR. So each end follows the routes until it first hears the
/// other on the wire, and then stays there. The one copy gives way to the wire at any time, as when
/// a guest is restored on another host.
class RoceTransport final : public Transport, private PacketSink {
 public:
  RoceTransport(QpPort& qp, const DeviceView& view, FrameSender& outbox);

  void modified(QpFields changed, Callback<> reply) override;
  void sends_posted() override;
  void receives_posted() override;
  void stop(Stop what, const Fence& fence) override;
  void suspend(const Fence& fence) override;
  void persist(Archive& archive) override;
  TransportStatus status() const override;

  void on(LocalRequests&& requests) override;
  void on(const LocalReply& reply) override;
  void on(RetryNow /*retry*/) override { local_requester_.retry_now(); }
  void on(WirePackets&& batch) override;
  void on(Wake wake) override;
  void on(Resume resume) override;
  using Transport::on;

 private:
  /// The state of a connection whose peer is not in this process.
  struct Connection {
    Connection(QpPort& qp, PacketSink& sink) : requester(qp, sink), responder(qp, sink) {}
    RcRequester requester;
    RcResponder responder;
  };

  bool has_room() override;
  void send(const Path& path, const Packet& packet, const Payload& payload) override;

  bool reliable() const { return is_reliable(qp_.spec().type); }
  bool is_from_peer(const Path& path) const;
  /// Returns whether it changed the way.
  bool choose_way();
  void follow_routes();
  bool holds(const Gid& gid);
  void take_packets();
  Intake take(const ReceivedPacket& packet, TimePoint now);
  void transmit();
  void transmit_unreliably();
  void begin_turn();

  QpPort& qp_;
  const DeviceView& view_;
  FrameSender& outbox_;
  LocalRequester local_requester_;
  LocalResponder local_responder_;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<UcConnection> uc_;
  Fifo<WirePackets> arrived_;  // more than a moment only while the SRQ is being asked
  std::optional<Gid> held_;    // found in the guest's table during this turn
  std::uint32_t budget_ = 0;   // packets left in this turn
  std::uint32_t datagram_psn_ = 0;
  bool follows_routes_ = false;  // from RTR until the peer is first heard on the wire
  bool resume_asked_ = false;
};

}  // namespace verbena::roce
