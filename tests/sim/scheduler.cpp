#include "tests/sim/scheduler.hpp"

#include <fmt/format.h>

#include "tests/sim/violation.hpp"

namespace verbena::sim {

using namespace std::chrono_literals;

class Scheduler::SimulatedWorker final : public Executor {
 public:
  SimulatedWorker(Scheduler& scheduler, WorkerId id) : Executor(id), scheduler_(scheduler) {}

  void post(Envelope& envelope) override {
    ActorSlot::of(envelope).count_queued();
    scheduler_.launch(&envelope, ActorSlot::of(envelope));
  }
  void defer(ActorSlot& slot) override { scheduler_.launch(nullptr, slot); }
  Watch watch(ActorSlot& /*slot*/, int /*fd*/, std::uint32_t /*events*/) override {
    throw std::logic_error("a simulation has no descriptors");
  }
  TimePoint now() const override { return scheduler_.now(); }
  bool has_work_for(const ActorGroup& group) const override {
    return std::ranges::any_of(scheduler_.travelling_, [&](const Travelling& each) {
      return each.receiver->group().get() == &group;
    });
  }
  bool may_nest() override { return scheduler_.nest(); }

  TimePoint busy_until;

 private:
  Scheduler& scheduler_;
};

Scheduler::Scheduler(std::uint32_t workers, std::uint64_t seed, std::uint32_t stall_one_in)
    : dice_(seed), stall_one_in_(stall_one_in) {
  for (std::uint32_t index = 0; index < workers; ++index) {
    workers_.push_back(std::make_unique<SimulatedWorker>(*this, WorkerId{index}));
  }
}

Scheduler::~Scheduler() = default;

std::vector<Executor*> Scheduler::executors() const {
  std::vector<Executor*> executors;
  executors.reserve(workers_.size());
  for (const auto& worker : workers_) executors.push_back(worker.get());
  return executors;
}

Duration Scheduler::draw_delay(Duration usual) {
  const bool stalls = stall_one_in_ != 0 && dice_.one_in(stall_one_in_);
  return Duration(1 + dice_.below(usual.count())) * (stalls ? 1000 : 1);
}

void Scheduler::launch(Envelope* envelope, ActorSlot& receiver) {
  // Any vCPU may be the one that announces doorbells, and a timer has no sender.
  const bool keeps_order = envelope != nullptr && envelope->type() != typeid(DoorbellsRung) &&
                           envelope->type() != typeid(Wake);
  const Executor* executor = Executor::running();
  const ActorSlot* from =
      executor != nullptr && executor->current != nullptr ? executor->current : running_;
  const caf::actor_id sender = from != nullptr ? from->handle()->id() : 0;
  TimePoint due = (running_ != nullptr ? handler_end_ : now_) + draw_delay(4us);
  for (const Travelling& ahead : travelling_) {
    if (keeps_order && ahead.keeps_order && ahead.sender == sender && ahead.receiver == &receiver) {
      due = std::max(due, ahead.due);
    }
  }
  travelling_.push_back({due, envelope, sender, &receiver, receiver.handle(), keeps_order});
}

bool Scheduler::nest() {
  if (dice_.one_in(2)) return false;
  *std::exchange(work_end_, std::make_shared<TimePoint>(handler_end_)) = now_;
  return true;
}

bool Scheduler::carries(const std::type_info& message) const {
  return std::any_of(travelling_.begin(), travelling_.end(), [&](const Travelling& each) {
    return each.envelope != nullptr && each.envelope->type() == message;
  });
}

TimePoint Scheduler::start_of(const Travelling& item) const {
  return std::max(item.due, workers_[raw(item.receiver->worker())]->busy_until);
}

bool Scheduler::step(TimePoint limit) {
  const auto next = std::min_element(
      travelling_.begin(), travelling_.end(), [this](const Travelling& a, const Travelling& b) {
        return std::pair(start_of(a), a.due) < std::pair(start_of(b), b.due);
      });
  const TimePoint start = next == travelling_.end() ? TimePoint::max() : start_of(*next);
  TimePoint timer = TimePoint::max();
  for (const auto& worker : workers_) timer = std::min(timer, worker->next_timer().value_or(timer));

  now_ = std::max(now_, std::min({start, timer, limit}));
  if (std::min(start, timer) > limit) return false;
  if (timer <= start) {
    for (const auto& worker : workers_) {
      const Executor::Running running(*worker);
      worker->fire_timers(now_);
    }
    return true;
  }
  const Travelling item = std::move(*next);
  travelling_.erase(next);
  deliver(item);
  if (after_step) after_step();
  return true;
}

void Scheduler::deliver(const Travelling& item) {
  ActorSlot& slot = *item.receiver;
  const std::string_view name = item.envelope != nullptr ? item.envelope->type().name() : "turn";
  ++steps_;
  digest_ = (digest_ * 31 + name.size()) * 1'000'003 + now_.time_since_epoch().count();
  if (tracing) {
    fmt::print("{:>12} ns  worker {}  {} -> {}  {}\n", now_.time_since_epoch().count(),
               raw(slot.worker()), item.sender, item.keeps_receiver->id(), name);
  }

  handler_end_ = workers_[raw(slot.worker())]->busy_until = now_ + draw_delay(1us);
  const Executor::Running running(*workers_[raw(slot.worker())]);
  work_end_ = std::make_shared<TimePoint>(handler_end_);
  running_ = item.receiver;
  item.envelope != nullptr ? ActorSlot::deliver(*item.envelope) : slot.resume();
  if (slot.group().get() == doomed_ && dice_.one_in(4)) {
    doomed_ = nullptr;
    slot.crash(injected_crash);
  }
  running_ = nullptr;
}

bool Scheduler::run_until(const std::function<bool()>& done, Duration patience) {
  if (meanwhile) std::exchange(meanwhile, nullptr)();
  const TimePoint limit = now_ + patience;
  while (!done()) {
    if (!step(limit)) return false;
  }
  return true;
}

void Scheduler::run_for(Duration time) {
  run_until([] { return false; }, time);
}

}  // namespace verbena::sim
