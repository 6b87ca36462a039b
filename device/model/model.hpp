#pragma once

#include <memory>
#include <optional>

#include "device/model/mapped_doorbells.hpp"
#include "device/model/registers.hpp"
#include "device/pci/pci_layout.hpp"
#include "messages/types/backend_settings.hpp"
#include "messages/types/limits.hpp"

namespace verbena {

class RingLoader;

enum class DoorbellAction : std::uint32_t {
  send = 1,
  receive = 2,
  arm_any = 4,
  arm_solicited = 8,
  poll = 16,  // the guest found a CQ empty
  /// The guest has made room in an event queue. In place of a handle stand that queue's number, in
  /// the top byte, and how many events were taken from it in all.
  take_events = 32,
};

struct RungDoorbell {
  QueueId queue;
  ContextHandle context{};        // whose page was written
  Flags<DoorbellAction> actions;  // none if the write means nothing
};

/// What tells one card from another of its model.
struct CardIdentity {
  std::uint64_t node_guid = 0;
  MacAddress mac{};
};

/// The card that one guest driver sees. It decodes what the guest wrote and encodes what the guest
/// reads; the rules of verbs are not its business. It has no state, and any thread may call it.
class Model {
 public:
  virtual ModelKind kind() const = 0;
  /// Sets the limits that follow from the model.
  virtual void constrain(Limits& /*limits*/) const {}
  virtual PciLayout pci_layout(const Limits& limits) const = 0;
  /// A write among the doorbells. `offset` counts from the start of their BAR.
  virtual RungDoorbell decode_doorbell(std::uint64_t offset, std::uint32_t size,
                                       std::uint64_t value) const = 0;
  /// Those to watch in a page that is mapped. The list is never freed.
  virtual std::span<const DoorbellWord> doorbell_words() const = 0;
  virtual std::unique_ptr<RegisterFile> make_registers(AdapterPort& adapter,
                                                       const CardIdentity& identity) const = 0;

  virtual const RingLoader& ring_loader() const = 0;

 protected:
  ~Model() = default;
};

const Model& model_of(ModelKind kind);
/// Null if no model has these PCI ids.
const Model* model_with_ids(std::uint16_t vendor, std::uint16_t device);

}  // namespace verbena
