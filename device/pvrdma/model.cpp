#include "device/pvrdma/model.hpp"

#include "device/pvrdma/registers.hpp"
#include "device/pvrdma/saved_state.hpp"

namespace verbena::pvrdma {
namespace {

namespace bell = abi::doorbell;

constexpr std::uint16_t other_network_controller = 0x0280;

template <QueueKind Kind>
QueueId queue_in(std::uint32_t word) {
  return {Kind, word & bell::handle_mask};
}

// A CQ's word is left alone: each poll overwrites an arm.
constexpr std::array watched_words{DoorbellWord{bell::qp_offset, queue_in<QueueKind::qp>},
                                   DoorbellWord{bell::srq_offset, queue_in<QueueKind::srq>}};

class Pvrdma final : public Model {
 public:
  ModelKind kind() const override { return ModelKind::pvrdma; }

  PciLayout pci_layout(const Limits& limits) const override {
    return {
        .vendor_id = abi::vendor_id,
        .device_id = abi::device_id,
        .class_code = other_network_controller,
        .bars = {{{abi::msix_bar_size}, {abi::register_bar_size}, {limits.max_uar * page_size}}},
        .vector_count = abi::vector_count,
        .msix_pending_offset = abi::msix_pending_offset,
        .doorbell_bar = 2,
        .first_mappable = page_size};
  }

  RungDoorbell decode_doorbell(std::uint64_t offset, std::uint32_t size,
                               std::uint64_t written) const override {
    if (size != sizeof(std::uint32_t)) return {};
    const auto value = static_cast<std::uint32_t>(written);
    using enum DoorbellAction;
    const auto asks = [value](std::uint32_t bit, DoorbellAction action) {
      return (value & bit) != 0 ? Flags(action) : Flags<DoorbellAction>();
    };
    const auto rung = [=](QueueKind kind, Flags<DoorbellAction> actions) {
      return RungDoorbell{{kind, value & bell::handle_mask},
                          ContextHandle{static_cast<std::uint32_t>(offset / page_size)},
                          actions};
    };
    switch (offset % page_size) {
      case bell::qp_offset:
        return rung(QueueKind::qp, asks(bell::qp_send, send) | asks(bell::qp_receive, receive));
      case bell::cq_offset: {
        const auto arms = asks(bell::cq_arm, arm_any) | asks(bell::cq_arm_solicited, arm_solicited);
        return rung(QueueKind::cq, arms.empty() ? poll : arms);
      }
      case bell::srq_offset: return rung(QueueKind::srq, asks(bell::srq_receive, receive));
      default: return {};
    }
  }

  std::span<const DoorbellWord> doorbell_words() const override { return watched_words; }

  std::unique_ptr<RegisterFile> make_registers(AdapterPort& adapter,
                                               const CardIdentity& identity) const override {
    return std::make_unique<Registers>(adapter, identity.node_guid);
  }

  const RingLoader& ring_loader() const override { return pvrdma::ring_loader(); }
};

}  // namespace

const Model& model() {
  static constexpr Pvrdma pvrdma;
  return pvrdma;
}

}  // namespace verbena::pvrdma
