// The packets that a NIC would have sent for what passes between QPs of one process. The requester
// tells of both directions, so each packet is recorded once.

#include "backend/capture/tap.hpp"
#include "backend/roce/protocol/sequence.hpp"
#include "backend/roce/wire/offload.hpp"

namespace verbena::capture {
namespace {

/// The one in the guest's default GID, or else one made up from its address.
MacAddress source_mac_of(const LocalSender& sender) {
  for (const std::optional<Gid>& gid : *sender.view.gids) {
    if (const auto mac = gid ? roce::mac_within(*gid) : std::nullopt) return *mac;
  }
  const auto& address = sender.target.path.source.bytes;
  return {2, 0, address[12], address[13], address[14], address[15]};
}

roce::Flow flow_of_requests(const LocalSender& sender) {
  const Path& path = sender.target.path;
  return {path, source_mac_of(sender),
          roce::source_port(path, sender.qp.spec().number, sender.target.qp)};
}

roce::Flow flow_of_answers(const LocalSender& sender) {
  Path path = sender.target.path;
  std::swap(path.source, path.destination);
  const MacAddress peer = std::exchange(path.destination_mac, source_mac_of(sender));
  return {path, peer, roce::source_port(path, sender.target.qp, sender.qp.spec().number)};
}

Mtu mtu_of(const QpPort& qp) {
  return is_datagram(qp.spec().type) ? Mtu::bytes_4096 : qp.attributes().path_mtu;
}

std::optional<std::uint8_t> refusal_in(const LocalReply& reply) {
  switch (reply.fault) {
    case Fault::peer_has_no_receive: return roce::syndrome::not_ready | reply.rnr_timer;
    case Fault::peer_refused_request:
    case Fault::peer_refused_access:
    case Fault::peer_failed: return roce::syndrome::for_fault(reply.fault);
    default: return std::nullopt;
  }
}

}  // namespace

bool Tap::choose(const LocalSender& sender) {
  // More could not be kept anyway, and a message of gigabytes would hold up the worker.
  budget_ = Capture::buffer_size;
  std::vector<End> ends{{sender.view.id, sender.qp.spec().number}};
  const Route* route = sender.view.route_to(sender.target.path.destination);
  if (route != nullptr && !route->members) ends.push_back({id_of(route->device), sender.target.qp});
  if (route != nullptr && route->members) {
    for (const GroupMember& member : *route->members) {
      ends.push_back({id_of(member.device), member.qp});
    }
  }
  return choose(ends);
}

void Tap::requests(const LocalSender& sender, std::size_t count) {
  if (!choose(sender)) return;
  const roce::Flow flow = flow_of_requests(sender);
  const QpType type = sender.qp.spec().type;
  const Mtu mtu = mtu_of(sender.qp);
  Packet packet{.kind = is_datagram(type) ? PacketKind::datagram : PacketKind::request,
                .wants_ack = is_reliable(type),
                .unreliable = type == QpType::uc,
                .xrc = type == QpType::xrc_send,
                .destination = sender.target.qp,
                .psn = sender.psn,
                .source = sender.qp.spec().number,
                .qkey = sender.target.qkey};
  for (std::size_t index = 0; index < count; ++index) {
    const SendRequest& send = sender.qp.sends()[index];
    if (!send.buffer.valid()) return;  // a NIC would fail it here
    packet.operation = send.operation;
    make_packets(flow, packet, &send.buffer,
                 fetches(send.operation.opcode) ? 0 : send.operation.length, mtu);
    packet.psn += packets_for(send.operation.length, mtu);
  }
}

void Tap::answers(const LocalSender& sender, const LocalReply& reply) {
  if (!is_reliable(sender.qp.spec().type) || !choose(sender)) return;
  const roce::Flow flow = flow_of_answers(sender);
  const Mtu mtu = mtu_of(sender.qp);
  Packet next{.kind = PacketKind::acknowledge,
              .xrc = sender.qp.spec().type == QpType::xrc_send,
              .syndrome = roce::syndrome::ack,
              .destination = sender.qp.spec().number,
              .psn = sender.psn,
              .msn = sender.msn};
  for (std::size_t index = 0; index < reply.done; ++index) {
    const SendRequest& send = sender.qp.sends()[index];
    const Operation& operation = send.operation;
    const std::uint32_t packets = packets_for(operation.length, mtu);
    ++next.msn;
    Packet answer = next;
    next.psn += packets;
    if (!fetches(operation.opcode)) {
      answer.psn += packets - 1;
      make_packets(flow, answer, nullptr, 0, mtu);
    } else if (!sender.qp.is_live() || !send.buffer.valid()) {
      lose(packets);  // what was fetched stands in memory that may not be touched now
    } else if (is_atomic(operation.opcode)) {
      answer.kind = PacketKind::atomic_response;
      send.buffer.read(0, std::as_writable_bytes(std::span(&answer.original, 1)));
      make_packets(flow, answer, nullptr, 0, mtu);
    } else {
      answer.kind = PacketKind::read_response;
      make_packets(flow, answer, &send.buffer, operation.length, mtu);
    }
  }
  if (const auto syndrome = refusal_in(reply)) {
    next.syndrome = *syndrome;
    make_packets(flow, next, nullptr, 0, mtu);
  }
}

void Tap::make_packets(const roce::Flow& flow, Packet packet, const Buffer* payload,
                       std::uint32_t length, Mtu mtu) {
  const bool wants_ack = packet.wants_ack;
  const std::uint32_t count = packets_for(length, mtu);
  for (std::uint32_t place = 0; place < count; ++place, ++packet.psn) {
    const std::uint32_t offset = place * bytes_of(mtu);
    const std::uint32_t size = roce::payload_at(offset, length, mtu);
    packet.first = place == 0;
    packet.last = place + 1 == count;
    packet.wants_ack = wants_ack && packet.last;
    builder_.clear();
    // A payload that is copied leaves the frame in one piece.
    if (budget_ <= size || roce::find_opcode(packet) == nullptr ||
        !builder_.add(flow, packet, {payload, offset, size, true}, false)) {
      return lose(count - place);
    }
    builder_.seal();
    const iovec frame = builder_.pieces_of(0).front();
    const roce::Bytes bytes(static_cast<const std::byte*>(frame.iov_base), frame.iov_len);
    budget_ = record(bytes.subspan(sizeof(roce::Offload))) ? budget_ - size : 0;
  }
}

}  // namespace verbena::capture
