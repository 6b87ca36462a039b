// This model's part of saved state.

#include "device/mlx5/saved_state.hpp"

#include "device/mlx5/capabilities.hpp"
#include "device/mlx5/completion_ring.hpp"
#include "device/mlx5/layouts.hpp"
#include "device/mlx5/receive_ring.hpp"
#include "device/mlx5/registers.hpp"
#include "device/mlx5/send_rings.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena::mlx5 {
namespace {

void require_uar(Archive& archive, const RecordWord& word, const Limits& limits) {
  archive.require(raw(*word.page()) < first_uar + limits.max_uar, "a queue has no UAR");
}

bool is_on_mapped_uar(const RecordWord& word) { return raw(*word.page()) >= first_mappable_uar; }

}  // namespace

// ---- Rings ----

void RecordWord::persist(Archive& archive, std::shared_ptr<RecordWord>& word) {
  std::span<std::byte> place;
  if (word) place = std::as_writable_bytes(std::span(&word->word_, 1));
  archive.guest_bytes(place, sizeof(std::uint32_t));
  if (!archive.require(reinterpret_cast<std::uintptr_t>(place.data()) % sizeof(std::uint32_t) == 0,
                       "a doorbell record is not aligned")) {
    return;
  }
  if (!word) {
    word = std::make_shared<RecordWord>(*reinterpret_cast<std::uint32_t*>(place.data()),
                                        ContextHandle{});
  }
  archive(word->page_, word->seen_);
}

void WorkRing::persist(Archive& archive) {
  constexpr std::uint32_t longest_frame_receive = 512;
  archive.at_most(entries, entries, "a ring's size");
  if (entries == 0) return;

  const std::uint32_t wanted_stride = stride;
  archive(offset, stride);
  archive.region(pages, {.whole_pieces = block_size});
  RecordWord::persist(archive, posted);
  archive.require(wanted_stride != 0 ? stride == wanted_stride : stride <= longest_frame_receive,
                  "a ring's entries have the wrong size");
  archive.require(std::has_single_bit(entries) && stride > 0 &&
                      (offset | stride) % segment_size == 0 && pages &&
                      offset + std::uint64_t{entries} * stride <=
                          std::min<std::uint64_t>(pages->size(), UINT32_MAX),
                  "a ring does not fit its pages");
  if (archive.loading() && !archive.ok()) *this = {};
}

void SendRing::persist(Archive& archive) {
  persist_counts(archive);
  archive.at_most(reach_, KeyReach::all, "a QP's reach");
}

void FrameRing::persist(Archive& archive) {
  persist_counts(archive);
  archive(pd_);
}

void ReceiveRing::persist(Archive& archive) {
  persist_counts(archive);
  archive(shape_.pd, shape_.has_header, next_in_srq_);
}

void CompletionRing::persist(Archive& archive) {
  archive(ignores_overrun_, produced_, events_);
  if (!archive.flag(entries_.pages != nullptr)) return;  // its memory was unmapped

  archive.at_most(entries_.count, tables_.limits.max_cqe, "the CQ's size");
  archive(entries_.stride);
  archive.region(entries_.pages, {.whole_pieces = sizeof(Cqe)});
  RecordWord::persist(archive, record_.consumed);
  RecordWord::persist(archive, record_.arm);
  if (!archive.ok()) return;
  archive.require(std::has_single_bit(entries_.count) &&
                      (entries_.stride == sizeof(Cqe) || entries_.stride == 2 * sizeof(Cqe)) &&
                      std::uint64_t{entries_.count} * entries_.stride <= entries_.pages->size(),
                  "a ring does not fit its pages");
  require_uar(archive, *record_.arm, tables_.limits);
  record_.is_polled = record_.is_polled && is_on_mapped_uar(*record_.arm);
}

namespace {

class SavedRings final : public RingLoader {
 public:
  std::unique_ptr<CompletionSink> cq(const Source& source) const override {
    return load<CompletionRing>(source, source.tables, source.maps_doorbells);
  }

  WorkQueues srq(const Source& source, const SrqSpec& spec) const override {
    const WorkRing most{.entries = spec.capacity, .stride = (spec.max_sges + 1) * segment_size};
    return {.receives =
                load<ReceiveRing>(source, most, ReceiveRing::Shape{.srq = number_of(spec.handle)})};
  }

  WorkQueues qp(const Source& source, const QpSpec& spec) const override {
    auto sends = load<SendRing>(source, WorkRing{.entries = spec.max_sends, .stride = block_size},
                                KeyReach{});
    WorkQueues queues{.tails = tails_of(source, sends->record())};
    queues.sends = std::move(sends);
    if (spec.uses_srq || spec.type == QpType::xrc_receive) return queues;

    const WorkRing most{.entries = spec.max_receives,
                        .stride = spec.max_receive_sges * segment_size};
    queues.receives = load<ReceiveRing>(source, most, ReceiveRing::Shape{});
    return queues;
  }

  FrameRings frames(const Source& source, bool sends) const override {
    const WorkRing most{.entries = 1U << log_max_frame_ring, .stride = sends ? block_size : 0};
    if (!sends) return {.receives = load<ReceiveRing>(source, most, ReceiveRing::Shape{})};
    auto ring = load<FrameRing>(source, most, PdHandle{});
    auto tails = tails_of(source, ring->record());
    return {.sends = std::move(ring), .tails = std::move(tails)};
  }

 private:
  template <class Ring, class... Blank>
  static std::unique_ptr<Ring> load(const Source& source, const Blank&... blank) {
    auto ring = std::make_unique<Ring>(blank...);
    ring->persist(source.archive);
    return ring;
  }

  static std::shared_ptr<TailWatch> tails_of(const Source& source,
                                             const std::shared_ptr<RecordWord>& word) {
    if (!word) return nullptr;
    require_uar(source.archive, *word, source.tables.limits);
    return source.maps_doorbells && is_on_mapped_uar(*word) ? word : nullptr;
  }
};

}  // namespace

const RingLoader& ring_loader() {
  static constexpr SavedRings loader;
  return loader;
}

// ---- Registers, commands and events ----

void Events::persist(Archive& archive) {
  const Limits& limits = adapter_.tables().limits;
  archive.map(eq_of_, limits.max_cq, "dev-caps-max-cq");
  archive.map(number_of_, limits.max_qp, "dev-caps-max-qp");
  archive.map(queues_, max_event_queues, "the count of EQs",
              [&](std::uint32_t number, Queue& queue) { persist_queue(archive, number, queue); });
  if (archive.loading() && !archive.ok()) clear();
}

void Events::persist_queue(Archive& archive, std::uint32_t number, Queue& queue) {
  archive.at_most(queue.entries, 1U << log_max_eq_size, "an EQ's size");
  archive.at_most(queue.vector, vector_count - 1, "an EQ's vector");
  archive.region(queue.pages, {.whole_pieces = sizeof(Entry)});
  if (!archive.require(number < max_event_queues && std::has_single_bit(queue.entries) &&
                           queue.pages && queue.entries * sizeof(Entry) <= queue.pages->size(),
                       "an EQ does not fit its pages")) {
    return;
  }
  std::uint32_t taken = adapter_.events_taken(number);
  archive(queue.wanted_types, queue.produced, taken, queue.finished_slots);
  if (archive.loading()) adapter_.events_taken(number) = taken;

  queue.completions.persist(archive, [](QueueId cq) { return cq.kind == QueueKind::cq; });
  queue.others.persist(archive, [this](QueueId subject) {
    return subject.kind != QueueKind::qp || number_of_.contains(QpHandle{subject.handle});
  });
}

void VerbsCommands::persist(Archive& archive, const Limits& limits) {
  archive.map(qps_, limits.max_qp, "dev-caps-max-qp", [&](std::uint32_t /*number*/, QpSpec& qp) {
    archive(qp.handle, qp.number, qp.type, qp.pd);  // no command needs the rest
  });
}

void PortCommands::persist(Archive& archive) { archive(mtu_, link_up_); }

void PlainObjects::persist(Archive& archive) {
  for (Kind& kind : kinds_) {
    kind.in_use.resize(archive.count(kind.in_use.size(), kind.count, kind.name));
    for (auto&& is_used : kind.in_use) is_used = archive.flag(is_used);
  }
}

void CounterCommands::persist(Archive& archive) {
  archive.map(zeros_, most_sets, "the count of counter sets",
              [&](std::uint32_t set, CounterSet& zero) {
                archive.require(set >= 1 && set <= most_sets, "there is no such counter set");
                archive(zero);
              });
}

void Registers::persist(Archive& archive) {
  archive(identity_.node_guid, disabled_, queue_high_, command_queue_, commands_, failed_commands_);
  archive.require(raw(command_queue_.value_or(GuestAddress{})) % page_size == 0,
                  "the command queue is not aligned");
  if (archive.loading()) port_ = PortCommands(identity_);
  verbs_.persist(archive, adapter_.tables().limits);
  archive(events_, port_, plain_, counters_);
}

}  // namespace verbena::mlx5
