#pragma once

// The network of the tests that use real sockets. It lies in a namespace of the test's own.

#include <string>

#include "tools/driver/machine.hpp"

namespace verbena::roce_test {

/// Moves this process to a new network namespace, once. Call it before any thread starts.
void enter_own_network();

/// Runs a shell command in that namespace. Throws unless it succeeds.
void run(const std::string& command);

constexpr MacAddress mac_of(unsigned index) {
  return {2, 0, 0, 0, 0, static_cast<std::uint8_t>(index + 1)};
}

/// Makes the veth pair wire0 and wire1, whose addresses are `mac_of(0)` and `mac_of(1)`.
void add_wire();

/// `options` for guest `index`, with its addresses, on wire0 or wire1 unless they name a netdev.
driver::MachineOptions on_wire(unsigned index, driver::MachineOptions options = {});

/// Boots a guest whose device is in a second process, which embeds the library as well. The
/// options' callbacks are not used.
std::unique_ptr<driver::Machine> boot_in_second_process(const driver::MachineOptions& options);

}  // namespace verbena::roce_test
