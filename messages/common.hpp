// The messages that several kinds of actor take.
#pragma once

#include <atomic>
#include <memory>

#include "base/fence.hpp"
#include "base/mapping.hpp"
#include "messages/shortcut.hpp"
#include "messages/types/region.hpp"

namespace verbena::msg {

/// End. Hold the fence until nothing can touch your memory or name you.
struct Destroy {
  Fence fence;
};

/// Drop the fence: all that the sender sent before has then been handled.
struct Barrier {
  Fence fence;
};

// ---- To the adapter, which passes them on to the device ----

struct MapMemory {
  GuestAddress address{};
  std::span<std::byte> host;
  bool writable = true;
  std::shared_ptr<Mapping> owned;  // if the library mapped `host` itself; the device takes it out
};

struct UnmapMemory {
  GuestAddress address{};
  std::uint64_t size = 0;
};

/// Free all that the guest made.
struct Reset {};

/// Fails with ECANCELED if the count of those who wait for the report falls to zero.
struct InspectDevice {
  std::shared_ptr<const std::atomic<std::uint32_t>> waiting;  // null for one who never gives up
};

// ---- To queues ----

struct InspectQueue {};

/// A doorbell whose guest waits: hold the fence until the host's NIC has the receives, or the
/// sanitizer has seen the sends.
struct AwaitDoorbell {
  QueueId queue;
  Fence fence;
};

/// The VMM takes these ranges back. Fail if your rings are in them.
struct MemoryLost {
  std::shared_ptr<const HostRanges> ranges;
  Fence fence;
};

/// While suspended, leave guest memory alone. Hold the fence until that is so.
struct Suspend {
  bool suspended = false;
  Fence fence;
};

}  // namespace verbena::msg
