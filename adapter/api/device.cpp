// verbena.h: a device's life, and its callbacks.

#include <fmt/ranges.h>

#include "adapter/api/api.hpp"
#include "adapter/api/for_daemon.hpp"
#include "adapter/control/fault_actions.hpp"
#include "messages/ethernet.hpp"

namespace verbena::api {
namespace {

Result<DeviceWiring> wiring_for(const verbena_device_config& config, const std::string& netdev) {
  if (config.msix_owner > VERBENA_MSIX_DEVICE) return failure("msix_owner is not known");
  DeviceWiring wiring{{.device_owns_table = config.msix_owner == VERBENA_MSIX_DEVICE}};
  if (config.interrupt != nullptr) {
    wiring.interrupts.callback = std::bind_front(config.interrupt, config.opaque);
  }
  if (config.gid_changed != nullptr) {
    wiring.gid_changed = [config, netdev](const BoundGid& bound, bool added) {
      verbena_gid_event event{sizeof event, {}, bound.index, added, netdev.c_str()};
      std::memcpy(event.gid, bound.gid.bytes.data(), sizeof event.gid);
      config.gid_changed(config.opaque, &event);
    };
  }
  if (config.frame_sent != nullptr) {
    wiring.frame_sent = [config](std::span<const std::byte> frame) {
      config.frame_sent(config.opaque, frame.data(), frame.size());
    };
  }
  if (config.found != nullptr) {
    wiring.found = [config](const Finding& found) {
      const std::string text = fmt::format("{}", fmt::join(found.lines(), "\n"));
      const verbena_finding finding{sizeof finding, found.name.c_str(),
                                    found.severity == Severity::error, raw(found.qp), text.c_str()};
      config.found(config.opaque, &finding);
    };
  }
  return wiring;
}

}  // namespace
}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

verbena_status verbena_device_create(verbena_runtime* runtime, const verbena_device_config* config,
                                     verbena_device** device) {
  return create_device(runtime, config, nullptr, device);
}

verbena_status api::create_device(verbena_runtime* runtime, const verbena_device_config* config,
                                  Holdings* holdings, verbena_device** device) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(runtime, "runtime"));
    VERBENA_TRY(given(device, "device"));
    auto ours = read_config(config);
    VERBENA_TRY(ours);
    auto settings = read_settings<DeviceSettings>(*ours);
    VERBENA_TRY(settings);
    auto wiring = wiring_for(*ours, settings->backend.netdev);
    VERBENA_TRY(wiring);
    wiring->holdings = holdings;

    auto made = std::make_unique<verbena_device>();
    control::DeviceLabel label{.backend = find_key(device_keys(), "backend")->print(*settings),
                               .fabric = settings->fabric};
    const BackendSettings& backend = settings->backend;
    const bool carries_frames = ours->frame_sent != nullptr && backend.ethernet_tap.empty() &&
                                backend.ethernet_socket.empty();
    auto credit = carries_frames ? std::make_shared<char>() : nullptr;
    auto handle = runtime->actors->create_device(std::move(*settings), std::move(*wiring));
    VERBENA_TRY(handle);
    *made = {.runtime = runtime, .handle = std::move(*handle), .frame_credit = std::move(credit)};
    ++runtime->devices;
    Provisional<verbena_device> running(made.release(), verbena_device_destroy);
    label.name = running->handle->name();
    label.worker = running->handle->worker();
    runtime->registry->add(std::move(label), running->handle->id(), running->handle->adapter());
    *device = running.release();
    return {};
  });
}

verbena_status verbena_device_attach(verbena_runtime* runtime, const char* socket,
                                     const verbena_device_config* config, verbena_device** device) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(runtime, "runtime"));
    VERBENA_TRY(given(socket, "socket"));
    VERBENA_TRY(given(device, "device"));
    auto ours = read_config(config);
    VERBENA_TRY(ours);
    auto settings = read_settings<DeviceSettings>(*ours);
    VERBENA_TRY(settings);
    if (settings->given.size() > settings->given.count("model")) {
      return failure("an attached device's settings are the daemon's");
    }
    auto wiring = wiring_for(*ours, {});
    VERBENA_TRY(wiring);

    auto attached = AttachedDevice::attach(socket, settings->model, std::move(wiring->interrupts),
                                           runtime->thread_started);
    VERBENA_TRY(attached);
    *device = new verbena_device{.runtime = runtime, .attached = std::move(*attached)};
    ++runtime->devices;
    return {};
  });
}

verbena_status verbena_device_destroy(verbena_device* device) {
  return waiting_call([&]() -> Result<> {
    if (device == nullptr) return {};
    if (device->handle) {
      await_fence([&](Fence fence) {
        caf::anon_send(device->handle->adapter(), Destroy{std::move(fence)});
      });
    }
    verbena_runtime* runtime = device->runtime;
    if (device->handle) runtime->registry->remove(device->handle->adapter());
    delete device;
    --runtime->devices;
    return {};
  });
}

verbena_status verbena_device_reset(verbena_device* device) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(device, "device"));
    if (device->attached) return without_value(await_attached(device, &AttachedDevice::reset));
    return await_adapter(device, Reset{});
  });
}

verbena_status verbena_device_reset_async(verbena_device* device, verbena_done done, void* opaque) {
  return call([&]() -> Result<> {
    VERBENA_TRY(given(device, "device"));
    VERBENA_TRY(given(done, "done"));
    if (device->attached) {
      device->attached->reset(calling_back(done, opaque));
    } else {
      ask(device->handle->adapter(), Reset{}, calling_back_without_value(done, opaque));
    }
    return {};
  });
}

verbena_status verbena_device_fault(verbena_device* device, const char* action) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(device, "device"));
    VERBENA_TRY(given(action, "action"));
    if (device->attached) return failure("an attached device gets its faults from `verbena fault`");
    const control::ListedDevice target{.id = device->handle->id(),
                                       .adapter = device->handle->adapter()};
    return await<void>([&](const Callback<>& then) {
      control::inject_fault(device->runtime->registry->list(), target, action, then);
    });
  });
}

const char* verbena_device_model(const verbena_device* device) {
  if (device == nullptr) return "";
  const Model& model = device->handle ? device->handle->model() : device->attached->model();
  return name_of(model.kind());
}

verbena_status verbena_frame_receive(verbena_device* device, const void* frame, size_t size) {
  return call([&]() -> Result<> {
    constexpr long most_frames_under_way = 1024;
    VERBENA_TRY(given(device, "device"));
    VERBENA_TRY(given(frame, "frame"));
    if (!device->frame_credit || !device->handle->port()) {
      return failure("the device has no Ethernet port whose frames go to frame_sent");
    }
    if (size < ethernet_header_size || size > max_frame_size) {
      return failure("a frame has {} to {} bytes, not {}", ethernet_header_size, max_frame_size,
                     size);
    }
    if (device->frame_credit.use_count() > most_frames_under_way) return {};
    const auto* bytes = static_cast<const std::byte*>(frame);
    const Frame copy = std::make_shared<const FrameBytes>(bytes, bytes + size);
    caf::anon_send(device->handle->port(),
                   FramesFromVmm{{PortSide::uplink, {copy}, device->frame_credit}});
    return {};
  });
}
