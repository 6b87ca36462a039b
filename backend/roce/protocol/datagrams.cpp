#include "backend/roce/protocol/datagrams.hpp"

#include "backend/responder.hpp"

namespace verbena::roce {

void send_datagram(QpPort& qp, PacketSink& sink, std::uint32_t psn) {
  const SendRequest& send = qp.sends().front();
  if (!send.buffer.valid()) return qp.fail_send(Fault::memory_gone);
  // It is never sent again, and a program may well reuse the buffer of an unsignalled datagram.
  sink.send(send.target.path,
            {.kind = PacketKind::datagram,
             .destination = send.target.qp,
             .psn = psn,
             .source = qp.spec().number,
             .qkey = send.target.qkey,
             .operation = send.operation},
            {&send.buffer, 0, send.operation.length, true});
  qp.complete_sends(1);
}

Intake accept_datagram(QpPort& qp, const ReceivedPacket& packet) {
  const Operation& operation = packet.operation;
  const ReceiveSupply supply = claim_for_datagram(qp, packet.qkey, operation);
  if (supply == ReceiveSupply::asked) return Intake::later;
  if (supply == ReceiveSupply::empty) return Intake::done;
  qp.receives().front().buffer.write(network_header_size, packet.payload);
  finish_datagram(qp, operation, packet.path, packet.source);
  return Intake::done;
}

}  // namespace verbena::roce
