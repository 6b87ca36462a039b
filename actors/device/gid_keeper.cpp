#include "actors/device/gid_keeper.hpp"

#include <algorithm>

#include "messages/fabric.hpp"
#include "messages/mad_channel.hpp"

namespace verbena {

Result<> GidKeeper::check(const BoundGid& entry) const {
  if (entry.index >= tables_.gids.size()) {
    return failure("GID index {} is past the table of {}", entry.index, tables_.gids.size());
  }
  if (tables_.gids[entry.index]) return failure("GID index {} is in use", entry.index);
  if (!entry.gid.is_unicast()) return failure("{} is not a unicast address", to_string(entry.gid));
  if (!allows(policy_.allowed, entry.gid)) {
    return failure("{} is not among this device's allowed-addresses", to_string(entry.gid));
  }
  return {};
}

void GidKeeper::add(const BoundGid& entry, const Callback<>& reply) {
  if (const Result<> checked = check(entry); !checked) return reply(checked);
  if (tables_.holds(entry.gid)) {
    set(entry);
    return reply({});
  }
  const Route route{DeviceShortcut(self_), self_.worker(), queues_.directory()};
  self_.ask(policy_.fabric, ClaimGid{{policy_.fabric_id, entry.gid}, route},
            [=, this](const Result<>& claimed) {
              claimed ? add_to_mad_channel(entry, reply) : reply(claimed);
            });
}

// Before the backend, since it knows whether a guest of another process has the GID.
void GidKeeper::add_to_mad_channel(const BoundGid& entry, const Callback<>& reply) {
  if (!queues_.mad_channel()) return add_to_backend(entry, reply);
  self_.ask(queues_.mad_channel(), RegisterGid{entry.gid}, [=, this](const Result<>& registered) {
    if (registered) return add_to_backend(entry, reply);
    release_from_fabric(entry.gid, self_.fence_then([=] { reply(registered); }));
  });
}

void GidKeeper::add_to_backend(const BoundGid& entry, const Callback<>& reply) {
  backend_.add_gid(entry, [=, this](const Result<>& added) {
    if (added) {
      set(entry);
      return reply({});
    }
    const Fence released = self_.fence_then([=] { reply(added); });
    release_from_mad_channel(entry.gid, released);
    release_from_fabric(entry.gid, released);
  });
}

void GidKeeper::release_from_fabric(const Gid& gid, const Fence& fence) const {
  caf::anon_send(policy_.fabric, ReleaseGid{{policy_.fabric_id, gid}, fence});
}

void GidKeeper::release_from_mad_channel(const Gid& gid, const Fence& fence) const {
  if (queues_.mad_channel()) caf::anon_send(queues_.mad_channel(), UnregisterGid{gid, fence});
}

Result<> GidKeeper::remove(const BoundGid& entry, const Fence& fence) {
  if (entry.index >= tables_.gids.size() || tables_.gids[entry.index] != entry.gid) {
    return failure("GID index {} does not hold {}", entry.index, to_string(entry.gid));
  }
  clear(entry, fence);
  return {};
}

void GidKeeper::remove_all(const Fence& fence) {
  for (const BoundGid& entry : bound()) clear(entry, fence);
}

std::vector<BoundGid> GidKeeper::bound() const {
  std::vector<BoundGid> entries;
  for (std::uint32_t index = 0; index < tables_.gids.size(); ++index) {
    if (const auto& gid = tables_.gids[index])
      entries.push_back({index, *gid, tables_.vlans[index]});
  }
  return entries;
}

void GidKeeper::set(const BoundGid& entry) {
  tables_.gids[entry.index] = entry.gid;
  tables_.vlans[entry.index] = entry.vlan;
  if (policy_.changed) policy_.changed(entry, true);
}

void GidKeeper::clear(const BoundGid& entry, const Fence& fence) {
  tables_.gids[entry.index].reset();
  if (!tables_.holds(entry.gid)) {
    release_from_fabric(entry.gid, fence);
    release_from_mad_channel(entry.gid, fence);
    backend_.remove_gid(entry, fence);
  }
  if (policy_.changed) policy_.changed(entry, false);
}

}  // namespace verbena
