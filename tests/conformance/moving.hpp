#pragma once

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

/// With the guest's memory mapped from its file, and so at other host addresses than before.
inline Device device_over(const Ram& ram, verbena_runtime* runtime, const Settings& settings) {
  Device device = must(create_device(runtime, settings));
  must(outcome(
      verbena_memory_map_fd(device.get(), ram.address(), ram.bytes().size(), ram.fd(), 0, 0)));
  return device;
}

/// Pauses the guest's device, saves it and ends it.
inline Bytes take_away(const Side& side) {
  must(outcome(verbena_device_pause(side.machine->device.get())));
  Bytes state = must(save_state(side.machine->device.get()));
  side.machine->device.reset();
  return state;
}

/// The guest goes on with this device, which is paused.
inline void plug_in(const Side& side, Device device) {
  must(static_cast<ApiBus&>(*side.machine->bus).move_to(device.get()));
  side.machine->device = std::move(device);
}

inline void resume(const Side& side) {
  must(outcome(verbena_device_resume(side.machine->device.get())));
}

}  // namespace verbena::conformance
