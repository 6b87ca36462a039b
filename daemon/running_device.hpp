#pragma once

#include <memory>
#include <mutex>

#include "adapter/include/verbena.h"
#include "adapter/vfio_user/server.hpp"
#include "config/keys.hpp"
#include "daemon/reporter.hpp"

namespace verbena {

/// Settings as verbena.h takes them. The result points into `settings`.
std::vector<verbena_setting> api_settings(const std::vector<Setting>& settings);

/// What the daemon's devices share.
struct DaemonServices {
  verbena_runtime* runtime;
  Reporter& reporter;
  const Log& log;
};

/// A device of the library, with the server through which a VMM uses it.
class RunningDevice {
 public:
  static Result<std::unique_ptr<RunningDevice>> open(
      const DaemonServices& services, const DeviceSettings& settings,
      std::shared_ptr<Holdings> holdings = std::make_shared<Holdings>());
  RunningDevice(const RunningDevice&) = delete;
  RunningDevice& operator=(const RunningDevice&) = delete;
  ~RunningDevice();

  /// As it was opened. The library knows no later name.
  const DeviceSettings& settings() const { return settings_; }
  /// The name in events.
  std::string name() const;
  void rename(std::string name);

  verbena_device* handle() const { return device_; }
  const Holdings& holdings() const { return *holdings_; }
  vfio_user::Server& server() const { return *server_; }
  void report_stats() const;
  /// The last call: the server that it returns keeps its VMM, and has no device.
  std::unique_ptr<vfio_user::Server> unplug();

 private:
  RunningDevice(const DeviceSettings& settings, Reporter& reporter)
      : settings_(settings), reporter_(reporter), name_(settings.name) {}

  const DeviceSettings settings_;
  Reporter& reporter_;
  mutable std::mutex naming_;  // workers and the VMM's thread report events
  std::string name_;
  std::shared_ptr<Holdings> holdings_;
  verbena_device* device_ = nullptr;
  std::unique_ptr<vfio_user::Server> server_;
};

}  // namespace verbena
