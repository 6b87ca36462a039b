#pragma once

// Where a daemon puts its control socket unless told, and so where `verbena inspect` looks.

#include <string>
#include <vector>

#include "base/result.hpp"

namespace verbena {

/// A path for this process, in a private folder that this makes. Clears away dead daemons' sockets.
Result<std::string> default_control_socket();

/// Those of the daemons that run.
std::vector<std::string> live_control_sockets();

/// The socket of the one daemon that runs.
Result<std::string> find_control_socket();

}  // namespace verbena
