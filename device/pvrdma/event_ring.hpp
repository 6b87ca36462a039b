#pragma once

#include "device/model/event_backlog.hpp"
#include "device/pvrdma/ring.hpp"

namespace verbena::pvrdma {

/// The guest's ring of async events, or of CQ notifications. Each is smaller than the number of
/// queues, so what does not fit waits in a backlog.
class EventRing {
 public:
  enum class Kind : std::uint8_t { async_events, notifications };

  static Result<EventRing> open(Kind kind, const abi::RingPages& pages, const GuestMemory& memory);

  /// For `persist` to load into.
  static EventRing blank(Kind kind);
  void persist(Archive& archive);

  /// `event` means nothing for a notification.
  void add(QueueId queue, AsyncEvent event) { backlog_.add(queue, event); }
  /// Moves what fits from the backlog to the ring, and says whether the guest has news.
  bool deliver();
  void forget(QueueId queue) { backlog_.forget(queue); }

  std::size_t backlog() const { return backlog_.size(); }
  bool touches(const HostRanges& ranges) const { return ring_.ring().touches(ranges); }

 private:
  static constexpr std::uint32_t most_pages = 64;
  static constexpr std::uint32_t stride_of(Kind kind) {
    return kind == Kind::async_events ? sizeof(abi::AsyncEventEntry) : sizeof(std::uint32_t);
  }

  EventRing(Kind kind, Ring ring) : kind_(kind), ring_(std::move(ring)) {}

  Kind kind_;
  ProducerRing ring_;
  EventBacklog backlog_;
};

}  // namespace verbena::pvrdma
