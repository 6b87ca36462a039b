#pragma once

#include <memory>

#include "base/unix_socket.hpp"
#include "config/daemon_config.hpp"
#include "daemon/running_device.hpp"

namespace verbena {

/// Ends a listener with no wait for what the connections in its backlog have sent.
struct CloseListener {
  void operator()(UnixListener* listener) const;
};
using ListenerPtr = std::unique_ptr<UnixListener, CloseListener>;

/// One device of the daemon, with the socket at which a VMM plugs into it. Only within a reload
/// may a part be missing.
struct Endpoint {
  const std::string& name() const { return config.settings.name; }
  bool has_vmm() const { return device && device->server().has_client(); }
  bool can_be_saved() const { return config.settings.backend.kind != BackendKind::verbs; }
  /// Puts the name before a failure.
  Result<> blame(const Result<>& outcome) const;
  /// For when the listener is readable.
  Result<> accept() const;

  ServedDevice config;
  ListenerPtr listener;
  std::unique_ptr<RunningDevice> device;
};

}  // namespace verbena
