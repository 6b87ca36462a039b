#pragma once

// The new daemon's side of daemon/succession.hpp.

#include <chrono>
#include <optional>

#include "base/parcel.hpp"
#include "config/daemon_config.hpp"

namespace verbena {

/// The daemon whose devices this one is to have: one that runs, or one that systemd has stopped.
class Predecessor {
 public:
  /// The one that serves the sockets of `config`. Fails if a VMM would lose by the change.
  static Result<std::optional<Predecessor>> ask(const DaemonConfig& config);
  /// Empty unless one has left its devices with systemd.
  static Result<std::optional<Predecessor>> from_store();

  bool can_go_on() const { return can_go_on_; }
  std::uint64_t pid() const { return inventory_.number("pid"); }
  Parcel& inventory() { return inventory_; }
  const std::vector<ServedDevice>& devices() const { return devices_; }

  /// Begins the pause, and returns the state, which lasts as long as this object.
  Result<Parcel*> stop();
  /// Until this has succeeded, nothing that was inherited may be read, written or ended.
  Result<> commit() const;
  void refuse(const Error& cause) const;
  std::chrono::nanoseconds pause_so_far() const;
  /// Tells it that the devices run again, and waits a while for its end.
  void see_off();

 private:
  Predecessor(UniqueFd socket, bool can_go_on)
      : socket_(std::move(socket)), can_go_on_(can_go_on) {}
  Result<> read_inventory();
  Result<> check_vmms_keep_devices(const DaemonConfig& config);

  UniqueFd socket_;
  bool can_go_on_;
  Parcel inventory_;
  std::vector<ServedDevice> devices_;
  Parcel state_;
};

}  // namespace verbena
