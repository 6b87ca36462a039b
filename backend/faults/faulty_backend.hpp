#pragma once

#include "backend/backend.hpp"

namespace verbena {

/// `backend` itself, unless the settings ask for a fault.
std::unique_ptr<Backend> with_faults(std::unique_ptr<Backend> backend,
                                     const FaultSettings& settings, const Log& log);

}  // namespace verbena
