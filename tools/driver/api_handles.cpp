#include "tools/driver/api_handles.hpp"
#include <cstdlib>

namespace verbena::driver {
namespace {

/// The result holds what `config` points at.
template <class Config>
std::vector<verbena_setting> put_settings(Config& config, const Settings& settings) {
  std::vector<verbena_setting> pairs;
  for (const auto& [key, value] : settings) pairs.push_back({key.c_str(), value.c_str()});
  config.size = sizeof config;
  config.settings = pairs.data();
  config.setting_count = pairs.size();
  return pairs;
}

}  // namespace

Result<> outcome(verbena_status status) {
  if (status != VERBENA_OK) return failure("{}", verbena_last_error());
  return {};
}

Result<Runtime> create_runtime(const Settings& settings, verbena_runtime_config config) {
  const auto pairs = put_settings(config, settings);
  verbena_runtime* runtime = nullptr;
  VERBENA_TRY(outcome(verbena_runtime_create(&config, &runtime)));
  return Runtime(runtime);
}

Result<Device> create_device(verbena_runtime* runtime, const Settings& settings,
                             verbena_device_config config) {
  const auto pairs = put_settings(config, settings);
  verbena_device* device = nullptr;
  VERBENA_TRY(outcome(verbena_device_create(runtime, &config, &device)));
  return Device(device);
}

Result<std::vector<std::byte>> save_state(verbena_device* device) {
  void* state = nullptr;
  std::size_t size = 0;
  VERBENA_TRY(outcome(verbena_device_save(device, &state, &size)));
  const std::unique_ptr<std::byte, decltype(&std::free)> owned(static_cast<std::byte*>(state),
                                                               std::free);
  return std::vector(owned.get(), owned.get() + size);
}

Result<> restore_state(verbena_device* device, std::span<const std::byte> state) {
  return outcome(verbena_device_restore(device, state.data(), state.size()));
}

}  // namespace verbena::driver
