#pragma once

#include <list>
#include <map>

#include "base/recycling.hpp"
#include "messages/types/saved_types.hpp"
#include "messages/types/verbs.hpp"

namespace verbena {

/// Events that wait for room in a ring of the guest's, in order. Each stands in it only once, so
/// it cannot outgrow the number of queues.
class EventBacklog {
 public:
  using Event = std::pair<QueueId, AsyncEvent>;

  void add(QueueId queue, AsyncEvent event) {
    const auto [place, is_new] = waiting_.try_emplace({queue, event});
    if (is_new) place->second = order_.insert(order_.end(), place->first);
  }

  Event take() {
    const Event oldest = order_.front();
    waiting_.erase(oldest);
    order_.pop_front();
    return oldest;
  }

  void forget(QueueId queue) {
    auto each = waiting_.lower_bound(Event{queue, AsyncEvent{}});
    while (each != waiting_.end() && each->first.first == queue) {
      order_.erase(each->second);
      each = waiting_.erase(each);
    }
  }

  bool empty() const { return order_.empty(); }
  std::size_t size() const { return order_.size(); }

  /// `may_wait` says whether such an event can be delivered.
  template <class Check>
  void persist(Archive& archive, Check may_wait) {
    std::vector<Event> events(order_.begin(), order_.end());
    archive.list(events, UINT32_MAX, "a count of events", [&](Event& event) {
      archive(event.first.kind, event.first.handle, event.second);
      if (archive.require(may_wait(event.first), "an event is about no queue"))
        add(event.first, event.second);
    });
  }

 private:
  std::list<Event, Recycling<Event>> order_;
  std::map<Event, decltype(order_)::iterator, std::less<>,
           Recycling<std::pair<const Event, decltype(order_)::iterator>>>
      waiting_;
};

}  // namespace verbena
