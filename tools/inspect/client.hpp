#pragma once

#include "adapter/control/protocol.hpp"

namespace verbena::inspect {

/// One exchange with a control socket. Gives up on a process that is silent.
Result<control::Snapshot> fetch(const std::string& socket, const control::Request& request);

}  // namespace verbena::inspect
