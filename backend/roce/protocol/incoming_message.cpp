#include "backend/roce/protocol/incoming_message.hpp"

#include "backend/responder.hpp"

namespace verbena::roce {

bool IncomingMessage::fits_mtu(const ReceivedPacket& packet) const {
  const std::uint32_t mtu = bytes_of(qp_.attributes().path_mtu);
  return packet.last ? packet.payload.size() <= mtu : packet.payload.size() == mtu;
}

bool IncomingMessage::continues_with(const ReceivedPacket& packet) const {
  if (!fits_mtu(packet)) return false;
  if (!message_) return packet.first;
  const Operation& begun = message_->operation;
  if (packet.first || is_write(packet.operation.opcode) != is_write(begun.opcode)) return false;
  if (packet.operation.xrc_srq != begun.xrc_srq) return false;
  const std::uint64_t total = message_->received + packet.payload.size();
  if (!is_write(begun.opcode)) return total <= max_message_size;
  return packet.last ? total == begun.length : total < begun.length;
}

Checked<> IncomingMessage::store(const ReceivedPacket& packet) {
  const bool writes = is_write(packet.operation.opcode);
  Message& message = message_ ? *message_ : message_.emplace(Message{packet.operation, {}, 0});
  const std::uint64_t total = message.received + packet.payload.size();
  if (!writes) {
    VERBENA_TRY(check_receive_room(qp_, total));
  } else if (packet.first) {
    auto opened = open_remote_memory(qp_, packet.operation);
    VERBENA_TRY(opened);
    message.memory = std::move(*opened);
  } else if (!message.memory.valid()) {
    return refused(refuse_revoked_memory(qp_, message.operation));
  }
  (writes ? message.memory : landing_of_send(qp_, total)).write(message.received, packet.payload);
  message.received += packet.payload.size();

  if (packet.last) {
    Operation whole = packet.operation;
    whole.length = message.received;
    message_.reset();
    VERBENA_TRY(finish_request(qp_, whole));
  }
  return {};
}

}  // namespace verbena::roce
