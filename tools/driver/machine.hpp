#pragma once

// The whole driver, and the two bundles that most of its users start from.

#include "tools/driver/api_handles.hpp"
#include "tools/driver/connect.hpp"
#include "tools/driver/pvrdma/queues.hpp"

namespace verbena::driver {

struct MachineOptions {
  Settings settings;                   // the device's
  std::vector<std::string> addresses;  // become GIDs 0, 1, …
  GuestOptions guest;
  verbena_device_config callbacks{};
};

/// A device, with a guest that has probed it and bound its addresses.
struct Machine {
  /// The guest has the driver for the model that the settings choose.
  static Result<std::unique_ptr<Machine>> boot(verbena_runtime* runtime,
                                               const MachineOptions& options);
  /// On a device that the caller made, so the options' settings and callbacks are not used.
  static Result<std::unique_ptr<Machine>> boot(std::unique_ptr<Bus> bus,
                                               const MachineOptions& options);
  verbena_stats stats() const { return bus->stats(); }

  Device device;  // empty if the caller made it
  std::unique_ptr<Bus> bus;
  std::unique_ptr<Guest> guest;
};

enum class Privilege : std::uint8_t { user, kernel };

/// A context with one PD and one CQ.
struct Process {
  static Result<Process> start(Guest& guest, std::uint32_t cq_entries = 256,
                               Privilege privilege = Privilege::user);
  Result<std::unique_ptr<Qp>> create_qp(const QpOptions& options = {}) const {
    return Qp::create(*pd, *cq, *cq, options);
  }

  std::unique_ptr<Context> context;
  std::unique_ptr<Pd> pd;
  std::unique_ptr<Cq> cq;
};

}  // namespace verbena::driver
