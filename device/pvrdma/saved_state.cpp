// This model's part of saved state.

#include "device/pvrdma/saved_state.hpp"

#include "device/pvrdma/completion_ring.hpp"
#include "device/pvrdma/registers.hpp"
#include "device/pvrdma/work_rings.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena::pvrdma {

// ---- Rings ----

Ring Ring::blank(std::uint32_t most_entries, std::uint32_t stride) {
  Ring ring;
  ring.entries_ = most_entries;
  ring.stride_ = stride;
  return ring;
}

void Ring::persist(Archive& archive, std::uint32_t state_offset, bool is_charged) {
  RegionPtr pages = pages_;
  RingShape shape{state_offset, offset_ / std::uint32_t{page_size}, 0, entries_, stride_};
  if (archive.loading()) *this = {};
  if (!archive.flag(pages != nullptr)) return;  // its memory was unmapped

  archive.region(pages, {.whole_pieces = page_size, .is_charged = is_charged});
  archive.at_most(shape.entries, shape.entries, "a ring's size");
  archive.at_most(shape.first_page, abi::max_directory_pages, "a ring's first page");
  if (!archive.loading() || !archive.ok()) return;

  const std::uint64_t all =
      std::min<std::uint64_t>(pages->size() / page_size, abi::max_directory_pages);
  shape.page_count = all - std::min<std::uint64_t>(all, shape.first_page);
  Result<Ring> checked = create(std::move(pages), shape);
  if (archive.require(checked)) *this = std::move(*checked);
}

void ProducerRing::persist(Archive& archive, bool is_charged) {
  ring_.persist(archive, abi::other_state_offset, is_charged);
  archive.at_most(tail_, ring_.wrap(~0U), "a ring's tail");
}

namespace {

class SavedRings final : public RingLoader {
 public:
  std::unique_ptr<CompletionSink> cq(const Source& source) const override {
    auto ring = std::make_unique<CompletionRing>(
        Ring::blank(source.tables.limits.max_cqe, sizeof(abi::Cqe)), source.context);
    ring->persist(source.archive);
    return ring;
  }

  WorkQueues srq(const Source& source, const SrqSpec& spec) const override {
    auto receives = load_receives(source, spec.pd, spec.capacity, spec.max_sges);
    const auto tails = tails_in(source, receives->pages());
    receives->tell(tails);
    return {nullptr, std::move(receives), tails};
  }

  WorkQueues qp(const Source& source, const QpSpec& spec) const override {
    source.archive.require(spec.type == QpType::rc || is_datagram(spec.type),
                           "this card has no QPs of that type");
    auto sends = std::make_unique<SendRing>(
        Ring::blank(spec.max_sends, abi::stride_of<abi::SendWqe>(spec.max_send_sges)), nullptr);
    sends->persist(source.archive);
    const auto tails = tails_in(source, sends->pages());
    sends->tell(tails);
    if (spec.uses_srq) return {std::move(sends), nullptr, tails};

    auto receives = load_receives(source, spec.pd, spec.max_receives, spec.max_receive_sges);
    receives->tell(tails);
    return {std::move(sends), std::move(receives), tails};
  }

 private:
  static std::unique_ptr<ReceiveRing> load_receives(const Source& source, PdHandle pd,
                                                    std::uint32_t entries, std::uint32_t max_sges) {
    auto ring = std::make_unique<ReceiveRing>(
        Ring::blank(entries, abi::stride_of<abi::ReceiveWqe>(max_sges)), nullptr, pd, max_sges);
    ring->persist(source.archive);
    return ring;
  }

  static std::shared_ptr<RingTails> tails_in(const Source& source, const RegionPtr& pages) {
    const bool is_polled = source.maps_doorbells && source.context != ContextHandle::kernel;
    return is_polled && pages ? std::make_shared<RingTails>(pages) : nullptr;
  }
};

}  // namespace

const RingLoader& ring_loader() {
  static constexpr SavedRings loader;
  return loader;
}

// ---- Registers and events ----

EventRing EventRing::blank(Kind kind) {
  return {kind, Ring::blank(most_pages * page_size / stride_of(kind), stride_of(kind))};
}

void EventRing::persist(Archive& archive) {
  ring_.persist(archive, false);
  archive.require(static_cast<bool>(ring_.ring()), "an event ring is missing");
  backlog_.persist(archive, [](QueueId /*any*/) { return true; });
}

SharedRegion SharedRegion::blank() {
  return {EventRing::blank(EventRing::Kind::async_events),
          EventRing::blank(EventRing::Kind::notifications)};
}

void SharedRegion::persist(Archive& archive) {
  archive.guest_bytes(command_, sizeof(CommandBytes));
  archive.guest_bytes(response_, sizeof(ResponseBytes));
  archive(first_doorbell_frame_, async_events, notifications);
}

void Registers::persist(Archive& archive) {
  archive(node_guid_, error_, error_unread_, causes_, shared_region_low_, commands_,
          failed_commands_);
  if (!archive.flag(shared_.has_value())) return;
  archive(active_, shared_ ? *shared_ : shared_.emplace(SharedRegion::blank()));
  if (archive.loading() && !archive.ok()) reset();
}

}  // namespace verbena::pvrdma
