#pragma once

#include <string>
#include <vector>

#include "config/daemon_config.hpp"

namespace verbena {

struct ServeOptions {
  std::string config_file;
  std::vector<Setting> flags;
  bool check = false;
  bool take_over = false;
  bool background = false;
  std::string print;  // "qemu", "libvirt" or empty
};

/// The file, then the flags, then the defaults.
Result<DaemonConfig> load_config(const ServeOptions& options);

/// Prints what `options` asks for, or else serves until it is told to stop.
Result<> serve(const DaemonConfig& config, const ServeOptions& options);

}  // namespace verbena
