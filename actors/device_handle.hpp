#pragma once

#include <memory>
#include <string>

#include "actors/device_shared.hpp"
#include "actors/runtime/executor.hpp"

namespace verbena {

/// One device, as the VMM's threads reach it. Send `Destroy` to its adapter, and keep this until
/// that fence has passed.
class DeviceHandle {
 public:
  DeviceHandle(std::string name, const Model& model, const DeviceShared& shared, Executor& executor,
               std::vector<std::shared_ptr<const void>> slow_to_close, EthernetActor port)
      : name_(std::move(name)),
        id_(id_of(shared.device)),
        slow_to_close_(std::move(slow_to_close)),
        model_(model),
        layout_(model.pci_layout(shared.tables->limits)),
        adapter_(shared.adapter),
        port_(std::move(port)),
        executor_(executor),
        doorbells_(shared.doorbells),
        mapped_doorbells_(shared.mapped_doorbells),
        rung_(std::make_unique<RungEnvelope>(adapter_.context(), *doorbells_)) {}

  const std::string& name() const { return name_; }
  DeviceId id() const { return id_; }
  const Model& model() const { return model_; }
  const PciLayout& layout() const { return layout_; }
  const AdapterActor& adapter() const { return adapter_.handle(); }
  /// Null on a card that has no Ethernet port.
  const EthernetActor& port() const { return port_; }
  const ActorContext& adapter_context() const { return adapter_.context(); }
  WorkerId worker() const { return executor_.id(); }
  const PendingDoorbells& doorbells() const { return *doorbells_; }
  int doorbell_fd() const { return mapped_doorbells_ ? mapped_doorbells_->fd() : -1; }

  void ring(const RungDoorbell& doorbell) const {
    // Not through the adapter's slot, whose cache lines the worker keeps writing.
    if (doorbells_->ring(doorbell)) executor_.post(*rung_);
  }

 private:
  using RungEnvelope = StandingEnvelope<AdapterShortcut, DoorbellsRung, PendingDoorbells>;

  std::string name_;
  DeviceId id_;
  std::vector<std::shared_ptr<const void>> slow_to_close_;  // see `Backend`
  const Model& model_;
  PciLayout layout_;
  AdapterShortcut adapter_;
  EthernetActor port_;
  Executor& executor_;
  std::shared_ptr<PendingDoorbells> doorbells_;
  std::shared_ptr<const MappedDoorbells> mapped_doorbells_;
  std::unique_ptr<RungEnvelope> rung_;
};

}  // namespace verbena
