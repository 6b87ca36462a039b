#pragma once

#include "device/pvrdma/command.hpp"
#include "device/pvrdma/event_ring.hpp"

namespace verbena::pvrdma {

/// What the guest's driver set up when it probed: the command and response slots and the two event
/// rings. Their addresses are read once, so later changes to the region have no effect.
class SharedRegion {
 public:
  /// Also writes the capabilities.
  static Result<SharedRegion> open(GuestAddress address, const abi::Capabilities& capabilities,
                                   const GuestMemory& memory);

  /// For `persist` to load into.
  static SharedRegion blank();
  void persist(Archive& archive);

  CommandBytes read_command() const { return read_once<CommandBytes>(command_.data()); }
  void write_response(const ResponseBytes& response) const {
    std::memcpy(response_.data(), response.data(), response.size());
  }
  std::uint64_t first_doorbell_frame() const { return first_doorbell_frame_; }
  bool touches(const HostRanges& ranges) const;

  EventRing async_events;
  EventRing notifications;

 private:
  SharedRegion(EventRing async_ring, EventRing notification_ring)
      : async_events(std::move(async_ring)), notifications(std::move(notification_ring)) {}

  std::span<std::byte> command_;
  std::span<std::byte> response_;
  std::uint64_t first_doorbell_frame_ = 0;
};

}  // namespace verbena::pvrdma
