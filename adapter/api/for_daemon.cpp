#include "adapter/api/for_daemon.hpp"

#include "adapter/api/api.hpp"
#include "messages/ethernet.hpp"

namespace verbena::api {
namespace {

void tend_uplink(const verbena_device* device, std::function<void(ethernet::Uplink&)> work) {
  const EthernetActor& port = device->handle->port();
  if (!port) return;
  await_fence([&](Fence fence) {
    caf::anon_send(port, TendUplink{std::move(work), std::move(fence)});
  });
}

}  // namespace

verbena_status open_control(verbena_runtime* runtime, UnixListener listener, bool allows_capture,
                            const Log& log, std::function<void(UniqueFd)> successor_came) {
  return call([&]() -> Result<> {
    runtime->control =
        std::make_unique<control::Server>(std::move(listener), *runtime->registry, allows_capture,
                                          runtime->thread_started, log, std::move(successor_came));
    return {};
  });
}

void close_control(verbena_runtime* runtime) {
  if (runtime != nullptr) runtime->control.reset();
}

void hold_uplink(const verbena_device* device, bool is_held) {
  tend_uplink(device, [=](ethernet::Uplink& uplink) { uplink.set_held(is_held); });
}

void pack_uplink(const verbena_device* device, Parcel& parcel) {
  tend_uplink(device, [&](ethernet::Uplink& uplink) { uplink.pack(parcel); });
}

void unpack_uplink(const verbena_device* device, Parcel& parcel) {
  tend_uplink(device, [&](ethernet::Uplink& uplink) { uplink.unpack(parcel); });
}

}  // namespace verbena::api
