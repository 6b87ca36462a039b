#pragma once

#include "actors/device_shared.hpp"
#include "device/handle_table.hpp"
#include "device/model/queues.hpp"
#include "messages/ethernet.hpp"

namespace verbena {

/// The part of the device actor that checks, charges and names the queues of the Ethernet port.
class FrameQueues {
 public:
  /// `port` is null on a card that has none, whose limits then allow no such queue.
  FrameQueues(const DeviceShared& shared, EthernetShortcut port)
      : shared_(shared),
        port_(std::move(port)),
        charges_("Ethernet queue", "the card", 0, shared.tables->limits.max_frame_queues) {}

  Result<FrameQueueHandle> create(const CreateFrameQueue& command, const CqShortcut& cq) {
    auto handle = charges_.next();
    VERBENA_TRY(handle);
    auto rings = command.layout->open(*shared_.tables);
    VERBENA_TRY(rings);
    VERBENA_TRY(add({*handle, command.cq, cq, std::make_shared<FrameRings>(std::move(*rings))}));
    return *handle;
  }

  /// For a handle that is next, or that was loaded.
  Result<> add(const AddFrameQueue& queue) {
    constexpr std::uint64_t footprint = 1024;
    auto charge = shared_.tables->budget.charge(footprint);
    VERBENA_TRY(charge);
    charges_.add(queue.handle, *charge);
    caf::anon_send(
        shared_.adapter.handle(),
        AttachQueue{queue_id(queue.handle), ContextHandle::kernel, port_, queue.rings->tails});
    tell(queue);
    return {};
  }

  std::vector<FrameQueueHandle> persist_handles(Archive& archive) {
    return charges_.persist(archive);
  }

  Result<EthernetActor> find(FrameQueueHandle handle) {
    return charges_.find(handle).map([this](const Charge* /*found*/) { return port_.handle(); });
  }

  Result<> destroy(FrameQueueHandle handle, const Fence& fence) {
    VERBENA_TRY(charges_.find(handle));
    charges_.remove(handle);
    caf::anon_send(shared_.adapter.handle(), DetachQueue{queue_id(handle), fence});
    tell(RemoveFrameQueue{handle, fence});
    return {};
  }

  void destroy_all(const Fence& fence) {
    charges_.for_each(
        [&](FrameQueueHandle handle, const Charge& /*charge*/) { destroy(handle, fence); });
  }

  const EthernetShortcut& port() const { return port_; }
  template <class Message>
  void tell(Message message) const {
    if (port_) caf::anon_send(port_.handle(), std::move(message));
  }

 private:
  const DeviceShared& shared_;
  EthernetShortcut port_;
  HandleTable<FrameQueueHandle, Charge> charges_;
};

}  // namespace verbena
