#pragma once

// The tables that find a peer with no message. Each is changed by its owner alone, and read only
// by actors on its owner's worker.

#include <memory>

#include <unordered_map>

#include "messages/shortcut.hpp"
#include "messages/types/gid.hpp"

namespace verbena {

namespace capture {
class Tap;
}

inline DeviceId id_of(const DeviceShortcut& device) { return DeviceId{device.handle().id()}; }

/// One device's QPs. Its device owns it.
using QpDirectory = std::unordered_map<QpNumber, QpShortcut>;

/// Where an XRC request goes that names an SRQ.
struct XrcTarget {
  SrqShortcut srq;
  CqShortcut cq;
  PdHandle pd{};
  XrcDomain domain{};
};

/// One device's XRC SRQs. Its device owns it.
using XrcDirectory = std::unordered_map<SrqHandle, XrcTarget>;

struct FabricGid {
  FabricId fabric{};
  Gid gid;
  bool operator==(const FabricGid&) const = default;
};

struct FabricGidHash {
  std::size_t operator()(const FabricGid& key) const noexcept {
    return GidHash{}(key.gid) + raw(key.fabric);
  }
};

struct GroupMember {
  DeviceShortcut device;
  QpNumber qp{};
  bool operator==(const GroupMember&) const = default;
};

/// The device that holds a GID, or else the members of a multicast group.
struct Route {
  DeviceShortcut device;
  WorkerId worker{};
  std::shared_ptr<const QpDirectory> qps;  // to be read on `worker` only
  std::shared_ptr<const std::vector<GroupMember>> members;
};

/// One worker's copy of the fabrics' routes. That worker's agent owns it.
using RouteTable = std::unordered_map<FabricGid, Route, FabricGidHash>;

/// Where one worker's devices show their packets, or null. That worker's agent owns it.
using TapSlot = std::shared_ptr<capture::Tap>;

}  // namespace verbena
