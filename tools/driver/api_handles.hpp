#pragma once

// The VMM's side of verbena.h, with owners for its handles.

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <span>
#include "adapter/include/verbena.h"
#include "base/result.hpp"

namespace verbena::driver {

using Settings = std::vector<std::pair<std::string, std::string>>;

/// The value, for a caller that cannot go on without it. Throws the error's message.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// A call's status, with the library's words for a failure.
Result<> outcome(verbena_status status);

struct RuntimeDeleter {
  void operator()(verbena_runtime* runtime) const { verbena_runtime_destroy(runtime); }
};
struct DeviceDeleter {
  void operator()(verbena_device* device) const { verbena_device_destroy(device); }
};
using Runtime = std::unique_ptr<verbena_runtime, RuntimeDeleter>;
using Device = std::unique_ptr<verbena_device, DeviceDeleter>;

/// `config` supplies the callbacks; its size and settings are filled in here.
Result<Runtime> create_runtime(const Settings& settings = {}, verbena_runtime_config config = {});
Result<Device> create_device(verbena_runtime* runtime, const Settings& settings = {},
                             verbena_device_config config = {});

/// Of a device that is paused.
Result<std::vector<std::byte>> save_state(verbena_device* device);
Result<> restore_state(verbena_device* device, std::span<const std::byte> state);

}  // namespace verbena::driver
