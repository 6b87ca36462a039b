#include "daemon/reload.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>

namespace verbena {
namespace {

bool differ_beyond_name(DeviceSettings one, const DeviceSettings& other) {
  one.name = other.name;
  return settings_in_force(device_keys(), one) != settings_in_force(device_keys(), other);
}

Result<> set_mode(const std::string& path, mode_t mode) {
  if (::chmod(path.c_str(), mode) == 0) return {};
  return system_failure("cannot change the mode of " + path);
}

}  // namespace

Reload::Reload(const DaemonServices& services, std::vector<Endpoint>& endpoints,
               const DaemonConfig& wanted)
    : services_(services), endpoints_(endpoints), is_list_given_(wanted.has_device_key) {
  std::map<std::string, Endpoint*> unmatched;
  for (Endpoint& old : endpoints_) unmatched[normal_path(old.config.socket.path)] = &old;
  for (const ServedDevice& device : wanted.devices) {
    Step& step = steps_.emplace_back(Step{.next = {.config = device}});
    auto found = unmatched.find(normal_path(device.socket.path));
    if (found == unmatched.end()) {
      found = std::find_if(unmatched.begin(), unmatched.end(), [&](const auto& each) {
        return each.second->listener->is_at(device.socket.path);
      });
    }
    if (found == unmatched.end()) continue;
    step.old = unmatched.extract(found).mapped();
    const DeviceSettings& running = step.old->device->settings();
    step.needs_device = differ_beyond_name(running, device.settings) ||
                        (running.name != device.settings.name && !step.old->has_vmm());
    if (step.needs_device) outgoing_.push_back(step.old);
  }
  for (const auto& entry : unmatched) outgoing_.push_back(entry.second);
}

Result<> Reload::check() const {
  // A file that was cut short, as on a full disk, looks like this.
  if (!is_list_given_ && !outgoing_.empty() &&
      std::any_of(endpoints_.begin(), endpoints_.end(), std::mem_fn(&Endpoint::has_vmm))) {
    return failure(
        "the file is empty of devices, and one has a VMM; to remove them all, write device = []");
  }
  for (const Endpoint* old : outgoing_) {
    if (!old->has_vmm()) continue;
    const auto is_heir = [&](const Step& step) {
      return step.old == old || (step.old == nullptr && step.next.name() == old->name());
    };
    if (std::any_of(steps_.begin(), steps_.end(), is_heir)) {
      return failure("{} keeps its settings while it has a VMM", old->name());
    }
  }
  return {};
}

Result<> Reload::prepare() {
  auto made = make_all();
  if (!made) undo(made.error());
  return made;
}

Result<> Reload::make_all() {
  for (Step& step : steps_) VERBENA_TRY(step.next.blame(make_socket(step)));
  // Those go last for which an old device has to be closed.
  for (const bool may_close : {false, true}) {
    for (Step& step : steps_) {
      if (!step.needs_device || step.next.device) continue;
      if (!may_close && !in_the_way_of(step).empty()) continue;
      VERBENA_TRY(step.next.blame(make_device(step)));
    }
  }
  return {};
}

Result<> Reload::make_socket(Step& step) {
  const SocketSettings& socket = step.next.config.socket;
  if (step.old != nullptr && step.old->listener->is_at(socket.path)) {
    if (socket.mode == step.old->config.socket.mode) return {};
    step.has_set_mode = true;
    return set_mode(socket.path, socket.mode);
  }
  auto listener = UnixListener::create(socket.path, socket.mode);
  VERBENA_TRY(listener);
  step.next.listener.reset(new UnixListener(std::move(*listener)));
  return {};
}

Result<> Reload::make_device(Step& step) {
  for (Endpoint* old : in_the_way_of(step)) old->device.reset();
  auto device = RunningDevice::open(services_, step.next.config.settings);
  VERBENA_TRY(device);
  step.next.device = std::move(*device);
  return {};
}

std::vector<Endpoint*> Reload::in_the_way_of(const Step& step) const {
  const DeviceSettings& wanted = step.next.config.settings;
  std::vector<Endpoint*> found;
  for (Endpoint* old : outgoing_) {
    if (!old->device) continue;
    const DeviceSettings& held = old->device->settings();
    const std::string& netdev = held.backend.netdev;
    const bool clashes =
        held.name == wanted.name || (!netdev.empty() && netdev == wanted.backend.netdev);
    if (clashes && !old->has_vmm()) found.push_back(old);
  }
  return found;
}

void Reload::undo(Error& cause) {
  const auto note = [&](const Endpoint& old, const Error& error) {
    cause.message += fmt::format("; {} could not be put back: {}", old.name(), error.message);
  };
  for (const Step& step : steps_) {
    if (!step.has_set_mode) continue;
    const auto restored = set_mode(step.next.config.socket.path, step.old->config.socket.mode);
    if (!restored) note(*step.old, restored.error());
  }
  steps_.clear();
  for (Endpoint* old : std::exchange(outgoing_, {})) {
    if (old->device) continue;
    auto device = RunningDevice::open(services_, old->config.settings);
    if (device) {
      old->device = std::move(*device);
    } else {
      note(*old, device.error());
      services_.reporter.device_event("removed", old->name());
    }
  }
  std::erase_if(endpoints_, [](const Endpoint& endpoint) { return !endpoint.device; });
}

const Reload::Step* Reload::step_of(const Endpoint& old) const {
  const auto found = std::find_if(steps_.begin(), steps_.end(),
                                  [&](const Step& step) { return step.old == &old; });
  return found == steps_.end() ? nullptr : &*found;
}

UnpluggedServers Reload::commit(bool is_start) {
  const auto goes_on = [](const Step* step) {
    return step != nullptr && step->old != nullptr &&
           !differ_beyond_name(step->old->config.settings, step->next.config.settings);
  };
  UnpluggedServers unplugged;
  for (Endpoint* old : outgoing_) {
    if (old->has_vmm()) {
      unplugged.push_back(old->device->unplug());
      services_.log.named(old->name()).warn("removed; its VMM now finds the card unplugged");
    }
    old->device.reset();
    const Step* step = step_of(*old);
    if (step == nullptr) old->listener.reset();
    if (!goes_on(step)) services_.reporter.device_event("removed", old->name());
  }

  std::vector<Endpoint> next;
  for (Step& step : steps_) {
    Endpoint& made = step.next;
    if (made.listener) {
      services_.log.named(made.name()).info("listening at {}", made.config.socket.path);
    } else {
      made.listener = std::move(step.old->listener);
    }
    if (!made.device) made.device = std::move(step.old->device);
    if (!goes_on(&step)) {
      if (!is_start) services_.reporter.device_event("added", made.name());
    } else if (made.name() != step.old->name()) {
      made.device->rename(made.name());
      services_.reporter.renamed(made.name(), step.old->name());
    }
    next.push_back(std::move(made));
  }
  endpoints_ = std::move(next);
  return unplugged;
}

}  // namespace verbena
