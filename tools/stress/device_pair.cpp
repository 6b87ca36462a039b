#include "tools/stress/device_pair.hpp"

#include "config/keys.hpp"

namespace verbena::stress {
namespace {

driver::MachineOptions options_for(const StressOptions& stress, unsigned pair, End end) {
  driver::MachineOptions options{.settings = {{"backend", stress.backend}},
                                 .addresses = {fmt::format("198.18.{}.{}", pair, end + 1)},
                                 .guest = {.ram_size = std::size_t{4} << 30,
                                           .mac = {2, 0, 0, 0, static_cast<std::uint8_t>(pair),
                                                   static_cast<std::uint8_t>(end + 1)}}};
  if (!stress.netdevs.empty()) {
    // Devices of one fabric would reach each other without the wire.
    options.settings.emplace_back("fabric", fmt::format("end{}", end));
    options.settings.emplace_back("netdev", stress.netdevs[end]);
    options.settings.emplace_back("mac", fmt::format("02:00:00:00:{:02x}:{:02x}", pair, end + 1));
  }
  for (const std::string& setting : stress.settings) {
    const std::size_t equals = setting.find('=');
    options.settings.emplace_back(setting.substr(0, equals),
                                  equals == std::string::npos ? "" : setting.substr(equals + 1));
  }
  return options;
}

}  // namespace

Result<> DevicePair::check_settings(const StressOptions& options) {
  DeviceSettings settings;
  for (const auto& [key, value] : options_for(options, 0, 0).settings) {
    VERBENA_TRY(apply_setting(settings, key, value));
  }
  return {};
}

DevicePair::DevicePair(verbena_runtime* runtime, const StressOptions& options, unsigned index,
                       std::size_t connections)
    : connections_(connections) {
  for (const End end : {0, 1}) {
    machines_[end] = driver::must(driver::Machine::boot(runtime, options_for(options, index, end)));
  }
}

std::shared_lock<std::shared_mutex> DevicePair::try_enter() {
  if (reset_waits_) return {};
  return std::shared_lock(drivers_);
}

void DevicePair::reset(End end) {
  reset_waits_ = true;
  const std::unique_lock lock(drivers_);
  reset_waits_ = false;
  driver::Guest& guest = *machines_[end]->guest;
  guest.remove();
  driver::must(guest.probe());
  driver::must(guest.add_gid(0, guest.gid(0)));
}

void DevicePair::take_interrupts() const {
  for (driver::Guest* guest : guests()) {
    guest->take_notified_cqs();
    for (const driver::Event& event : guest->take_events()) {
      if (event.type == AsyncEvent::cq_error || event.type == AsyncEvent::srq_error) {
        violation("queue {} failed with event {}", event.handle, raw(event.type));
      }
    }
  }
}

}  // namespace verbena::stress
