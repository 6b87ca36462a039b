// The adapter's messages.
#pragma once

#include <optional>
#include <variant>

#include "messages/common.hpp"
#include "messages/faults.hpp"

namespace verbena {

class InterruptFd;
class TailWatch;

enum class PciSpace : std::uint8_t { config, msix, registers };

namespace msg {

/// A read, or a write of `written`. Its range was checked. The answer is the value read.
struct PciAccess {
  PciSpace space{};
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::optional<std::uint64_t> written;
};

struct SetInterruptFd {
  std::uint32_t vector = 0;
  std::shared_ptr<const InterruptFd> fd;
};

/// Hand over the device's trace, and record this from now on.
struct Retrace {
  TraceScope scope;
};

/// Pass this queue's doorbells, rung by its own context, to this actor.
struct AttachQueue {
  QueueId queue;
  ContextHandle context{};
  std::variant<QpShortcut, CqShortcut, SrqShortcut, EthernetShortcut> actor;
  std::shared_ptr<TailWatch> tails;  // of a queue whose doorbells are polled
  std::uint32_t produced = 0;        // of a CQ that was restored
};

/// The queue has ended: forget its doorbells, and its events that the guest has not been given.
struct DetachQueue {
  QueueId queue;
  Fence fence;
};

struct NotifyCq {
  CqHandle cq{};
};

struct RaiseEvent {
  AsyncEvent event{};
  QueueId queue;
};

}  // namespace msg
}  // namespace verbena
