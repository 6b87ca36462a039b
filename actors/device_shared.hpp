#pragma once

#include <caf/send.hpp>
#include <memory>

#include "backend/faults/partition.hpp"
#include "backend/retry_policy.hpp"
#include "base/log.hpp"
#include "device/pending_doorbells.hpp"
#include "device/tables.hpp"
#include "messages/adapter.hpp"
#include "messages/device.hpp"

namespace verbena {

class CommandFaults;
class RingLoader;
class Sanitizer;

/// All that a device's actors share. They run on one worker, so they need no lock for it.
struct DeviceShared {
  Log log;
  AdapterShortcut adapter;
  DeviceShortcut device;
  std::shared_ptr<const DeviceTables> tables;  // the device's
  FastRegions fast_regions;
  std::shared_ptr<PendingDoorbells> doorbells;              // the adapter's
  std::shared_ptr<const MappedDoorbells> mapped_doorbells;  // in `poll` mode
  std::shared_ptr<const XrcDirectory> xrc_srqs;             // the device's
  std::shared_ptr<const Partition> partition;               // the device's
  EndlessRetriers endless_retriers;
  Keys logged_keys = Keys::hidden;
  std::shared_ptr<Sanitizer> sanitizer;           // null unless `sanitize` is set
  std::shared_ptr<CommandFaults> command_faults;  // the adapter's
  const RingLoader& ring_loader;

  /// The kernel's doorbells are always trapped.
  bool is_polled(ContextHandle owner) const {
    return mapped_doorbells && owner != ContextHandle::kernel;
  }

  void raise(AsyncEvent event, QueueId queue) const {
    caf::anon_send(adapter.handle(), RaiseEvent{event, queue});
  }

  void fail_users(QueueId queue, std::optional<QpHandle> only = {}) const {
    caf::anon_send(device.handle(), QueueFailed{queue, only});
  }

  /// A queue's last act: its doorbells and events stop, and the device keeps its counts.
  void retire(QueueId queue, const Traffic& traffic, const Fence& fence) const {
    caf::anon_send(adapter.handle(), DetachQueue{queue, fence});
    caf::anon_send(device.handle(), Retired{queue, traffic});
  }
};

using DeviceSharedPtr = std::shared_ptr<const DeviceShared>;

}  // namespace verbena
