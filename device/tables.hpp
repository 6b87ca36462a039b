#pragma once

#include <algorithm>

#include "base/time.hpp"
#include "device/memory/key_table.hpp"
#include "messages/types/counters.hpp"
#include "messages/types/gid.hpp"
#include "messages/types/limits.hpp"

namespace verbena {

/// What a device's actors look up with no message. The device actor owns it; the others, which
/// share its worker, read it.
struct DeviceTables {
  explicit DeviceTables(const Limits& device_limits)
      : limits(device_limits), gids(limits.max_gids), vlans(limits.max_gids) {}

  const Limits limits;
  GuestMemory memory;
  MemoryBudget budget{limits.max_host_memory};
  MemoryKeyTable keys{memory, budget};
  GidTable gids;
  std::vector<std::uint16_t> vlans;  // of the GIDs
  bool cable_plugged = true;         // unless a fault has pulled it
  bool link_up = true;
  std::optional<TimePoint> paused_at;
  Duration clock_offset{};  // of the card's clock from the host's, since a restore
  /// The QPs add to these, and the model reads them.
  const std::unique_ptr<CounterSets> counter_sets = std::make_unique<CounterSets>();

  bool holds(const Gid& gid) const {
    return std::find(gids.begin(), gids.end(), gid) != gids.end();
  }

  /// Fills in `path.source` from its index, if that GID can reach the destination.
  bool resolve_source(Path& path) const {
    if (path.source_index >= gids.size()) return false;
    const std::optional<Gid>& source = gids[path.source_index];
    if (!source || source->is_ipv4() != path.destination.is_ipv4()) return false;
    path.source = *source;
    path.vlan = vlans[path.source_index];
    return true;
  }
};

}  // namespace verbena
