#pragma once

#include "backend/roce/protocol/incoming_message.hpp"
#include "backend/roce/protocol/packet_sink.hpp"

namespace verbena::roce {

/// The unreliable connected service: RC's sends and writes with no answers and no retries. A lost
/// packet costs its whole message.
class UcConnection {
 public:
  explicit UcConnection(QpPort& qp) : qp_(qp), message_(qp) {}

  /// Sends the next packet of the QP's oldest request, and completes that with its last.
  void send_packet(PacketSink& sink, std::uint32_t psn);
  void stop_sending() { sent_ = 0; }
  Intake accept(const ReceivedPacket& packet);
  void stop_receiving() { message_.abandon(); }

  void persist(Archive& archive);

 private:
  QpPort& qp_;
  IncomingMessage message_;
  std::uint32_t sent_ = 0;  // bytes of the oldest request
  std::uint32_t expected_ = 0;
};

}  // namespace verbena::roce
