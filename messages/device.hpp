// The device's messages, but for the guest's commands, which are in commands.hpp.
#pragma once

#include <optional>

#include "messages/common.hpp"
#include "messages/faults.hpp"
#include "messages/routes.hpp"

namespace verbena::msg {

/// Its first message, which brings it onto its worker.
struct StartDevice {
  std::shared_ptr<const RouteTable> routes;
  std::shared_ptr<const TapSlot> tap;
};

/// The guest changed PCI's Bus Master bit, or the VMM pauses or resumes the device. A stop is
/// answered once nothing touches guest memory.
struct SetActivity {
  bool bus_master = false;
  bool paused = false;
};

/// A queue's final counts, sent as it ends.
struct Retired {
  QueueId queue;
  Traffic traffic;
};

/// A CQ or SRQ has failed: fail the QPs that use it.
struct QueueFailed {
  QueueId queue;
  std::optional<QpHandle> only;  // one that turned to it after it had failed
};

/// The guest found this CQ empty, and the host's NIC may have more.
struct PollCq {
  CqHandle cq{};
};

}  // namespace verbena::msg
