#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "actors/device/gid_keeper.hpp"
#include "actors/device_handle.hpp"
#include "actors/runtime/actor_system.hpp"
#include "backend/ethernet/uplink.hpp"
#include "config/settings.hpp"
#include "device/pci/interrupts.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena {

struct DeviceWiring {
  InterruptWiring interrupts;
  GidCallback gid_changed;
  std::unique_ptr<Backend> backend;  // if empty, the one that the settings name
  ethernet::FrameCallback frame_sent;
  FindingCallback found;
  Holdings* holdings = nullptr;  // of a device that may pass from one process to another
};

/// The actors of one runtime on its executors: the fabric, the agents, and devices on request.
/// It never waits, so a simulation can drive it on one thread.
class ActorRuntime {
 public:
  /// `spin` is how long polled doorbells are watched without a pause after work.
  ActorRuntime(std::vector<Executor*> executors, Log log, Duration spin = {},
               ThreadHook thread_hook = {});

  /// For any thread but a worker: opening a backend may block.
  Result<std::unique_ptr<DeviceHandle>> create_device(DeviceSettings settings, DeviceWiring wiring);
  /// After the last device has ended. The executors must be drained before this object goes.
  void shut_down(const Fence& fence) const { caf::anon_send(fabric_, Destroy{fence}); }
  const std::vector<WorkerAgentActor>& agents() const { return *agents_; }

 private:
  struct Placement {
    std::uint32_t serial;
    FabricId fabric;
  };

  Placement place(const std::string& fabric);

  ActorSystem system_;
  std::vector<Executor*> executors_;
  Log log_;
  ThreadHook thread_hook_;  // for the threads of backends
  Duration spin_;
  std::shared_ptr<std::vector<WorkerAgentActor>> agents_;
  std::vector<std::shared_ptr<const RouteTable>> routes_;  // by worker
  std::vector<std::shared_ptr<const TapSlot>> taps_;       // by worker
  FabricActor fabric_;

  std::mutex placing_;  // several threads of a VMM may create devices at once
  std::uint32_t devices_created_ = 0;
  std::map<std::string, FabricId> fabric_ids_;
};

}  // namespace verbena
