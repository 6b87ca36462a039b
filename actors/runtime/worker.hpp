#pragma once

#include <atomic>
#include <unordered_map>

#include "actors/runtime/actor_slot.hpp"
#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena {

/// One thread's loop. It runs handlers to completion, so a hop between its actors costs a queue
/// push and no wake-up; it polls descriptors and timers too. After work from outside it spins a
/// little, then sleeps in epoll.
class Worker final : public Executor {
 public:
  static Result<std::unique_ptr<Worker>> create(WorkerId id, Duration spin);
  Worker(WorkerId id, Duration spin, UniqueFd epoll, UniqueFd alarm);

  void run();
  /// For any thread.
  void stop();
  /// Once `run` has returned: delivers what is left, and says whether there was any.
  bool drain();

  void post(Envelope& envelope) override;
  void defer(ActorSlot& actor) override;
  Watch watch(ActorSlot& actor, int fd, std::uint32_t events) override;
  TimePoint now() const override { return std::chrono::steady_clock::now(); }
  bool has_work_for(const ActorGroup& group) const override;
  bool turn_lasts(ActorSlot& actor) override;

 private:
  struct Watcher {
    ActorSlot* actor;
    std::weak_ptr<void> pending;
  };

  void queue(Envelope& envelope);
  /// Spins for a fraction of a microsecond, if it has nothing else to do.
  bool await_inbox() const;
  bool take_inbox();
  void run_messages();
  void run_deferred();
  bool poll(std::optional<Duration> timeout);
  bool sleep();

  Duration spin_;
  UniqueFd epoll_;
  UniqueFd alarm_;
  Fifo<ActorGroup*> with_messages_;
  Fifo<ActorGroup*> with_deferred_;
  std::uint32_t awaiting_turns_ = 0;            // deferred actors whose long work has yielded
  std::optional<TimePoint> first_slice_ended_;  // in this turn
  std::unordered_map<int, Watcher> watchers_;
  std::atomic<bool> stopping_{false};

  /// Messages from other threads, newest first; or the mark that this worker is asleep.
  alignas(64) std::atomic<void*> inbox_{nullptr};
};

}  // namespace verbena
