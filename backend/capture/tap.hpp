#pragma once

#include <vector>

#include "backend/backend.hpp"
#include "backend/capture/capture.hpp"
#include "backend/roce/wire/frame_batch.hpp"

namespace verbena::capture {

/// A requester within the process, whose requests travel as no packets.
struct LocalSender {
  const QpPort& qp;
  const DeviceView& view;
  DatagramTarget target;
  std::uint32_t psn = 0;  // of the oldest of its sends
  std::uint32_t msn = 0;  // how many messages its peer had carried out before that
};

/// Where one worker's devices show their traffic to the captures. There is none, and so nothing to
/// pay for, while nobody captures.
class Tap {
 public:
  explicit Tap(std::vector<std::shared_ptr<Capture>> captures) : captures_(std::move(captures)) {}

  // Frames of a wire. A `segment_size` other than 0 marks a train, which is recorded as its
  // packets.
  void received(DeviceId device, roce::Bytes frame, std::size_t segment_size);
  /// The batch is sealed.
  void sent(DeviceId device, QpNumber sender, roce::FrameBatch& batch);

  /// Records the packets in which a NIC would send the oldest `count` sends.
  void requests(const LocalSender& sender, std::size_t count);
  /// Records what the peer's NIC would have answered to them, before they complete.
  void answers(const LocalSender& sender, const LocalReply& reply);

 private:
  /// Each chooses the captures that `record` and `lose` serve, and says if there is any.
  bool choose(std::span<const End> ends);
  bool choose(const LocalSender& sender);
  /// False if none had room.
  bool record(roce::Bytes frame);
  void lose(std::uint64_t packets);

  void cut_up(End end, roce::Bytes frame, std::size_t segment_size);
  /// `packet` is the first. `payload` may be null.
  void make_packets(const roce::Flow& flow, Packet packet, const Buffer* payload,
                    std::uint32_t length, Mtu mtu);

  std::vector<std::shared_ptr<Capture>> captures_;
  std::vector<Capture*> chosen_;
  roce::FrameBatch builder_;
  std::vector<std::byte> gathered_;
  std::vector<std::byte> segment_;
  std::size_t budget_ = 0;  // bytes that this call may still make packets of
};

}  // namespace verbena::capture
