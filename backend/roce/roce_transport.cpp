#include "backend/roce/roce_transport.hpp"

#include "backend/roce/protocol/datagrams.hpp"

namespace verbena::roce {
namespace {

// Then the device's other QPs, and its socket, get their turn.
constexpr std::uint32_t packets_per_turn = 128;

/// Of the two ends of an XRC connection, one only sends requests and the other only answers.
bool is_served(const Packet& packet, QpType type) {
  const QpType of_xrc = packet.kind == PacketKind::request ? QpType::xrc_receive : QpType::xrc_send;
  return !packet.unreliable && type == (packet.xrc ? of_xrc : QpType::rc);
}

}  // namespace

RoceTransport::RoceTransport(QpPort& qp, const DeviceView& view, FrameSender& outbox)
    : qp_(qp),
      view_(view),
      outbox_(outbox),
      local_requester_(qp, view, LocalRequester::Unrouted::left_to_caller),
      local_responder_(qp),
      uc_(qp.spec().type == QpType::uc ? std::make_unique<UcConnection>(qp) : nullptr) {}

void RoceTransport::modified(QpFields changed, Callback<> reply) {
  const QpAttributes& attributes = qp_.attributes();
  if (changed.has(QpField::receive_psn)) {
    local_responder_.start_at(attributes.receive_psn);
    // The peer's address and this PSN both come with the move to RTR.
    follows_routes_ = reliable();
    choose_way();
  }
  if (changed.has(QpField::send_psn)) {
    local_requester_.start_at(attributes.send_psn);
    datagram_psn_ = attributes.send_psn;
    if (connection_) connection_->requester.start_at(attributes.send_psn);
  }
  reply({});
}

bool RoceTransport::choose_way() {
  if (!follows_routes_ || !qp_.is_live()) return false;
  const QpAttributes& attributes = qp_.attributes();
  const bool takes_wire = view_.route_to(attributes.path.destination) == nullptr;
  if (takes_wire == (connection_ != nullptr)) return false;
  if (!takes_wire) {
    connection_.reset();
    return true;
  }
  // The answer to a batch that is under way may still tell that it was carried out.
  if (local_requester_.awaits_reply()) return false;
  local_requester_.stop();
  local_responder_.stop();
  connection_ = std::make_unique<Connection>(qp_, static_cast<PacketSink&>(*this));
  connection_->responder.start_at(local_responder_.psn());
  connection_->requester.start_at(local_requester_.psn());
  return true;
}

void RoceTransport::follow_routes() {
  if (choose_way()) sends_posted();
}

bool RoceTransport::is_from_peer(const Path& path) const {
  const Path& own = qp_.attributes().path;
  return path.source == own.destination && path.destination == own.source;
}

void RoceTransport::sends_posted() {
  choose_way();
  begin_turn();
  transmit();
}

void RoceTransport::receives_posted() {
  local_responder_.receives_posted();
  if (!arrived_.empty()) take_packets();
}

void RoceTransport::stop(Stop what, const Fence& /*fence*/) {
  local_requester_.stop();
  if (uc_) uc_->stop_sending();
  if (what != Stop::all) return;
  if (uc_) uc_->stop_receiving();
  local_responder_.stop();
  arrived_.clear();
  follows_routes_ = false;
  if (!connection_) return;
  // Where it ended can still be asked.
  local_requester_.start_at(connection_->requester.psn());
  local_responder_.start_at(connection_->responder.psn());
  connection_.reset();
}

void RoceTransport::suspend(const Fence& fence) {
  local_requester_.suspend(fence);
  local_responder_.suspend();
  if (connection_) connection_->requester.suspend(qp_.self().now());
  arrived_.clear();
}

void RoceTransport::persist(Archive& archive) {
  archive(local_requester_, local_responder_, datagram_psn_, follows_routes_);
  if (uc_) archive(*uc_);
  const QpState state = qp_.attributes().state;
  const bool has_wire = archive.flag(connection_ != nullptr);
  archive.require(!(has_wire || follows_routes_) ||
                      (reliable() && state >= QpState::rtr && state <= QpState::sqd),
                  "it has a connection that it cannot have");
  if (!has_wire) return;
  if (!connection_)
    connection_ = std::make_unique<Connection>(qp_, static_cast<PacketSink&>(*this));
  archive(connection_->requester, connection_->responder);
}

TransportStatus RoceTransport::status() const {
  if (!connection_) {
    const std::uint32_t own = reliable() ? 0 : datagram_psn_ - qp_.attributes().send_psn;
    return {(local_requester_.psn() + own) & mask_24_bits, local_responder_.psn(),
            local_requester_.stall()};
  }
  Stall stall = connection_->requester.stall();
  if (stall == Stall::peer_silent && !qp_.holds(qp_.attributes().path.source)) {
    stall = Stall::source_gid_gone;
  }
  return {connection_->requester.psn(), connection_->responder.psn(), stall};
}

void RoceTransport::on(LocalRequests&& requests) {
  follow_routes();
  if (connection_) return;  // two responders could each carry out the same request

  local_responder_.accept(std::move(requests));
}

void RoceTransport::on(const LocalReply& reply) {
  local_requester_.on_reply(reply);
  if (!reliable()) sends_posted();
}

void RoceTransport::on(WirePackets&& batch) {
  follow_routes();
  arrived_.push_back(std::move(batch));
  if (arrived_.size() == 1) take_packets();
}

void RoceTransport::on(Wake /*wake*/) {
  follow_routes();
  if (!connection_) return local_requester_.wake();
  connection_->requester.wake(qp_.self().now());
  sends_posted();
}

void RoceTransport::on(Resume /*resume*/) {
  resume_asked_ = false;
  local_responder_.resume();
  if (connection_ || !reliable()) sends_posted();
}

void RoceTransport::take_packets() {
  begin_turn();
  const TimePoint now = qp_.self().now();
  while (!arrived_.empty()) {
    std::span<const ReceivedPacket>& rest = arrived_.front().packets;
    if (rest.empty()) {
      arrived_.pop_front();
    } else if (take(rest.front(), now) == Intake::done) {
      rest = rest.subspan(1);
    } else {
      break;
    }
  }
  // While the SRQ is being asked, the acknowledgement waits for the rest of the batch.
  if (connection_ && arrived_.empty()) transmit();
  outbox_.flush();
}

Intake RoceTransport::take(const ReceivedPacket& packet, TimePoint now) {
  const bool is_datagram = packet.kind == PacketKind::datagram;
  if (qp_.is_live() && holds(packet.path.destination) && qp_.reaches(packet.path.source)) {
    if (is_datagram) return accept_datagram(qp_, packet);
    if (uc_ && packet.unreliable && is_from_peer(packet.path)) return uc_->accept(packet);
    if (connection_ && is_served(packet, qp_.spec().type) && is_from_peer(packet.path)) {
      follows_routes_ = false;
      if (packet.kind == PacketKind::request) return connection_->responder.accept(packet);
      connection_->requester.on_reply(packet, now);
      return Intake::done;
    }
  }
  ++qp_.traffic().dropped;
  return Intake::done;
}

void RoceTransport::transmit() {
  if (connection_) {
    // Each has a budget of its own, so that neither starves the other.
    connection_->responder.transmit();
    budget_ = packets_per_turn;
    connection_->requester.transmit(qp_.self().now());
    if (const auto deadline = connection_->requester.deadline()) qp_.self().wake_at(*deadline);
  } else if (reliable()) {
    local_requester_.transmit();
  } else {
    transmit_unreliably();
  }
  outbox_.flush();
}

void RoceTransport::transmit_unreliably() {
  while (local_requester_.idle() && qp_.may_send() && !qp_.sends().empty()) {
    const Path& path = uc_ ? qp_.attributes().path : qp_.sends().front().target.path;
    if (view_.route_to(path.destination) != nullptr) {
      if (uc_) uc_->stop_sending();  // the peer has come here in the middle of a message
      return local_requester_.transmit();
    }
    if (!has_room()) return;
    const std::uint32_t psn = datagram_psn_++ & mask_24_bits;
    uc_ ? uc_->send_packet(*this, psn) : send_datagram(qp_, *this, psn);
  }
}

void RoceTransport::begin_turn() {
  budget_ = packets_per_turn;
  held_.reset();
}

bool RoceTransport::holds(const Gid& gid) {
  if (held_ != gid && !qp_.holds(gid)) return false;
  held_ = gid;
  return true;
}

bool RoceTransport::has_room() {
  if (budget_ > 0 && !outbox_.congested()) return true;
  if (std::exchange(resume_asked_, true)) return false;
  if (outbox_.congested()) {
    outbox_.wait_for_room(qp_.self());
  } else {
    qp_.self().resume_later();
  }
  return false;
}

void RoceTransport::send(const Path& path, const Packet& packet, const Payload& payload) {
  if (budget_ > 0) --budget_;
  // A broadcast would reach every guest's IP stack.
  const bool is_unicast = path.destination.is_unicast() && (path.destination_mac[0] & 1) == 0;
  if (!holds(path.source) || !is_unicast || !qp_.reaches(path.destination)) {
    ++qp_.traffic().dropped;
    return;
  }
  outbox_.add(path, qp_.spec().number, packet, payload);
}

}  // namespace verbena::roce
