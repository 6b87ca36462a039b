#pragma once

#include <string>
#include <string_view>

#include "config/daemon_config.hpp"

namespace verbena {

/// A failure is one line that begins with `source` and the number of the line at fault.
Result<DaemonConfig> parse_config(std::string_view toml, std::string_view source);

Result<DaemonConfig> read_config_file(const std::string& path);

}  // namespace verbena
