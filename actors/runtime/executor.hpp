#pragma once

#include <caf/detail/simple_actor_clock.hpp>
#include <caf/execution_unit.hpp>
#include <optional>
#include <utility>

#include "messages/shortcut.hpp"

namespace verbena {

class ActorSlot;
struct ActorGroup;

/// CAF's execution unit, with a clock of its own: runs its actors, one at a time. `Worker` is the
/// real one; a simulation brings its own.
class Executor : public caf::execution_unit {
 public:
  /// While it lives, its thread is running this executor's actors.
  class Running {
   public:
    explicit Running(Executor& executor) : before_(std::exchange(running_, &executor)) {}
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;
    ~Running() { running_ = before_; }

   private:
    Executor* before_;
  };

  explicit Executor(WorkerId id) : id_(id) {}

  /// That of the calling thread, if any.
  static Executor* running() { return running_; }

  /// For any thread. It is to go to `ActorSlot::deliver`, after those from the same sender.
  virtual void post(Envelope& envelope) = 0;
  /// Calls `ActorSlot::resume` when other messages have had their turn.
  virtual void defer(ActorSlot& actor) = 0;
  virtual Watch watch(ActorSlot& actor, int fd, std::uint32_t events) = 0;
  virtual TimePoint now() const = 0;
  /// Besides the present handler. What another thread has only just posted need not count.
  virtual bool has_work_for(const ActorGroup& group) const = 0;

  /// Whether long work may do one more slice. If not, the actor is deferred next.
  virtual bool turn_lasts(ActorSlot& /*actor*/) { return false; }
  /// One more handler may run inside the present one.
  virtual bool may_nest() { return true; }

  /// Before its first actor is spawned.
  void join(caf::actor_system& system) { system_ = &system; }
  /// CAF calls it when a message has reached an actor's mailbox. `run_ready` must follow.
  void exec_later(caf::resumable* actor) override { ready_ = actor; }
  void run_ready();

  WorkerId id() const { return id_; }
  caf::actor_clock& clock() { return clock_; }
  std::optional<TimePoint> next_timer() const {
    const auto& timers = clock_.schedule();
    return timers.empty() ? std::nullopt : std::optional(timers.begin()->first);
  }
  void fire_timers(TimePoint now) {
    if (next_timer().value_or(TimePoint::max()) <= now) clock_.trigger_expired_timeouts();
  }

  ActorSlot* current = nullptr;  // the innermost actor that is in a handler

 private:
  class Clock final : public caf::detail::simple_actor_clock {
   public:
    explicit Clock(const Executor& executor) : executor_(executor) {}
    time_point now() const noexcept override { return executor_.now(); }

   private:
    const Executor& executor_;
  };

  static inline constinit thread_local Executor* running_ = nullptr;

  WorkerId id_;
  Clock clock_{*this};
  caf::resumable* ready_ = nullptr;
};

}  // namespace verbena
