#pragma once

#include <atomic>
#include <caf/scheduled_actor.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/executor.hpp"
#include "actors/runtime/trace_ring.hpp"
#include "base/fifo.hpp"

namespace verbena {

/// The actors of one device. They share a worker, on which groups take turns, so that a guest with
/// many QPs gets no more of it than a guest with one.
struct ActorGroup {
  using Agents = std::shared_ptr<const std::vector<WorkerAgentActor>>;

  ActorGroup(ActorSystem& actor_system, Executor& home, Agents all_agents = {})
      : system(actor_system), executor(home), agents(std::move(all_agents)) {}

  ActorSystem& system;
  Executor& executor;
  Agents agents;  // by worker
  std::atomic<std::uint32_t> live_actors{0};
  const std::shared_ptr<const void> fences =
      std::make_shared<char>();  // each open one holds a copy

  // The worker's queues.
  Envelope* oldest = nullptr;
  Envelope* newest = nullptr;
  Fifo<ActorSlot*> deferred;
  TimePoint turn_ends;  // of its long work; once that has yielded, when it did

  TraceRing trace;
};

/// Pins a CAF actor to its group's executor, and holds its state. Each message waits in the
/// executor's queue, and goes into CAF's mailbox only when its turn has come. So only one thread
/// touches a mailbox, and CAF's messages and the short cut's keep their order.
class ActorSlot : public ActorContext {
 public:
  ActorSlot(caf::scheduled_actor& actor, std::shared_ptr<ActorGroup> group, ActorName name);

  static ActorSlot& of(const Envelope& envelope) { return static_cast<ActorSlot&>(envelope.to); }

  /// From here on the actor lives until it quits, whoever has its handle.
  void start(std::unique_ptr<ActorState> state);
  /// Ends an actor that was never sent a message, on the thread that started it.
  void abandon();

  const std::shared_ptr<ActorGroup>& group() const { return group_; }
  caf::scheduled_actor& actor() const { return actor_; }
  ActorState* state() const { return state_.get(); }

  // For the CAF actor.
  void enqueue(caf::mailbox_element_ptr element);
  void on_exit();

  // For the executor.
  void count_queued() { ++mailbox_depth_; }
  /// Handles and releases an envelope that was counted.
  static void deliver(Envelope& envelope);
  void resume();
  /// The same, but ahead of other actors' messages.
  void resume_at_once();
  template <class Event>
  void tell(Event event) {
    accept(*new DirectEnvelope<ActorState, Event>(*this, std::move(event)));
  }
  /// As if a handler had thrown.
  void crash(std::string_view cause);
  /// Says what it was before.
  bool set_awaits_turn(bool awaits) { return std::exchange(awaits_turn_, awaits); }

  caf::strong_actor_ptr handle() const final { return actor_.ctrl(); }
  WorkerId worker() const final { return executor_.id(); }
  TimePoint now() const final { return executor_.now(); }
  void wake_at(TimePoint time) final;
  void resume_later() final;
  bool turn_lasts() final;
  Watch watch(int fd, std::uint32_t events) final { return executor_.watch(*this, fd, events); }
  void fence_workers(const Fence& fence) final;
  bool device_is_at_rest() const final {
    return group_->fences.use_count() == 1 && !executor_.has_work_for(*group_);
  }
  const WorkerAgentActor& agent() const final { return group_->agents->at(raw(worker())); }
  void quit() final { quitting_ = true; }
  bool has_ended() const final { return !state_; }
  ActorReport report() const final { return {true, mailbox_depth_, messages_}; }

  void accept(Envelope& envelope) final;
  ActorState* enter(const std::type_info& message) final;
  void leave() final;

 private:
  class CafEnvelope;

  void begin_handler(const std::type_info& message);
  [[gnu::noinline]] void end();
  /// The last use of the slot: it may be gone when the result is.
  caf::strong_actor_ptr let_go_if_done();

  caf::scheduled_actor& actor_;
  Executor& executor_;
  std::shared_ptr<ActorGroup> group_;
  std::unique_ptr<ActorState> state_;
  caf::strong_actor_ptr keep_alive_;  // until it has ended and the executor has nothing for it
  ActorSlot* outer_ = nullptr;        // the actor in whose handler this one's runs
  TimePoint wake_at_ = TimePoint::max();
  std::uint64_t messages_ = 0;
  std::uint32_t mailbox_depth_ = 0;
  ActorName name_;
  std::uint8_t nesting_ = 0;  // 0 unless it is in a handler
  bool deferred_ = false;
  bool awaits_turn_ = false;
  bool quitting_ = false;
};

}  // namespace verbena
