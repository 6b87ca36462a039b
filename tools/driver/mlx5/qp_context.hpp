#pragma once

#include "device/pvrdma/abi_commands.hpp"
#include "messages/types/qp_attributes.hpp"
#include "tools/driver/mlx5/commands.hpp"

namespace verbena::driver {

/// Fails if the card has no command for a move to that state.
Result<Message> encode_qp_change(std::uint32_t number, QpState from, QpState to, QpFields fields,
                                 const abi::QpAttributes& attributes);
abi::QpAttributes decode_qp_context(const Reply& reply);

}  // namespace verbena::driver
