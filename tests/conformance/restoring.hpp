#pragma once

#include "tools/driver/machine.hpp"

namespace verbena::conformance {

/// As `Machine::boot`. With VERBENA_TEST_RESTORES set, the process's devices are also saved, reset
/// and restored again and again under the case, which must not notice.
std::unique_ptr<driver::Machine> boot_here(verbena_runtime* runtime,
                                           const driver::MachineOptions& options);

}  // namespace verbena::conformance
