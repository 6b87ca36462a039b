#pragma once

#include <optional>

#include "backend/roce/protocol/incoming_message.hpp"
#include "backend/roce/protocol/packet_sink.hpp"

namespace verbena::roce {

/// Carries out a connection's request packets, each once and in order. Its owner calls `transmit`
/// after each batch, so that one acknowledgement serves them all.
class RcResponder {
 public:
  RcResponder(QpPort& qp, PacketSink& sink) : qp_(qp), sink_(sink) {}

  void start_at(std::uint32_t psn) { expected_ = psn; }
  Intake accept(const ReceivedPacket& packet);
  void transmit();
  void persist(Archive& archive);

  std::uint32_t psn() const { return expected_; }

 private:
  /// A read or atomic, kept so that a repeated request is answered but not carried out again.
  struct Fetch {
    Operation operation;
    Buffer memory;               // of a read
    std::uint64_t original = 0;  // of an atomic
    std::uint32_t psn = 0;
    std::uint32_t msn = 0;
    // The answer that is going out, in bytes of the request.
    std::uint32_t begin = 0;
    std::uint32_t next = 0;
    std::uint32_t end = 0;
    bool pending = true;
    bool repeated = false;
  };

  Intake accept_next(const ReceivedPacket& packet);
  Checked<> store(const ReceivedPacket& packet);
  Checked<> fetch(const ReceivedPacket& packet);
  void repeat(const ReceivedPacket& packet);
  void repeat_fetch(const ReceivedPacket& packet);
  void repeat_ack(std::uint32_t psn);
  void refuse(Fault fault, std::uint32_t psn);
  bool answer_fetches();
  void answer_next(Fetch& fetch);
  void acknowledge(std::uint8_t syndrome, std::uint32_t psn);

  QpPort& qp_;
  PacketSink& sink_;
  std::uint32_t expected_ = 0;
  std::uint32_t msn_ = 0;
  IncomingMessage message_{qp_};
  Fifo<Fetch> fetches_;                   // the latest, oldest first
  std::optional<std::uint32_t> ack_due_;  // for this PSN
  std::optional<std::uint8_t> nak_due_;   // with this syndrome, for `expected_`
  bool gap_reported_ = false;
};

}  // namespace verbena::roce
