// The messages of a device's Ethernet port, and from it to the switch in the fabric actor.
#pragma once

#include <optional>

#include "messages/common.hpp"
#include "messages/types/frame.hpp"
#include "messages/types/gid.hpp"

namespace verbena {

struct FrameRings;
namespace ethernet {
class Uplink;
}

namespace msg {

/// From the device, which has checked and charged it.
struct AddFrameQueue {
  FrameQueueHandle handle{};
  CqHandle cq_handle{};
  CqShortcut cq;  // null if it was restored, and its CQ had gone
  std::shared_ptr<FrameRings> rings;
  bool ready = false;
};

struct RemoveFrameQueue {
  FrameQueueHandle handle{};
  Fence fence;
};

/// Which side of a port frames come from or go to.
enum class PortSide : std::uint8_t { guest, uplink };

struct Frames {
  PortSide side{};
  std::vector<Frame> frames;
  /// Their source sends no more while too many of these are held, which bounds the mailboxes.
  std::shared_ptr<const void> credit;
};

/// From the switch: give these to that side.
struct DeliverFrames : Frames {};

/// To the switch: these came from that side.
struct SwitchFrames : Frames {
  FabricId fabric{};
  EthernetActor port;
};

struct PlugPort {
  FabricId fabric{};
  EthernetActor port;
  MacAddress mac{};
  bool has_uplink = false;
};

struct UnplugPort {
  FabricId fabric{};
  EthernetActor port;
  Fence fence;
};

/// From the VMM, which is this port's uplink.
struct FramesFromVmm : Frames {};

/// From a daemon that hands over or takes over: the port runs `work`, if it has an uplink.
struct TendUplink {
  std::function<void(ethernet::Uplink&)> work;
  Fence fence;
};

}  // namespace msg
}  // namespace verbena
