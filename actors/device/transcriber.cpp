#include "actors/device/transcriber.hpp"

#include "device/memory/saved_memory.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {
namespace {

void blame_queue(Archive& archive, QueueId queue) {
  constexpr std::array kinds{"the QP with handle", "CQ", "SRQ", "Ethernet queue"};
  archive.blame(kinds.at(raw(queue.kind)), queue.handle);
}

}  // namespace

Fence Transcriber::then(void (Transcriber::*step)()) {
  return device_.self.fence_then([kept = shared_from_this(), this, step] {
    for (const auto& [queue, page] : std::exchange(pages_, {})) {
      page->archive.require(page->is_written, "its actor has crashed");
      blame_queue(page->archive, queue);
      archive_.append(page->archive);
    }
    if (archive_.ok()) (this->*step)();
  });
}

SaveQueue Transcriber::page_for(QueueId queue, const Fence& fence) {
  const auto page = std::make_shared<SaveQueue::Page>(SaveQueue::Page{Archive(archive_.memory())});
  pages_.emplace_back(queue, page);
  return {page, fence};
}

void Transcriber::start() {
  persist_clock();
  for (CounterSet& set : *device_.tables.counter_sets) {
    archive_.flag(set != CounterSet{}) ? archive_(set) : set.fill(0);
  }
  archive_(device_.retired_traffic, device_.faults, device_.memory);
  queues_ = device_.queues.persist_handles(archive_);
  then(&Transcriber::persist_queues);
}

// The card's clock runs on while its state is saved, as far as the two hosts agree on the time.
void Transcriber::persist_clock() {
  constexpr std::uint64_t latest = INT64_MAX / 2;
  const Duration host = device_.self.now().time_since_epoch();
  const std::uint64_t unix_now =
      Duration(std::chrono::system_clock::now().time_since_epoch()).count();
  std::uint64_t clock =
      std::min<std::uint64_t>((host + device_.tables.clock_offset).count(), latest);
  std::uint64_t saved_at = unix_now;
  archive_.at_most(clock, latest, "the card's clock");
  archive_(saved_at);
  if (!archive_.loading()) return;
  clock = std::min(clock + (unix_now - std::min(unix_now, saved_at)), latest);
  device_.tables.clock_offset = Duration(clock) - host;
}

void Transcriber::persist_queues() {
  constexpr std::size_t slice = 64;
  const std::size_t end = std::min(next_ + slice, queues_.size());
  const Fence done = then(end < queues_.size() ? &Transcriber::persist_queues
                                               : &Transcriber::persist_frame_queues);
  for (; next_ < end && archive_.ok(); ++next_) {
    const QueueId queue = queues_[next_];
    if (!archive_.loading()) {
      device_.queues.save(queue, page_for(queue, done));
      continue;
    }
    device_.queues.load(queue, archive_);
    blame_queue(archive_, queue);
    if (const auto qp = device_.queues.spec_of(queue)) device_.faults.adopt(*qp);
  }
}

void Transcriber::persist_frame_queues() {
  const Fence done = then(&Transcriber::persist_addresses);
  const std::vector<FrameQueueHandle> handles = device_.frames.persist_handles(archive_);
  if (!archive_.loading()) {
    if (!handles.empty()) device_.frames.tell(page_for(queue_id(handles.front()), done));
    return;
  }
  for (std::size_t index = 0; index < handles.size() && archive_.ok(); ++index) {
    load_frame_queue(handles[index]);
    blame_queue(archive_, queue_id(handles[index]));
  }
}

void Transcriber::load_frame_queue(FrameQueueHandle handle) {
  AddFrameQueue queue{handle};
  if (archive_.flag(false)) {
    archive_(queue.cq_handle);
    const Result<CqShortcut> cq = device_.queues.find(queue.cq_handle);
    if (archive_.require(cq)) queue.cq = *cq;
  }
  const bool sends = archive_.flag(false);
  const DeviceShared& shared = device_.shared;
  queue.rings = std::make_shared<FrameRings>(shared.ring_loader.frames(
      {archive_, device_.tables, ContextHandle::kernel, shared.mapped_doorbells != nullptr},
      sends));
  archive_(queue.ready);
  if (archive_.ok()) archive_.require(device_.frames.add(queue));
}

// They come last: a peer that finds the device must find its QPs too.
void Transcriber::persist_addresses() {
  const Fence joined = then(&Transcriber::load_next_gid);
  device_.groups.persist(archive_, joined);
  gids_ = device_.gids.bound();
  archive_.list(gids_, device_.tables.limits.max_gids, "dev-caps-max-gids");
  next_ = archive_.loading() ? 0 : gids_.size();
  if (!archive_.loading()) return;
  archive_.require(archive_.at_end(), "it goes on after its end");
  device_.tables.keys.watch(request_.transcript.memory->lent());
}

void Transcriber::load_next_gid() {
  is_finished_ = next_ == gids_.size();
  if (is_finished_) return;
  device_.gids.add(gids_[next_++], [this, added = then(&Transcriber::load_next_gid)](
                                       const Result<>& outcome) { archive_.require(outcome); });
}

}  // namespace verbena
