#pragma once

#include "adapter/control/order.hpp"
#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena::control {

/// Gives an order to a control socket, or to the lone daemon's if `socket` is empty. Returns the
/// connection once the order has been carried out, or else the daemon's words.
Result<UniqueFd> give_order(const std::string& socket, const OrderKind& kind,
                            const std::vector<std::string>& fields);

}  // namespace verbena::control
