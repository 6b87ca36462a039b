#pragma once

#include <caf/actor_control_block.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <typeinfo>

#include "base/fence.hpp"
#include "base/time.hpp"
#include "messages/actor_state.hpp"
#include "messages/interfaces.hpp"
#include "messages/types/reports.hpp"

namespace verbena {

class Envelope;

/// While it lives, its actor gets `Readable` whenever the descriptor is ready.
using Watch = std::shared_ptr<void>;

/// An actor as its own state sees it: what its worker does for it.
class ActorContext {
 public:
  virtual ~ActorContext() = default;

  virtual caf::strong_actor_ptr handle() const = 0;
  virtual WorkerId worker() const = 0;
  virtual TimePoint now() const = 0;

  /// Asks for one `Wake`, no later than `time`. An actor has one timer, which keeps the earliest
  /// request and ends with the actor.
  virtual void wake_at(TimePoint time) = 0;
  /// Asks for one `Resume`, behind the worker's other messages. Long work goes on this way.
  virtual void resume_later() = 0;
  /// Long work asks after each slice whether it may do another. If not, a `Resume` will follow.
  virtual bool turn_lasts() = 0;
  /// `events` are epoll's, level-triggered. Drop the watch before the descriptor is closed.
  [[nodiscard]] virtual Watch watch(int fd, std::uint32_t events) = 0;

  /// Once the fence has passed, `rest` runs in a handler of this actor, unless that has ended.
  /// What `rest` holds is kept until then either way.
  virtual Fence fence_then(std::function<void()> rest) = 0;
  /// Holds `fence` until each other worker has left the handler that it is in now.
  virtual void fence_workers(const Fence& fence) = 0;

  /// The agent of this actor's worker.
  virtual const WorkerAgentActor& agent() const = 0;

  /// None of its device's actors has a message waiting, or waits for a fence.
  virtual bool device_is_at_rest() const = 0;

  /// Ends the actor after this handler. Its state is destroyed, and later messages are dropped.
  virtual void quit() = 0;
  virtual bool has_ended() const = 0;
  virtual ActorReport report() const = 0;

  // For shortcut.hpp.

  /// For any thread.
  virtual void accept(Envelope& envelope) = 0;
  /// The state, if this thread may run one of its handlers at once. `leave` must then follow.
  virtual ActorState* enter(const std::type_info& message) = 0;
  virtual void leave() = 0;
};

}  // namespace verbena
