#include "device/pvrdma/model.hpp"

#include "device/pvrdma/registers.hpp"
#include "device/pvrdma/saved_state.hpp"

namespace verbena::pvrdma {
namespace {

namespace bell = abi::doorbell;

constexpr std::uint16_t other_network_controller = 0x0280;

/// A page for each context.
class DoorbellPages final : public MappedDoorbells {
 public:
  using MappedDoorbells::MappedDoorbells;

  std::optional<std::uint32_t> take(ContextHandle page, QueueKind kind) const override {
    if (kind == QueueKind::cq) return std::nullopt;
    const std::uint32_t word =
        take_word(page, kind == QueueKind::qp ? bell::qp_offset : bell::srq_offset);
    return word == 0 ? std::nullopt : std::optional(word & bell::handle_mask);
  }

 private:
  std::vector<std::uint32_t> offsets() const override {
    return {bell::qp_offset, bell::srq_offset};
  }
};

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

  std::shared_ptr<const MappedDoorbells> map_doorbells(DoorbellFile file) const override {
    return std::make_shared<const DoorbellPages>(std::move(file));
  }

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
