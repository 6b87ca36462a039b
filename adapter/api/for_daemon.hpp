#pragma once

// What the daemon needs of the library to pass its devices to a successor, and no VMM does.

#include <functional>

#include "adapter/include/verbena.h"
#include "base/log.hpp"
#include "base/parcel.hpp"
#include "base/unix_socket.hpp"

namespace verbena::api {

/// `verbena_device_create`. With inherited `holdings`, the device leaves them alone until it has
/// been paused and resumed, and its uplink released.
verbena_status create_device(verbena_runtime* runtime, const verbena_device_config* config,
                             Holdings* holdings, verbena_device** device);

/// Serves the control socket of a runtime that was made with none.
verbena_status open_control(verbena_runtime* runtime, UnixListener listener, bool allows_capture,
                            const Log& log, std::function<void(UniqueFd)> successor_came);
void close_control(verbena_runtime* runtime);

// Each waits for the same call of the device's `ethernet::Uplink`, if it has one.
void hold_uplink(const verbena_device* device, bool is_held);
void pack_uplink(const verbena_device* device, Parcel& parcel);
void unpack_uplink(const verbena_device* device, Parcel& parcel);

}  // namespace verbena::api
