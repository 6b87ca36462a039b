#pragma once

#include "adapter/control/device_registry.hpp"

namespace verbena::control {

/// Gives a device the fault that `words` name, such as "fail-next reg-mr 2". It never waits. `then`
/// runs at once if the words are refused, and otherwise on a worker.
void inject_fault(const std::vector<ListedDevice>& devices, const ListedDevice& target,
                  std::string_view words, const Callback<>& then);

/// A failure names those that there are.
Result<ListedDevice> find_device(const std::vector<ListedDevice>& devices, std::string_view name);

}  // namespace verbena::control
