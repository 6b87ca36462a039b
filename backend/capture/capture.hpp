#pragma once

#include <memory>
#include <optional>

#include "backend/capture/block_ring.hpp"
#include "messages/types/ids.hpp"

namespace verbena::capture {

/// One end of a packet, as far as it is known.
struct End {
  std::optional<DeviceId> device;
  std::optional<QpNumber> qp;
};

/// One reader's packets. Any worker records; one thread takes them as a pcapng file.
class Capture {
 public:
  static constexpr std::size_t buffer_size = std::size_t{32} << 20;
  static constexpr std::uint32_t most_snap_length = 262'144;

  /// It keeps the packets of which one end is all that `wanted` names.
  static Result<std::shared_ptr<Capture>> create(End wanted, std::uint32_t snap_length);
  Capture(End wanted, std::uint32_t snap_length, Mapping buffer)
      : wanted_(wanted), snap_length_(snap_length), ring_(std::move(buffer)) {}

  bool wants(const End& end) const {
    return (!wanted_.device || wanted_.device == end.device) &&
           (!wanted_.qp || wanted_.qp == end.qp);
  }
  /// False if the frame was lost, for want of room.
  bool record(std::span<const std::byte> frame);
  void lose(std::uint64_t packets) { lost_.fetch_add(packets, std::memory_order_relaxed); }

  // For the reader's thread: the parts of the file.
  std::string head() const;
  /// Some of the packets that wait, with the count of the lost if that has grown.
  std::string take();
  std::string statistics();

 private:
  End wanted_;
  std::uint32_t snap_length_;
  BlockRing ring_;
  std::atomic<std::uint64_t> lost_{0};
  std::uint64_t lost_told_ = 0;
};

}  // namespace verbena::capture
