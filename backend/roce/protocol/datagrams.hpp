#pragma once

// The unreliable datagram service, of UD QPs and QP1: one packet a message, and no answer.

#include "backend/roce/protocol/rc_responder.hpp"

namespace verbena::roce {

/// Sends the QP's oldest request, and completes it.
void send_datagram(QpPort& qp, PacketSink& sink, std::uint32_t psn);

Intake accept_datagram(QpPort& qp, const ReceivedPacket& packet);

}  // namespace verbena::roce
