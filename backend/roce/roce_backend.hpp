#pragma once

#include "backend/backend.hpp"

namespace verbena {

/// Standard RoCEv2 frames on the interface that `settings.netdev` names.
Result<std::unique_ptr<Backend>> open_roce_backend(const BackendSettings& settings, const Log& log,
                                                   Holdings& holdings);

}  // namespace verbena
