#pragma once

#include <memory>
#include <vector>

#include "actors/device/fault_keeper.hpp"
#include "actors/device/frame_queues.hpp"
#include "actors/device/gid_keeper.hpp"
#include "actors/device/group_keeper.hpp"
#include "actors/device/memory_objects.hpp"
#include "actors/device/queue_objects.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

/// One save or load of all that the device actor keeps or supervises. It goes in slices, between
/// which other guests' messages pass, and drops its request's fence at the end.
///
/// After a load that has failed, the device has some of the objects, and can be reset.
class Transcriber : public std::enable_shared_from_this<Transcriber> {
 public:
  struct Parts {
    ActorContext& self;
    const DeviceShared& shared;
    DeviceTables& tables;
    Traffic& retired_traffic;
    MemoryObjects& memory;
    QueueObjects& queues;
    FrameQueues& frames;
    GroupKeeper& groups;
    GidKeeper& gids;
    FaultKeeper& faults;
  };

  Transcriber(const Parts& device, PersistObjects request)
      : device_(device), request_(std::move(request)) {}
  /// It fails unless it has come to its end, as when a handler has thrown.
  ~Transcriber() { archive_.require(is_finished_, "the device crashed"); }

  void start();

 private:
  void persist_clock();
  void persist_queues();
  void persist_frame_queues();
  void load_frame_queue(FrameQueueHandle handle);
  void persist_addresses();
  void load_next_gid();

  /// Once the fence has passed, adds the pages that actors have written, and goes on.
  Fence then(void (Transcriber::*step)());
  SaveQueue page_for(QueueId queue, const Fence& fence);

  Parts device_;
  PersistObjects request_;
  Archive& archive_ = *request_.transcript.archive;
  std::vector<QueueId> queues_;
  std::vector<BoundGid> gids_;
  std::size_t next_ = 0;  // of the queues, and then of the GIDs
  std::vector<std::pair<QueueId, std::shared_ptr<SaveQueue::Page>>> pages_;
  bool is_finished_ = false;
};

}  // namespace verbena
