#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "device/model/model.hpp"
#include "device/model/queues.hpp"
#include "messages/actor_context.hpp"
#include "messages/quiet_doorbells.hpp"

namespace verbena {

/// The part of the adapter that finds posted work when user doorbells are shared memory.
///
/// A doorbell can be overwritten unseen, but only by a later one of the same context, which is
/// seen. So each pass reads the contexts' words and the tails of the queues that are busy, and a
/// context that has rung has all its queues swept soon after. An idle guest costs no sweep.
class DoorbellWatcher {
 public:
  /// The last argument is true for the first of a pass.
  using Ring = std::function<void(QueueId, Doorbell, bool)>;

  DoorbellWatcher(std::shared_ptr<const MappedDoorbells> pages, Duration spin, Ring ring)
      : pages_(std::move(pages)), spin_(spin), ring_(std::move(ring)) {}

  void add(QueueId queue, ContextHandle context, std::shared_ptr<TailWatch> tails);
  void remove(QueueId queue);
  void lose(const HostRanges& ranges);

  /// One pass. It arranges the next through `self`, for as long as there are queues.
  void scan(ActorContext& self);

 private:
  struct Queue {
    QueueId id;
    ContextHandle context{};
    std::shared_ptr<TailWatch> tails;
    std::size_t place = 0;  // in its context's list
    TimePoint last_active{};
    bool busy = false;
  };

  struct Context {
    std::vector<Queue*> queues;
    std::optional<TimePoint> sweep_at;
  };

  static std::uint32_t key_of(QueueId queue) { return queue.handle << 2 | raw(queue.kind); }
  void scan_context(ContextHandle handle, Context& context, TimePoint now);
  void look_at(Queue& queue, TimePoint now);
  bool may_doze(Duration quiet) const;
  void doze(ActorContext& self);

  std::shared_ptr<const MappedDoorbells> pages_;
  Duration spin_;
  Ring ring_;
  std::unordered_map<std::uint32_t, Queue> queues_;
  std::map<ContextHandle, Context> contexts_;
  std::vector<Queue*> busy_;
  std::shared_ptr<const QuietDoorbells> dozing_;  // while the worker's agent watches in its place
  TimePoint last_active_{};
};

}  // namespace verbena
