#include "daemon/running_device.hpp"

#include "adapter/api/for_daemon.hpp"
#include "adapter/vfio_user/api_result.hpp"

namespace verbena {

std::vector<verbena_setting> api_settings(const std::vector<Setting>& settings) {
  std::vector<verbena_setting> pairs;
  pairs.reserve(settings.size());
  for (const Setting& setting : settings) {
    pairs.push_back({setting.key.c_str(), setting.value.c_str()});
  }
  return pairs;
}

Result<std::unique_ptr<RunningDevice>> RunningDevice::open(const DaemonServices& services,
                                                           const DeviceSettings& settings,
                                                           std::shared_ptr<Holdings> holdings) {
  std::unique_ptr<RunningDevice> made(new RunningDevice(settings, services.reporter));
  made->holdings_ = std::move(holdings);
  const std::vector<Setting> in_force = settings_in_force(device_keys(), settings);
  const std::vector<verbena_setting> pairs = api_settings(in_force);
  const verbena_device_config config{
      .size = sizeof config,
      .settings = pairs.data(),
      .setting_count = pairs.size(),
      .opaque = made.get(),
      .gid_changed =
          [](void* opaque, const verbena_gid_event* change) {
            const auto* self = static_cast<const RunningDevice*>(opaque);
            self->reporter_.gid_changed(self->name(), *change);
          },
      .msix_owner = VERBENA_MSIX_VMM,
      .found =
          [](void* opaque, const verbena_finding* finding) {
            const auto* self = static_cast<const RunningDevice*>(opaque);
            self->reporter_.found(self->name(), *finding);
          }};
  VERBENA_TRY(api_result(
      api::create_device(services.runtime, &config, made->holdings_.get(), &made->device_)));

  made->server_ = std::make_unique<vfio_user::Server>(
      made->device_, services.log.named(settings.name), [self = made.get()](bool is_attached) {
        self->reporter_.device_event(is_attached ? "attached" : "detached", self->name());
      });
  return made;
}

RunningDevice::~RunningDevice() {
  server_.reset();
  verbena_device_destroy(device_);
}

std::string RunningDevice::name() const {
  const std::lock_guard lock(naming_);
  return name_;
}

void RunningDevice::rename(std::string name) {
  const std::lock_guard lock(naming_);
  name_ = std::move(name);
}

void RunningDevice::report_stats() const {
  verbena_stats counts{.size = sizeof counts};
  if (verbena_device_stats(device_, &counts) == VERBENA_OK) reporter_.stats(name(), counts);
}

std::unique_ptr<vfio_user::Server> RunningDevice::unplug() {
  server_->unplug();
  return std::move(server_);
}

}  // namespace verbena
