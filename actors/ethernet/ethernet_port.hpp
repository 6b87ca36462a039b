#pragma once

#include <map>

#include "actors/device_shared.hpp"
#include "actors/runtime/promise.hpp"
#include "backend/ethernet/uplink.hpp"
#include "device/model/queues.hpp"
#include "messages/cq.hpp"
#include "messages/ethernet.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

/// What an Ethernet port is made of.
struct EthernetParts {
  FabricActor fabric;
  FabricId fabric_id{};
  MacAddress mac{};
  std::vector<GidPrefix> allowed;
  std::shared_ptr<ethernet::Uplink> uplink;  // may be null
};

/// The guest's NIC: alone owns the device's end of its send and receive queues, and its uplink.
/// Frames are copied out of and into guest memory here, so no other actor touches their buffers.
class EthernetPort final : public EthernetShortcut::Handlers {
 public:
  using Interface = EthernetActor;

  EthernetPort(ActorContext& self, DeviceSharedPtr shared, EthernetParts parts)
      : self_(self), shared_(std::move(shared)), parts_(std::move(parts)) {}

  void on(StartDevice&& start);
  void on(AddFrameQueue&& add);
  void on(SetFrameQueueReady&& set, const Promise<>& promise);
  void on(RemoveFrameQueue&& remove);
  void on(MemoryLost&& lost);
  void on(Suspend&& suspend);
  void on(SaveQueue&& save);
  void on(InspectQueue&& inspect, const Promise<EthernetReport>& promise);
  void on(Destroy&& destroy);

  void on(Doorbell&& /*doorbell*/) override { transmit(); }
  void on(DeliverFrames&& delivery);
  void on(Readable&& readable) override;
  void on(FramesFromVmm&& frames) { to_switch(std::move(frames)); }
  void on(TendUplink&& tend);
  using Handles::on;

  void crashed(std::string_view cause) override;

 private:
  struct Queue {
    CqHandle cq_handle{};
    CqShortcut cq;
    FrameRings rings;
    bool ready = false;
    Batch<Completion> completions;

    WorkSource& ring() const;
  };

  /// Frames on their way to the switch.
  struct Outgoing {
    std::vector<Frame> frames;
    std::size_t cost = 0;
  };

  void transmit();
  void take_requests(Queue& queue, Outgoing& outgoing);
  void receive(const FrameBytes& frame);
  bool has_work(Queue& queue) const;
  void post_completions();
  void to_switch(Frames&& frames) const;
  EthernetActor handle() const { return caf::actor_cast<EthernetActor>(self_.handle()); }

  ActorContext& self_;
  DeviceSharedPtr shared_;
  EthernetParts parts_;
  std::map<FrameQueueHandle, Queue> queues_;
  FrameQueueHandle first_to_send_{};  // the queues take turns
  std::uint32_t batches_under_way_ = 0;
  bool suspended_ = false;
  EthernetReport counts_;
};

}  // namespace verbena
