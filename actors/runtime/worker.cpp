#include "actors/runtime/worker.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <thread>

#include "base/thread.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;

// One pass runs this many messages and then one turn of long work, so a small message's whole chain
// of hops waits for one turn at most. While long work waits, the messages' time is bounded too.
constexpr int messages_per_pass = 16;
constexpr Duration longest_pass = 2us;

// Long work keeps the worker for twice the time that it has waited, so no flood of messages takes
// half of it. A longer turn would push another guest's buffers out of the core's cache.
constexpr int turn_per_wait = 2;
constexpr Duration longest_turn = 6us;
// With nothing else to do, it only has to stop for a look at the descriptors.
constexpr Duration longest_turn_alone = 30us;

constexpr Duration busy_poll_period = 20us;

// After this, a spin lets other threads have the CPU: one of them may be bringing the next
// doorbell.
constexpr Duration greedy_spin = 2us;
constexpr int looks_per_wait = 16;

}  // namespace

Result<std::unique_ptr<Worker>> Worker::create(WorkerId id, Duration spin) {
  UniqueFd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return system_failure("epoll_create1");
  UniqueFd alarm(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!alarm) return system_failure("eventfd");
  // Edge-triggered, so that the counter need never be read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = alarm.get()}};
  if (::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, alarm.get(), &event) != 0) {
    return system_failure("epoll_ctl");
  }
  // Without this call a worker could neither sleep nor hear its descriptors.
  const timespec no_wait{};
  if (::epoll_pwait2(epoll.get(), &event, 1, &no_wait, nullptr) < 0 && errno != EINTR) {
    return system_failure("epoll_pwait2, which needs Linux 5.11");
  }
  return std::make_unique<Worker>(id, spin, std::move(epoll), std::move(alarm));
}

Worker::Worker(WorkerId id, Duration spin, UniqueFd epoll, UniqueFd alarm)
    : Executor(id), spin_(spin), epoll_(std::move(epoll)), alarm_(std::move(alarm)) {}

void Worker::run() {
  const RecyclingScope recycling;
  const Running running(*this);
  TimePoint last_work;
  TimePoint last_poll;
  while (!stopping_.load(std::memory_order_relaxed)) {
    first_slice_ended_.reset();
    bool worked = take_inbox();
    if (!with_messages_.empty()) run_messages();
    if (!with_deferred_.empty()) {
      run_deferred();
      if (!with_messages_.empty() && awaiting_turns_ == 0) run_messages();
      worked = true;
    }

    // With nothing to time, the next doorbell need not wait for a look at the clock.
    if (worked && !next_timer() && watchers_.empty() && await_inbox()) continue;

    const TimePoint time = now();
    fire_timers(time);
    const bool busy = !with_messages_.empty();
    if (!watchers_.empty() && (!busy || time - last_poll > busy_poll_period)) {
      last_poll = time;
      worked |= poll(Duration::zero());
    }

    if (worked) {
      last_work = time;
    } else if (!busy && time - last_work < spin_) {
      time - last_work < greedy_spin ? void(await_inbox()) : std::this_thread::yield();
    } else if (!busy && sleep()) {
      last_work = now();
    }
  }
}

bool Worker::await_inbox() const {
  if (!with_messages_.empty() || !with_deferred_.empty()) return false;
  for (int look = 0; look < looks_per_wait; ++look) {
    if (inbox_.load(std::memory_order_relaxed) != nullptr) return true;
    relax_cpu();
  }
  return false;
}

bool Worker::has_work_for(const ActorGroup& group) const {
  return group.oldest != nullptr || !group.deferred.empty();
}

// What else is deferred is short, as a pass over polled doorbells is, and waits one turn at most.
bool Worker::turn_lasts(ActorSlot& actor) {
  const TimePoint time = now();
  TimePoint& turn_ends = actor.group()->turn_ends;
  if (!first_slice_ended_) first_slice_ended_ = time;
  const bool is_wanted = inbox_.load(std::memory_order_relaxed) != nullptr ||
                         !with_messages_.empty() || awaiting_turns_ > 0 ||
                         next_timer().value_or(TimePoint::max()) <= time;
  const Duration most = with_deferred_.empty() ? longest_turn_alone : longest_turn;
  if (time < turn_ends || (!is_wanted && time - *first_slice_ended_ < most)) return true;
  turn_ends = time;
  if (!actor.set_awaits_turn(true)) ++awaiting_turns_;
  return false;
}

void Worker::stop() {
  stopping_ = true;
  ::eventfd_write(alarm_.get(), 1);
}

bool Worker::drain() {
  const Running running(*this);
  take_inbox();
  const bool any = !with_messages_.empty() || !with_deferred_.empty();
  run_messages();
  if (!with_deferred_.empty()) run_deferred();
  return any;
}

[[gnu::flatten]] void Worker::post(Envelope& envelope) {
  if (running() == this) return queue(envelope);
  void* before = nullptr;
  do {
    envelope.link(before == this ? nullptr : static_cast<Envelope*>(before));
  } while (!inbox_.compare_exchange_weak(before, &envelope, std::memory_order_acq_rel));
  if (before == this) ::eventfd_write(alarm_.get(), 1);
}

void Worker::queue(Envelope& envelope) {
  ActorSlot& actor = ActorSlot::of(envelope);
  ActorGroup& group = *actor.group();
  actor.count_queued();
  envelope.link(nullptr);
  if (group.oldest == nullptr) {
    group.oldest = &envelope;
    with_messages_.push_back(&group);
  } else {
    group.newest->link(&envelope);
  }
  group.newest = &envelope;
}

bool Worker::take_inbox() {
  const auto* newest = static_cast<const Envelope*>(inbox_.load(std::memory_order_acquire));
  if (newest == nullptr) return false;
  newest->prefetch();
  Envelope* oldest = nullptr;
  auto* envelope = static_cast<Envelope*>(inbox_.exchange(nullptr, std::memory_order_acq_rel));
  while (envelope != nullptr) {
    Envelope* older = envelope->next();
    envelope->link(oldest);
    oldest = std::exchange(envelope, older);
  }
  while (oldest != nullptr) queue(*std::exchange(oldest, oldest->next()));
  return true;
}

[[gnu::flatten, gnu::noinline]] void Worker::run_messages() {
  const TimePoint began = awaiting_turns_ > 0 ? now() : TimePoint{};
  for (int count = 0; count < messages_per_pass && !with_messages_.empty(); ++count) {
    ActorGroup& group = *with_messages_.take_front();
    Envelope& envelope = *std::exchange(group.oldest, group.oldest->next());
    if (group.oldest != nullptr) with_messages_.push_back(&group);
    ActorSlot::deliver(envelope);
    if (with_messages_.empty()) return;
    if (awaiting_turns_ > 0 && now() - began > longest_pass) return;
    // Or another guest's doorbell would wait for all the messages of a command. But while long work
    // waits for its slice, a flood must not be able to fill each pass.
    if (with_deferred_.empty()) take_inbox();
  }
}

void Worker::defer(ActorSlot& actor) {
  ActorGroup& group = *actor.group();
  if (group.deferred.empty()) with_deferred_.push_back(&group);
  group.deferred.push_back(&actor);
}

void Worker::run_deferred() {
  ActorGroup& group = *with_deferred_.take_front();
  ActorSlot& actor = *group.deferred.take_front();
  if (!group.deferred.empty()) with_deferred_.push_back(&group);
  if (!actor.set_awaits_turn(false)) {
    return with_messages_.empty() ? actor.resume_at_once() : actor.resume();
  }
  --awaiting_turns_;
  const TimePoint time = now();
  const Duration waited = std::max(time - group.turn_ends, Duration::zero());
  group.turn_ends = time + std::min(turn_per_wait * waited, longest_turn);
  first_slice_ended_.reset();
  actor.resume_at_once();
}

Watch Worker::watch(ActorSlot& actor, int fd, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    throw std::system_error(errno, std::generic_category(), "epoll_ctl");
  }
  watchers_[fd] = {&actor};
  return {&actor, [this, fd](void* /*actor*/) {
            ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
            watchers_.erase(fd);
          }};
}

bool Worker::poll(std::optional<Duration> timeout) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout.value_or(0s));
  const timespec limit{seconds.count(), (timeout.value_or(0s) - seconds).count()};
  std::array<epoll_event, 32> events;
  const int count = ::epoll_pwait2(epoll_.get(), events.data(), events.size(),
                                   timeout ? &limit : nullptr, nullptr);
  for (int i = 0; i < count; ++i) {
    const int fd = events[i].data.fd;
    const auto watcher = watchers_.find(fd);
    if (watcher == watchers_.end() || !watcher->second.pending.expired()) continue;
    // The descriptor stays ready until the handler has run, and is not announced again till then.
    Readable readable{fd, events[i].events, std::allocate_shared<bool>(Recycling<bool>{})};
    watcher->second.pending = readable.pending;
    watcher->second.actor->tell(std::move(readable));
  }
  return count > 0;
}

bool Worker::sleep() {
  void* expected = nullptr;
  if (!inbox_.compare_exchange_strong(expected, this, std::memory_order_acq_rel)) return true;
  std::optional<Duration> timeout;
  if (const auto timer = next_timer()) timeout = std::max(Duration::zero(), *timer - now());
  const bool woken = poll(timeout);
  expected = this;
  inbox_.compare_exchange_strong(expected, nullptr, std::memory_order_acq_rel);
  return woken;
}

}  // namespace verbena
