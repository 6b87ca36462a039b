#pragma once

#include "backend/backend.hpp"

namespace verbena {

/// Gives all of a guest's work to a host RDMA device, through libibverbs and the MAD multiplexer.
Result<std::unique_ptr<Backend>> open_verbs_backend(const BackendSettings& settings, const Log& log,
                                                    const ThreadHook& hook);

}  // namespace verbena
