#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"

namespace verbena::control {

struct FaultOptions {
  std::string socket;  // that of the one running daemon if empty
  std::string device;
  std::vector<std::string> action;
};

/// `verbena fault`.
Result<> run_fault(const FaultOptions& options);

}  // namespace verbena::control
