#pragma once

#include <optional>
#include <vector>

#include "backend/backend.hpp"
#include "backend/roce/wire/frame_batch.hpp"
#include "base/fifo.hpp"
#include "base/log.hpp"
#include "messages/qp.hpp"

namespace verbena::roce {

/// All that a QP may do with its device's `Outbox`.
class FrameSender {
 public:
  /// `flush` must follow in the same handler.
  virtual void add(const Path& path, QpNumber sender, const Packet& packet,
                   const Payload& payload) = 0;
  virtual void flush() = 0;
  virtual bool congested() const = 0;
  /// Gives `qp` one `Resume` when the congestion is over, unless it has ended.
  virtual void wait_for_room(ActorContext& qp) = 0;

 protected:
  ~FrameSender() = default;
};

/// Sends the frames of one device's QPs, which share its worker. It never waits: what a full socket
/// refuses is copied to a backlog, and the QPs hold back until that has gone.
class Outbox final : public FrameSender {
 public:
  Outbox(int socket, bool joins_trains, Traffic& traffic, Log log)
      : socket_(socket), joins_trains_(joins_trains), traffic_(traffic), log_(std::move(log)) {}

  /// `device` gets `Resume` when a backlog begins, and is then to call `drain` until it has gone.
  void start(ActorContext& device, const DeviceView& view) {
    device_ = &device;
    view_ = &view;
  }
  void send_from(const MacAddress& mac) { mac_ = mac; }

  void add(const Path& path, QpNumber sender, const Packet& packet,
           const Payload& payload) override;
  void flush() override;
  bool congested() const override { return !backlog_.empty(); }
  void wait_for_room(ActorContext& qp) override;
  void drain();

 private:
  void keep(std::span<const iovec> pieces, std::size_t packets);
  void lose(int error, std::size_t packets);

  int socket_;
  bool joins_trains_;
  Traffic& traffic_;
  Log log_;
  ActorContext* device_ = nullptr;
  const DeviceView* view_ = nullptr;
  std::optional<MacAddress> mac_;
  QpNumber sender_{};  // of the batch
  FrameBatch batch_;
  Fifo<std::vector<std::byte>> backlog_;
  std::size_t backlog_bytes_ = 0;
  std::vector<QpShortcut> waiting_;
  int last_error_ = 0;
};

}  // namespace verbena::roce
