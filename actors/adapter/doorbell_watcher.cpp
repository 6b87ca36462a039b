#include "actors/adapter/doorbell_watcher.hpp"

#include <algorithm>
#include <bit>
#include <caf/send.hpp>

namespace verbena {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_busy_queues = 64;
constexpr Duration busy_for = 10ms;

// A sweep costs a cache miss for each queue, so a big context is swept less often.
constexpr Duration sweep_delay = 1ms;
constexpr Duration sweep_delay_per_queue = 200ns;

// Once the spin is over, passes slow down as the quiet lasts.
constexpr Duration shortest_pause = 16'384ns;
constexpr Duration longest_pause = QuietDoorbells::period;
constexpr int quiet_per_pause = 8;

}  // namespace

void DoorbellWatcher::add(QueueId queue, ContextHandle context, std::shared_ptr<TailWatch> tails) {
  std::vector<Queue*>& list = contexts_[context].queues;
  const auto added = queues_.emplace(key_of(queue), Queue{queue, context, std::move(tails)});
  added.first->second.place = list.size();
  list.push_back(&added.first->second);
}

void DoorbellWatcher::remove(QueueId queue) {
  const auto found = queues_.find(key_of(queue));
  if (found == queues_.end()) return;
  Queue& gone = found->second;
  std::vector<Queue*>& list = contexts_[gone.context].queues;
  list.back()->place = gone.place;
  list[gone.place] = list.back();
  list.pop_back();
  if (list.empty()) contexts_.erase(gone.context);
  std::erase(busy_, &gone);
  queues_.erase(found);
  if (queues_.empty()) dozing_ = nullptr;
}

void DoorbellWatcher::lose(const HostRanges& ranges) {
  for (auto each = queues_.begin(); each != queues_.end();) {
    const Queue& queue = (each++)->second;
    if (queue.tails->touches(ranges)) remove(queue.id);
  }
}

void DoorbellWatcher::scan(ActorContext& self) {
  dozing_ = nullptr;
  if (queues_.empty()) return;
  const TimePoint now = self.now();
  for (Queue* queue : busy_) look_at(*queue, now);
  std::erase_if(busy_, [&](Queue* queue) {
    queue->busy = now - queue->last_active < busy_for;
    return !queue->busy;
  });
  for (auto& [handle, context] : contexts_) scan_context(handle, context, now);

  const Duration quiet = now - last_active_;
  if (quiet < spin_) return self.resume_later();
  if (may_doze(quiet)) return doze(self);
  // On a grid of powers of two, so that the idle devices of a worker wake it together.
  const Duration wanted = std::clamp(quiet / quiet_per_pause, shortest_pause, longest_pause);
  const Duration pause(std::bit_floor(static_cast<std::uint64_t>(wanted.count())));
  self.wake_at(now + pause - now.time_since_epoch() % pause);
}

bool DoorbellWatcher::may_doze(Duration quiet) const {
  return quiet / quiet_per_pause >= longest_pause && busy_.empty() &&
         std::ranges::none_of(contexts_,
                              [](const auto& each) { return each.second.sweep_at.has_value(); });
}

void DoorbellWatcher::doze(ActorContext& self) {
  QuietDoorbells doorbells{self, {}};
  for (const auto& each : contexts_) pages_->list_words(each.first, doorbells.words);
  dozing_ = std::make_shared<const QuietDoorbells>(std::move(doorbells));
  caf::anon_send(self.agent(), WatchQuietDoorbells{dozing_});
}

void DoorbellWatcher::scan_context(ContextHandle handle, Context& context, TimePoint now) {
  pages_->take(handle, [&](QueueId rung) {
    const auto named = queues_.find(key_of(rung));
    if (named != queues_.end() && named->second.context == handle) look_at(named->second, now);
    if (context.sweep_at) return;
    context.sweep_at = now + sweep_delay + sweep_delay_per_queue * context.queues.size();
  });
  if (!context.sweep_at || now < *context.sweep_at) return;
  context.sweep_at.reset();
  for (Queue* queue : context.queues) look_at(*queue, now);
}

void DoorbellWatcher::look_at(Queue& queue, TimePoint now) {
  const Doorbell moved = queue.tails->look();
  if (!moved.send && !moved.receive) return;
  ring_(queue.id, moved, last_active_ != now);
  last_active_ = queue.last_active = now;
  if (queue.busy || busy_.size() == most_busy_queues) return;
  queue.busy = true;
  busy_.push_back(&queue);
}

}  // namespace verbena
