#include "tools/control/fault.hpp"

#include <fmt/ranges.h>

#include "tools/control/order_client.hpp"

namespace verbena::control {

Result<> run_fault(const FaultOptions& options) {
  const std::string action = fmt::format("{}", fmt::join(options.action, " "));
  VERBENA_TRY(give_order(options.socket, fault_order, {options.device, action}));
  return {};
}

}  // namespace verbena::control
