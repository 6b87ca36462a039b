#include "sanitizer/peer_watch.hpp"

#include "backend/roce/protocol/sequence.hpp"

namespace verbena::sanitizer {

void PeerWatch::answer(const QpPort& qp, std::uint32_t expected_psn, LocalRequests& batch) {
  if (!qp.is_live() || !is_reliable(batch.type) || qp.spec().type != partner_of(batch.type)) return;
  const QpAttributes& own = qp.attributes();
  if (batch.source != own.peer) {
    batch.answer.reply.mismatch = {Mismatch::Kind::qp_number, raw(own.peer)};
  } else if (batch.psn != expected_psn) {
    batch.answer.reply.mismatch = {Mismatch::Kind::psn, expected_psn};
  }
}

void PeerWatch::note(const LocalReply& reply) {
  is_in_process_ = true;
  mismatch_ = reply.mismatch;
  if (reply.fault == Fault::peer_has_no_receive) has_worked_ = true;
}

// A responder answers a packet that is early with the PSN that it expects, and one that is late
// with the PSN before that.
void PeerWatch::note(const QpPort& qp, const Fifo<SendRequest>& sends, const WirePackets& batch) {
  if (has_worked_ || sends.empty()) return;
  const QpAttributes& own = qp.attributes();
  std::uint64_t packets = 0;
  for (std::size_t i = 0; i < sends.size(); ++i) {
    packets += packets_for(sends[i].operation.length, own.path_mtu);
  }
  for (const ReceivedPacket& packet : batch.packets) {
    if (packet.kind != PacketKind::acknowledge || packet.path.source != own.path.destination)
      continue;
    if (roce::psn_distance(own.send_psn, packet.psn) < packets) {
      has_worked_ = has_worked_ || packet.syndrome != roce::syndrome::out_of_sequence;
    } else if (packet.syndrome == roce::syndrome::out_of_sequence) {
      mismatch_ = {Mismatch::Kind::psn, packet.psn};
    } else if (roce::syndrome::is_ack(packet.syndrome)) {
      mismatch_ = {Mismatch::Kind::psn, (packet.psn + 1) & mask_24_bits};
    }
  }
}

}  // namespace verbena::sanitizer
