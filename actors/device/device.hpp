#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/device/fault_keeper.hpp"
#include "actors/device/frame_queues.hpp"
#include "actors/device/gid_keeper.hpp"
#include "actors/device/group_keeper.hpp"
#include "actors/device/memory_objects.hpp"
#include "actors/device/queue_objects.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

/// What a device actor is made of.
struct DeviceParts {
  std::string name;
  std::shared_ptr<DeviceTables> tables;
  std::unique_ptr<Backend> backend;
  GidKeeper::Policy gids;
  std::shared_ptr<XrcDirectory> xrc_srqs;
  EthernetShortcut port;  // null on a card that has none
  FaultKeeper::Parts faults;
};

/// The device: alone owns the guest's memory map, handles, keys and GIDs, and supervises the actors
/// of its queues. Its adapter gives it one request at a time, apart from inspections.
class Device final : public DeviceShortcut::Handlers {
 public:
  using Interface = DeviceActor;

  Device(TypedContext<Interface>& self, DeviceSharedPtr shared, DeviceParts parts);

  // The guest's commands.
  void on(CreateContext&& create, const Promise<>& promise);
  void on(CreatePd&& create, const Promise<PdHandle>& promise);
  void on(CreateMr&& create, const Promise<MrKeys>& promise);
  void on(CreateCq&& create, const Promise<CqHandle>& promise);
  void on(CreateSrq&& create, const Promise<SrqHandle>& promise);
  void on(CreateQp&& create, const Promise<QpSpec>& promise);
  void on(ModifyQp&& modify, const Promise<>& promise);
  void on(QueryQp&& query, const Promise<QpReport>& promise);
  void on(ArmSrq&& arm, const Promise<>& promise);
  void on(QuerySrq&& query, const Promise<SrqReport>& promise);
  void on(DestroyObject&& destroy, const Promise<>& promise);
  void on(AddGid&& add, const Promise<>& promise) { gids_.add(add.entry, promise); }
  void on(RemoveGid&& remove, const Promise<>& promise);
  void on(ResizeCq&& resize, const Promise<>& promise);
  void on(JoinGroup&& join, const Promise<>& promise);
  void on(LeaveGroup&& leave, const Promise<>& promise);
  void on(SetLink&& link, const Promise<>& promise);
  void on(CreateFrameQueue&& create, const Promise<FrameQueueHandle>& promise);
  void on(SetFrameQueueReady&& set, const Promise<>& promise);

  // The VMM's requests.
  void on(StartDevice&& start);
  void on(MapMemory&& map, const Promise<>& promise);
  void on(UnmapMemory&& unmap, const Promise<>& promise);
  void on(SetActivity&& activity, const Promise<>& promise);
  void on(PersistObjects&& request);
  void on(Reset&& reset, const Promise<>& promise);
  void on(Destroy&& destroy);
  void on(InspectDevice&& inspect, const Promise<DeviceReport>& promise);
  void on(InjectFault&& fault, const Promise<>& promise) { faults_.inject(fault.action, promise); }

  // From queues, and for the backend.
  void on(Retired&& retired);
  void on(QueueFailed&& failed) { queues_.fail_users(failed); }
  void on(const caf::down_msg& down) { queues_.ended(down); }
  void on(LocalRequests&& requests) override;
  void on(PollCq&& poll) override { backend_->nic_objects()->poll(poll.cq); }
  void on(Readable&& readable) override { backend_->on(std::move(readable)); }
  void on(Wake&& wake) override { backend_->on(wake); }
  void on(Resume&& resume) override;

  void crashed(std::string_view cause) override;

 private:
  Fence answer_after(const Promise<>& promise);
  /// Unless `start` fails, the answer waits for the fence that it was given.
  void answer_after(const Promise<>& promise, const std::function<Result<>(const Fence&)>& start);
  Result<> destroy_context(ContextHandle handle, const Fence& fence);
  void destroy_owned(Owner owner, const Fence& fence);
  void destroy_all(const Fence& fence);
  void set_paused(bool paused);

  TypedContext<Interface>& self_;
  DeviceSharedPtr shared_;
  std::string name_;
  std::shared_ptr<DeviceTables> tables_;
  std::unique_ptr<Backend> backend_;
  MemoryObjects memory_;
  QueueObjects queues_;
  FrameQueues frames_;
  GroupKeeper groups_;
  GidKeeper gids_;
  FaultKeeper faults_;
  Traffic retired_traffic_;
  std::vector<std::weak_ptr<Survey>> surveys_;
};

}  // namespace verbena
