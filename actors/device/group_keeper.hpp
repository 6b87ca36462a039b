#pragma once

#include <map>
#include <set>

#include "actors/device_shared.hpp"
#include "messages/fabric.hpp"

namespace verbena {

/// The part of the device actor that keeps the multicast groups of its QPs. A change holds its
/// fence until every worker knows of it.
class GroupKeeper {
 public:
  GroupKeeper(const DeviceShared& shared, FabricActor fabric, FabricId fabric_id)
      : shared_(shared), fabric_(std::move(fabric)), fabric_id_(fabric_id) {}

  Result<> join(const JoinGroup& request, const Fence& fence);
  Result<> leave(const JoinGroup& request, const Fence& fence);
  void leave_all(const Fence& fence);
  void persist(Archive& archive, const Fence& fence);

 private:
  void tell_fabric(const JoinGroup& request, bool joins, const Fence& fence) const;

  const DeviceShared& shared_;
  FabricActor fabric_;
  FabricId fabric_id_;
  std::map<Gid, std::set<QpNumber>> groups_;
};

}  // namespace verbena
