#pragma once

// What the device tells the guest about itself.

#include "device/pvrdma/abi_commands.hpp"
#include "messages/types/limits.hpp"

namespace verbena::pvrdma {

abi::Capabilities capabilities_of(const Limits& limits, std::uint64_t node_guid);
abi::PortResponse port_attributes_of(const Limits& limits, bool is_up);

}  // namespace verbena::pvrdma
