#include "device/mlx5/model.hpp"

#include <bit>

#include "device/mlx5/registers.hpp"
#include "device/mlx5/saved_state.hpp"

namespace verbena::mlx5 {
namespace {

// The words of a doorbell that name its queue.
constexpr std::uint32_t armed_cq = uar::arm_cq + 4;
constexpr std::uint32_t first_sender = uar::first_send + 4;

QueueId sender_in(std::uint32_t word) { return sender_named(__builtin_bswap32(word) >> 8); }
QueueId cq_in(std::uint32_t word) {
  return queue_id(cq_named(__builtin_bswap32(word) & mask_24_bits));
}

// The card has no BlueFlame, so the kernel tells programs that the send registers have no size, and
// all ring the first. UCX takes turns with the next.
constexpr std::array watched_words{DoorbellWord{first_sender, sender_in},
                                   DoorbellWord{first_sender + uar::send_stride, sender_in},
                                   DoorbellWord{armed_cq, cq_in}};

class Mlx5 final : public Model {
 public:
  ModelKind kind() const override { return ModelKind::mlx5; }

  void constrain(Limits& limits) const override {
    limits.max_message = 1U << 30;
    limits.max_fast_pages = UINT32_MAX;  // every region of a program is a fast one here
    limits.max_frame_queues = 256;
    limits.receive_doorbells = false;
    limits.sees_wr_ids = false;
    limits.qp_numbers_hold_handles = true;
  }

  PciLayout pci_layout(const Limits& limits) const override {
    constexpr std::uint16_t ethernet_controller = 0x0200;
    const Bar main{std::bit_ceil((first_uar + limits.max_uar) * page_size), true};
    return {.vendor_id = vendor_id,
            .device_id = device_id,
            .class_code = ethernet_controller,
            .bars = {main, {}, {2 * page_size}},
            .vector_count = vector_count,
            .msix_bar = 2,
            .msix_pending_offset = page_size,
            .doorbell_bar = 0,
            .first_doorbell = first_uar * page_size,
            .first_mappable = first_mappable_uar * page_size};
  }

  // A doorbell only says to look at a queue's record, so it does no harm from any page.
  RungDoorbell decode_doorbell(std::uint64_t offset, std::uint32_t size,
                               std::uint64_t value) const override {
    if (size == sizeof value) return decode_doorbell(offset + 4, 4, value >> 32);
    if (size != sizeof(std::uint32_t)) return {};
    const auto word = static_cast<std::uint32_t>(value);
    const std::uint32_t place = offset % page_size;
    if (place >= first_sender && (place - first_sender) % uar::send_stride == 0) {
      return {.queue = sender_in(word), .actions = DoorbellAction::send};
    }
    if (place == armed_cq) return {.queue = cq_in(word), .actions = DoorbellAction::arm_any};
    if (offset / page_size == first_uar &&
        (place == uar::take_events || place == uar::take_events_and_arm)) {
      return {.queue = {.handle = __builtin_bswap32(word)}, .actions = DoorbellAction::take_events};
    }
    return {};
  }

  std::span<const DoorbellWord> doorbell_words() const override { return watched_words; }

  std::unique_ptr<RegisterFile> make_registers(AdapterPort& adapter,
                                               const CardIdentity& identity) const override {
    return std::make_unique<Registers>(adapter, identity);
  }

  const RingLoader& ring_loader() const override { return mlx5::ring_loader(); }
};

}  // namespace

const Model& model() {
  static constexpr Mlx5 mlx5;
  return mlx5;
}

}  // namespace verbena::mlx5
