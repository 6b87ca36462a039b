#pragma once

#include <optional>

#include "backend/transport.hpp"

namespace verbena::roce {

/// Whether a state machine is done with a packet.
enum class Intake : std::uint8_t {
  done,
  later,  // offer it again when the SRQ has answered, before any that came after it
};

/// The send or write that a connection's responder is receiving, packet by packet.
class IncomingMessage {
 public:
  explicit IncomingMessage(QpPort& qp) : qp_(qp) {}

  bool fits_mtu(const ReceivedPacket& packet) const;
  /// Whether its kind and size are those of the next packet, or of a first one between messages.
  bool continues_with(const ReceivedPacket& packet) const;
  /// Carries out such a packet. It fails as the checks of responder.hpp do.
  Checked<> store(const ReceivedPacket& packet);
  void abandon() { message_.reset(); }
  void persist(Archive& archive);

 private:
  struct Message {
    Operation operation;  // as its first packet told it
    Buffer memory;        // of a write
    std::uint32_t received = 0;
  };

  QpPort& qp_;
  std::optional<Message> message_;
};

}  // namespace verbena::roce
