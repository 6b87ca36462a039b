#include "actors/adapter/doorbell_router.hpp"

namespace verbena {

template <class Queue, class Use>
void DoorbellRouter::with(std::uint32_t handle, Use use) {
  const std::vector<Queue>& all = queues<Queue>();
  if (handle < all.size() && all[handle]) use(all[handle]);
}

template <class Use>
void DoorbellRouter::with_work_queue(QueueId queue, Use use) {
  queue.kind == QueueKind::qp ? with<QpShortcut>(queue.handle, use)
                              : with<SrqShortcut>(queue.handle, use);
}

DoorbellRouter::DoorbellRouter(ActorContext& self, const DeviceShared& shared, Duration spin)
    : self_(self),
      shared_(shared),
      watcher_(shared.mapped_doorbells, spin, std::bind_front(&DoorbellRouter::ring, this)) {}

// Only one of many is handled at once, or a guest with many queues would hold the worker for long.
void DoorbellRouter::ring(QueueId queue, Doorbell doorbell, bool at_once) {
  switch (queue.kind) {
    case QueueKind::cq:
      return with<CqShortcut>(queue.handle, [](const auto& cq) { cq.post(Arm{}); });
    case QueueKind::frames:
      return with<EthernetShortcut>(queue.handle, [&](const auto& port) { port.post(doorbell); });
    default:
      return with_work_queue(
          queue, [&](const auto& actor) { at_once ? actor.call(doorbell) : actor.post(doorbell); });
  }
}

void DoorbellRouter::attach(AttachQueue&& attach) {
  const std::uint32_t handle = attach.queue.handle;
  std::visit(
      [&]<class Queue>(Queue& actor) {
        if (handle >= queues<Queue>().size()) queues<Queue>().resize(handle + 1);
        queues<Queue>()[handle] = std::move(actor);
      },
      attach.actor);
  shared_.doorbells->set_owner(attach.queue, attach.context);
  if (attach.queue.kind == QueueKind::cq)
    shared_.doorbells->set_produced(CqHandle{handle}, attach.produced);
  if (!attach.tails) return;
  const ContextHandle page = attach.tails->page().value_or(attach.context);
  watcher_.add(attach.queue, page, std::move(attach.tails));
  self_.resume_later();
}

void DoorbellRouter::detach(QueueId queue) {
  shared_.doorbells->set_owner(queue, std::nullopt);
  watcher_.remove(queue);
  switch (queue.kind) {
    case QueueKind::qp: queues<QpShortcut>().at(queue.handle) = {}; break;
    case QueueKind::cq: queues<CqShortcut>().at(queue.handle) = {}; break;
    case QueueKind::srq: queues<SrqShortcut>().at(queue.handle) = {}; break;
    case QueueKind::frames: queues<EthernetShortcut>().at(queue.handle) = {}; break;
    case QueueKind::card: break;
  }
}

void DoorbellRouter::take_pending() {
  shared_.doorbells->drain([this](const PendingDoorbells::Mark& mark) {
    if (mark.queue.kind != QueueKind::cq) return ring(mark.queue, mark.doorbell, mark.last);
    if (mark.polled) note_empty_poll(CqHandle{mark.queue.handle});
    if (!mark.armed) return;
    with<CqShortcut>(mark.queue.handle, [&](const CqShortcut& cq) { cq.post(mark.arm); });
  });
}

// At some 30 µs a trap, a guest that polls so often does little else.
void DoorbellRouter::note_empty_poll(CqHandle cq) {
  if (shared_.doorbells->serves_nic_queues()) return shared_.device.post(PollCq{cq});
  // The sanitizer needs the traps.
  if (has_advised_ || shared_.mapped_doorbells || shared_.sanitizer) return;
  const TimePoint now = self_.now();
  const std::optional<TimePoint> before = std::exchange(last_poll_sample_, now);
  if (!before || now - *before > std::chrono::milliseconds(1500)) return;
  has_advised_ = true;
  shared_.log.warn(
      "a program spends its time on empty polls of a CQ, and each leaves the VM. The setting "
      "doorbells=poll (in the lab, --doorbells poll) avoids that, at the price of extra CQ events "
      "and of up to 4 ms for the first request after a quiet time. The mlx5 model has no extra "
      "events");
}

void DoorbellRouter::await_doorbell(const AwaitDoorbell& awaited) {
  with_work_queue(awaited.queue,
                  [&](const auto& actor) { caf::anon_send(actor.handle(), awaited); });
}

}  // namespace verbena
