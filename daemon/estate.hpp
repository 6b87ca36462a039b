#pragma once

#include <optional>

#include "daemon/reload.hpp"

namespace verbena {

/// All that passes from a daemon to its successor.
struct Estate {
  // ---- The predecessor ----

  /// The sockets, the settings, and what the devices hold of the host.
  Parcel inventory() const;
  /// Brings everything to a standstill, which lasts until `resume` even if this fails.
  Result<Parcel> stop_and_pack() const;

  // ---- The successor, which must not run this object's destructor until it has committed ----

  static Result<std::vector<ServedDevice>> devices_in(Parcel& inventory);
  /// Makes the devices, paused.
  Result<> adopt(const DaemonServices& services, Parcel& inventory,
                 const std::vector<ServedDevice>& devices);
  /// Leaves everything at a standstill. Unless it `is_all_or_nothing`, a device that cannot be
  /// restored costs only its own VMM the connection.
  Result<> unpack(const DaemonServices& services, Parcel& state, bool is_all_or_nothing);

  // ---- Either ----

  void resume() const;

  std::vector<Endpoint> endpoints;
  UnpluggedServers unplugged;
  std::optional<UnixListener> control;
  std::shared_ptr<Holdings> spared;  // of a device that `adopt` could not make
};

}  // namespace verbena
