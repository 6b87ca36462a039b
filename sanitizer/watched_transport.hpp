#pragma once

#include <array>

#include "backend/transport_wrapper.hpp"
#include "sanitizer/failure_rules.hpp"
#include "sanitizer/provoker.hpp"

namespace verbena::sanitizer {

/// What is kept of a send request, from its doorbell to its completion.
struct WatchedSend {
  TimePoint posted_at;
  TimePoint due;  // for the transport
  bool fetches = false;
  Charge charge;
  Footprint footprint;
  Fingerprint source;  // of a send or write
  DeviceWrites::Mark mark{};

  // For `provoke`.
  std::optional<Buffer> early_copy;  // of a source that a read is to land on
  std::uint32_t head_left = 0;       // of a write whose end has gone ahead
};

/// Watches one QP. It holds each send request back for a while, so that a program which touches
/// the request's memory too soon does so before the transport has used it.
///
/// watched_transport.cpp moves the requests along, and request_rules.cpp looks for the bugs.
class WatchedTransport final : public TransportWrapper {
 public:
  WatchedTransport(QpPort& qp, Backend& backend, DeviceState& device);
  ~WatchedTransport() override;

  void rung();
  void failed(const Failure& failure);
  void overflowed(CqHandle cq, const Completion& lost);
  void ends();

  void modified(QpFields changed, Callback<> reply) override;
  void sends_posted() override { after_inner(); }
  void stop(Stop what, const Fence& fence) override;
  void suspend(const Fence& fence) override;
  void persist(Archive& archive) override;
  void on(LocalRequests&& requests) override;
  void on(const LocalReply& reply) override;
  void on(WirePackets&& packets) override;
  using TransportWrapper::on;

 private:
  /// A peer's write, which may land over several messages.
  struct Incoming {
    Footprint footprint;
    std::uint64_t bytes_received;  // by the QP: the count moves when the write is whole
  };
  /// The start of a message that was received.
  struct Landed {
    Piece piece;
    std::uint64_t cqes_before = 0;
  };

  void after_inner() override;
  void complete_sends(std::size_t count) override;
  void fail_send(Fault fault) override;
  void complete_receive(const Arrival& arrival) override;
  void fail_receive(Fault fault) override;
  Checked<Buffer> remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                Access access) const override;

  void watch_newest(TimePoint now);
  bool release_next(TimePoint now);
  void release_part(SendRequest part, bool is_last);
  void report_done();
  void close_incoming() const;
  void accuse(Verdict verdict);
  Scene scene() { return {device_, qp_, peer_, self().now(), rung_at_}; }

  // The rules. An index counts from the QP's oldest send.
  void check_cq_size(CqHandle cq, std::uint64_t demand);
  void check_flags(const SendRequest& send);
  bool check_race_with_reads(std::size_t index);
  void check_overlapping_writes(std::size_t index);
  void check_source(std::size_t index, TimePoint now);
  void check_race_with_receive(const Footprint& landed);
  void check_overlapping_receives(const Footprint& landed);
  void check_receive_was_late();
  bool device_may_have_written(Piece piece, DeviceWrites::Mark since) const;
  bool may_be_writing(Piece piece) const;
  std::string describe_send(std::size_t index) const;

  DeviceState& device_;
  Program& program_;
  std::optional<Provoker> provoker_;
  PeerWatch peer_;

  // Of the QP's sends, oldest first, some are done, more are released, and all are watched.
  Fifo<WatchedSend> watched_;
  std::size_t released_ = 0;
  std::size_t done_ = 0;
  TimePoint report_at_;      // of those that are done
  Fifo<SendRequest> parts_;  // what the transport is shown
  Fifo<bool> ends_request_;  // for each part

  mutable std::optional<Incoming> incoming_;
  std::array<Landed, 16> landed_{};
  std::uint64_t receives_landed_ = 0;
  std::uint64_t unsignalled_ = 0;  // in a row
  std::uint64_t rnr_retries_ = 0;  // at the last completion
  TimePoint rung_at_;
  bool has_suspicion_ = false;
};

/// How many completions a QP's queues are known to be able to make.
std::uint64_t send_demand(const QpSpec& qp);
std::uint64_t receive_demand(const QpSpec& qp);

}  // namespace verbena::sanitizer
