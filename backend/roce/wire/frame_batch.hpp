#pragma once

#include <sys/uio.h>

#include <memory>
#include <vector>

#include "backend/roce/wire/flow.hpp"
#include "backend/roce/wire/layout.hpp"
#include "backend/roce/wire/payload.hpp"

namespace verbena::roce {

/// Lays packets out as frames, each a list of pieces that begins with its `Offload`. Large payloads
/// stay in guest memory, so a batch must be sent in the handler that filled it. Packets of one flow
/// and size are joined into a train, which the kernel carries whole and cuts up as late as it can.
class FrameBatch {
 public:
  FrameBatch();

  /// False if the batch is full, which an empty one never is.
  [[nodiscard]] bool add(const Flow& flow, const Packet& packet, const Payload& payload,
                         bool may_join);
  /// Fills in the headers. Nothing can be added afterwards, until `clear`.
  void seal();
  void clear();

  std::size_t frame_count() const { return frames_.size(); }
  std::size_t packets_in(std::size_t frame) const { return frames_[frame].packets; }
  std::span<iovec> pieces_of(std::size_t frame);

  static constexpr std::size_t most_frames = 32;

 private:
  struct Frame {
    std::span<std::byte> network;  // the IP and UDP headers
    std::size_t first_piece = 0;
    std::size_t segment_size = 0;
    std::size_t body_size = 0;
    std::size_t packets = 0;
  };

  bool joins_train(const Flow& flow, std::size_t size) const;
  void begin_frame(const Flow& flow, std::size_t size);
  std::span<std::byte> append_own(std::size_t size);
  void append(std::span<std::byte> piece);

  std::unique_ptr<std::byte[]> own_;  // headers, ICRCs and copied payloads
  std::size_t own_size_ = 0;
  std::size_t body_bytes_ = 0;
  std::vector<iovec> pieces_;
  std::vector<Frame> frames_;
  Flow flow_;  // of the last frame
};

}  // namespace verbena::roce
