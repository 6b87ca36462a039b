// The messages of the fabric, and from it to each worker's agent.
#pragma once

#include <optional>

#include "messages/common.hpp"
#include "messages/routes.hpp"

namespace verbena::msg {

/// Answered when every worker knows the route. It fails if another device holds the GID.
struct ClaimGid {
  FabricGid gid;
  Route route;
};

/// Sent only by the GID's holder.
struct ReleaseGid {
  FabricGid gid;
  Fence fence;
};

/// A QP joins or leaves a multicast group. The fence is held until every worker knows.
struct SetMembership {
  FabricGid group;
  GroupMember member;
  bool joins = false;
  Fence fence;
};

/// From the control socket, whenever a capture begins or ends.
struct SetTap {
  TapSlot tap;
  Fence fence;
};

/// Empty removes it.
struct SetRoute {
  FabricGid gid;
  std::optional<Route> route;
  Fence fence;
};

}  // namespace verbena::msg
