#include "actors/device/group_keeper.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

Result<> GroupKeeper::join(const JoinGroup& request, const Fence& fence) {
  if (!shared_.tables->limits.multicast) return failure("this backend has no multicast");
  if (!request.group.is_multicast()) {
    return failure("{} is not a multicast address", to_string(request.group));
  }
  if (!groups_.contains(request.group) && groups_.size() == max_multicast_groups) {
    return failure("the guest is in {} multicast groups, which is the limit", groups_.size());
  }
  std::set<QpNumber>& qps = groups_[request.group];
  if (qps.contains(request.qp)) return {};
  if (qps.size() == max_qps_in_group) {
    return failure("{} has {} QPs, which is the limit", to_string(request.group), qps.size());
  }
  qps.insert(request.qp);
  tell_fabric(request, true, fence);
  return {};
}

Result<> GroupKeeper::leave(const JoinGroup& request, const Fence& fence) {
  const auto group = groups_.find(request.group);
  if (group == groups_.end() || group->second.erase(request.qp) == 0) {
    return failure("QP {} is not in {}", raw(request.qp), to_string(request.group));
  }
  if (group->second.empty()) groups_.erase(group);
  tell_fabric(request, false, fence);
  return {};
}

void GroupKeeper::leave_all(const Fence& fence) {
  for (const auto& [group, qps] : std::exchange(groups_, {})) {
    for (const QpNumber qp : qps) tell_fabric({group, qp}, false, fence);
  }
}

void GroupKeeper::persist(Archive& archive, const Fence& fence) {
  std::vector<JoinGroup> members;
  for (const auto& [group, qps] : groups_) {
    for (const QpNumber qp : qps) members.push_back({group, qp});
  }
  archive.list(members, std::size_t{max_multicast_groups} * max_qps_in_group,
               "the count of multicast members", [&](JoinGroup& member) {
                 archive(member.group, member.qp);
                 if (archive.loading() && archive.ok()) archive.require(join(member, fence));
               });
}

void GroupKeeper::tell_fabric(const JoinGroup& request, bool joins, const Fence& fence) const {
  caf::anon_send(
      fabric_,
      SetMembership{{fabric_id_, request.group}, {shared_.device, request.qp}, joins, fence});
}

}  // namespace verbena
