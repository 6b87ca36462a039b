#pragma once

#include <tuple>
#include <vector>

#include "actors/adapter/doorbell_watcher.hpp"
#include "actors/device_shared.hpp"

namespace verbena {

/// The part of the adapter that takes each doorbell to the actor of its queue.
class DoorbellRouter {
 public:
  DoorbellRouter(ActorContext& self, const DeviceShared& shared, Duration spin);

  void attach(AttachQueue&& attach);
  void detach(QueueId queue);
  void lose(const HostRanges& ranges) { watcher_.lose(ranges); }

  /// Passes on the doorbells that vCPUs have left.
  void take_pending();
  /// Looks for polled doorbells, and arranges the next look.
  void scan() { watcher_.scan(self_); }
  void await_doorbell(const AwaitDoorbell& awaited);

 private:
  template <class Queue>
  std::vector<Queue>& queues() {
    return std::get<std::vector<Queue>>(queues_);
  }
  /// Calls `use` with the queue's short cut, if it is attached.
  template <class Queue, class Use>
  void with(std::uint32_t handle, Use use);
  template <class Use>
  void with_work_queue(QueueId queue, Use use);
  void ring(QueueId queue, Doorbell doorbell, bool at_once);
  [[gnu::noinline]] void note_empty_poll(CqHandle cq);

  ActorContext& self_;
  const DeviceShared& shared_;
  std::tuple<std::vector<QpShortcut>, std::vector<CqShortcut>, std::vector<SrqShortcut>,
             std::vector<EthernetShortcut>>
      queues_;
  DoorbellWatcher watcher_;
  std::optional<TimePoint> last_poll_sample_;
  bool has_advised_ = false;
};

}  // namespace verbena
