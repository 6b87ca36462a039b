#include "device/mlx5/layouts.hpp"

#include "device/mlx5/completion_ring.hpp"
#include "device/mlx5/fields.hpp"
#include "device/mlx5/receive_ring.hpp"
#include "device/mlx5/send_rings.hpp"

namespace verbena::mlx5 {
namespace {

constexpr std::uint32_t log_segment_size = 4;
constexpr std::uint32_t log_longest_receive = 9;

/// A doorbell record has two words: one for receives or for taken CQEs, one for sends or arms.
struct RecordPlace {
  std::uint64_t address = 0;
  std::uint32_t uar = 0;
  Polling polling = Polling::off;

  bool is_polled() const { return polling == Polling::on && uar >= first_mappable_uar; }

  Result<std::shared_ptr<RecordWord>> first(const DeviceTables& tables) const {
    return RecordWord::open(address, tables.memory);
  }
  Result<std::shared_ptr<RecordWord>> second(const DeviceTables& tables) const {
    if (uar >= first_uar + tables.limits.max_uar) return failure("there is no UAR {}", uar);
    return RecordWord::open(address + sizeof(std::uint32_t), tables.memory, uar);
  }
};

PageList pages_of(Bits command, Bits context, Field log_size, Field offset) {
  return {command.from(field::command::pages), context.get(log_size), context.get(offset)};
}

// ---- CQs ----

class CqPages final : public CqLayout {
 public:
  CqPages(Bits command, Bits cq, Polling polling)
      : pages_(pages_of(command, cq, field::cq::log_page_size, field::cq::page_offset)),
        record_{cq.get<std::uint64_t>(field::cq::record), cq.get(field::cq::uar), polling},
        stride_(cq.has(field::cq::entry_size) ? 128 : 64),
        ignores_overrun_(cq.has(field::cq::ignores_overrun)) {}

  Result<std::unique_ptr<CompletionSink>> open(ContextHandle /*context*/, std::uint32_t count,
                                               const DeviceTables& tables) const override {
    auto entries = open_entries(count, tables);
    VERBENA_TRY(entries);
    auto consumed = record_.first(tables);
    VERBENA_TRY(consumed);
    auto arm = record_.second(tables);
    VERBENA_TRY(arm);
    return std::make_unique<CompletionRing>(
        std::move(*entries), CompletionRing::Record{*consumed, *arm, record_.is_polled()},
        ignores_overrun_, tables);
  }

  Result<> take_over(CompletionSink& cq, std::uint32_t count,
                     const DeviceTables& tables) const override {
    auto entries = open_entries(count, tables);
    VERBENA_TRY(entries);
    return static_cast<CompletionRing&>(cq).move_to(std::move(*entries));
  }

 private:
  Result<CompletionRing::Entries> open_entries(std::uint32_t count,
                                               const DeviceTables& tables) const {
    return pages_.open(std::uint64_t{count} * stride_, tables).map([&](const RegionPtr& pages) {
      return CompletionRing::Entries{pages, count, stride_};
    });
  }

  PageList pages_;
  RecordPlace record_;
  std::uint32_t stride_;
  bool ignores_overrun_;
};

// ---- QPs ----

/// Its pages hold its receives, and then its sends.
class QpPages final : public QpLayout {
 public:
  QpPages(Bits command, Bits qp, Polling polling)
      : pages_(pages_of(command, qp, field::qp::log_page_size, field::qp::page_offset)),
        record_{qp.get<std::uint64_t>(field::qp::record), qp.get(field::qp::uar), polling},
        has_signatures_(qp.has(field::qp::has_signatures)),
        is_kernels_(qp.has(field::qp::is_kernels)) {}

  Result<WorkQueues> open(const QpSpec& spec, bool /*polled*/,
                          const DeviceTables& tables) const override {
    WorkRing receives{.entries = spec.max_receives, .stride = spec.max_receive_sges * segment_size};
    WorkRing sends{.offset = receives.entries * receives.stride,
                   .entries = spec.max_sends,
                   .stride = block_size};
    auto pages = pages_.open(sends.offset + sends.entries * sends.stride, tables);
    VERBENA_TRY(pages);
    receives.pages = sends.pages = *pages;
    for (WorkRing* ring : {&receives, &sends}) {
      if (ring->entries == 0) continue;
      auto posted = ring == &sends ? record_.second(tables) : record_.first(tables);
      VERBENA_TRY(posted);
      ring->posted = *posted;
    }

    const KeyReach reach = !is_kernels_                      ? KeyReach::windows
                           : spec.type == QpType::key_loader ? KeyReach::all
                                                             : KeyReach::pd;
    WorkQueues queues{.sends = std::make_unique<SendRing>(sends, reach),
                      .tails = record_.is_polled() ? sends.posted : nullptr};
    if (!spec.uses_srq && spec.type != QpType::xrc_receive) {
      queues.receives =
          std::make_unique<ReceiveRing>(receives, ReceiveRing::Shape{spec.pd, has_signatures_});
    }
    return queues;
  }

 private:
  PageList pages_;
  RecordPlace record_;
  bool has_signatures_;
  bool is_kernels_;
};

Result<QpType> type_of(Bits qp) {
  switch (const std::uint32_t service = qp.get(field::qp::service)) {
    case 0: return QpType::rc;
    case 1: return QpType::uc;
    case 2: return QpType::ud;
    case 3: return qp.has(field::qp::has_no_sends) ? QpType::xrc_receive : QpType::xrc_send;
    case 8: return QpType::gsi;
    case 12: return QpType::key_loader;
    default: return failure("QP service {} is not supported", service);
  }
}

// ---- SRQs and the queues of the Ethernet port ----

/// One ring that has its pages to itself.
struct LoneRing {
  PageList pages;
  RecordPlace record;
  PdHandle pd{};
  std::uint32_t entries = 0;
  std::uint32_t stride = 0;

  Result<WorkRing> open(Result<std::shared_ptr<RecordWord>> posted,
                        const DeviceTables& tables) const {
    VERBENA_TRY(posted);
    auto opened = pages.open(std::uint64_t{entries} * stride, tables);
    VERBENA_TRY(opened);
    return WorkRing{.pages = *opened, .posted = *posted, .entries = entries, .stride = stride};
  }
};

Result<LoneRing> decode_ring(Bits command, Polling polling = Polling::off) {
  const Bits ring = command.from(field::command::queue_context).from(field::queue::ring);
  const std::uint32_t log_size = ring.get(field::ring::log_size);
  const std::uint32_t log_stride = ring.get(field::ring::log_stride);
  constexpr std::uint32_t cyclic = 1;
  if (ring.get(field::ring::kind) > cyclic || log_size > log_max_frame_ring ||
      log_stride < log_segment_size || log_stride > log_longest_receive) {
    return failure("a ring of kind {} with 2^{} entries of 2^{} bytes is not supported",
                   ring.get(field::ring::kind), log_size, log_stride);
  }
  return LoneRing{
      pages_of(command, ring, field::ring::log_page_size, field::ring::page_offset),
      {ring.get<std::uint64_t>(field::ring::record), ring.get(field::ring::uar), polling},
      ring.get<PdHandle>(field::ring::pd),
      1U << log_size,
      1U << log_stride};
}

class SrqPages final : public SrqLayout {
 public:
  explicit SrqPages(LoneRing ring) : ring_(std::move(ring)) {}

  Result<WorkQueues> open(const SrqSpec& spec, bool /*polled*/,
                          const DeviceTables& tables) const override {
    auto ring = ring_.open(ring_.record.first(tables), tables);
    VERBENA_TRY(ring);
    return WorkQueues{.receives = std::make_unique<ReceiveRing>(
                          *ring, ReceiveRing::Shape{spec.pd, true, number_of(spec.handle)})};
  }

 private:
  LoneRing ring_;
};

CreateSrq create_srq(LoneRing ring, std::optional<SrqSpec::Xrc> xrc) {
  const SrqSpec spec{.pd = ring.pd,
                     .capacity = ring.entries,
                     .max_sges = ring.stride / segment_size - 1,
                     .xrc = xrc};
  return {spec, std::make_shared<SrqPages>(std::move(ring))};
}

class FramePages final : public FrameQueueLayout {
 public:
  enum class Direction : std::uint8_t { send, receive };

  FramePages(LoneRing ring, Direction direction) : ring_(std::move(ring)), direction_(direction) {}

  Result<FrameRings> open(const DeviceTables& tables) const override {
    const bool sends = direction_ == Direction::send;
    auto ring =
        ring_.open(sends ? ring_.record.second(tables) : ring_.record.first(tables), tables);
    VERBENA_TRY(ring);
    if (!sends) {
      return FrameRings{.receives =
                            std::make_unique<ReceiveRing>(*ring, ReceiveRing::Shape{ring_.pd})};
    }
    return FrameRings{.sends = std::make_unique<FrameRing>(*ring, ring_.pd),
                      .tails = ring_.record.is_polled() ? ring->posted : nullptr};
  }

 private:
  LoneRing ring_;
  Direction direction_;
};

CreateFrameQueue create_frame_queue(Bits command, LoneRing ring, FramePages::Direction direction) {
  return {cq_named(command.from(field::command::queue_context).get(field::queue::cq)),
          std::make_shared<FramePages>(std::move(ring), direction)};
}

}  // namespace

Result<CreateCq> decode_create_cq(Bits command, Polling polling) {
  const Bits cq = command.from(field::command::context);
  if (cq.has(field::cq::compresses) || cq.has(field::cq::collapses) ||
      cq.get(field::cq::entry_size) > 1) {
    return failure("compressed, collapsed and padded CQEs are not supported");
  }
  return CreateCq{.entries = 1U << cq.get(field::cq::log_size),
                  .layout = std::make_shared<CqPages>(command, cq, polling)};
}

Result<ResizeCq> decode_resize_cq(Bits command) {
  return decode_create_cq(command, Polling::off).map([&](const CreateCq& shape) {
    return ResizeCq{cq_named(command.get(field::command::object)), shape.entries, shape.layout};
  });
}

Result<CreateQp> decode_create_qp(Bits command, Polling polling, const Limits& limits) {
  enum class Receives : std::uint8_t { own, shared, none = 3 };
  const Bits qp = command.from(field::command::qp_context);
  const auto type = type_of(qp);
  VERBENA_TRY(type);
  const bool is_xrc = partner_of(*type) != *type;
  const auto receives = is_xrc ? Receives::none : qp.get<Receives>(field::qp::receive_kind);
  if (receives > Receives::shared && receives != Receives::none) {
    return failure("receive queues of kind {} are not supported", raw(receives));
  }
  QpSpec spec{.type = *type,
              .uses_srq = receives == Receives::shared,
              .blocks_own_multicast = qp.has(field::qp::blocks_own_multicast),
              .pd = qp.get<PdHandle>(field::qp::pd),
              .send_cq = cq_named(qp.get(field::qp::send_cq)),
              .receive_cq = cq_named(qp.get(field::qp::receive_cq)),
              .srq = srq_named(qp.get(field::qp::srq)),
              .max_send_sges = limits.max_sge,
              .xrc_domain = qp.get<XrcDomain>(field::qp::xrc_domain)};
  if (!qp.has(field::qp::has_no_sends)) spec.max_sends = 1U << qp.get(field::qp::log_send_blocks);
  if (receives == Receives::own) {
    spec.max_receives = 1U << qp.get(field::qp::log_receive_entries);
    spec.max_receive_sges = 1U << qp.get(field::qp::log_receive_stride);
  }
  if (*type == QpType::rc || *type == QpType::uc) {
    spec.short_message = 32 * std::min(qp.get(field::qp::short_receives), 2U);
  }
  if (*type == QpType::rc) {
    spec.short_fetch = 32 * std::min(qp.get(field::qp::short_fetches) >> 4, 2U);
  }
  return CreateQp{spec, std::make_shared<QpPages>(command, qp, polling)};
}

Result<CreateSrq> decode_create_srq(Bits command) {
  return decode_ring(command).map([](LoneRing ring) { return create_srq(std::move(ring), {}); });
}

Result<CreateSrq> decode_create_xrc_srq(Bits command) {
  namespace of = field::xrc_srq;
  const Bits srq = command.from(field::command::context);
  // Its page size has a bit more than that of other queues, and no use for it.
  constexpr std::uint32_t largest_log_page_size = 31;
  if (srq.get(of::log_page_size) > largest_log_page_size) return failure("its pages are too large");
  return create_srq({pages_of(command, srq, of::log_page_size, of::page_offset),
                     {srq.get<std::uint64_t>({of::record_start.first_bit, 64})},
                     srq.get<PdHandle>(of::pd),
                     1U << srq.get(of::log_size),
                     segment_size << srq.get(of::log_stride)},
                    SrqSpec::Xrc{srq.get<XrcDomain>(of::domain), cq_named(srq.get(of::cq))});
}

Result<CreateFrameQueue> decode_create_sq(Bits command, Polling polling) {
  auto ring = decode_ring(command, polling);
  VERBENA_TRY(ring);
  if (ring->stride != block_size) return failure("a send queue's blocks have 64 bytes");
  return create_frame_queue(command, std::move(*ring), FramePages::Direction::send);
}

// Only the RDMA driver asks for flushes, for a program's own queue. That would take the frames of
// the guest's netdev, since the device does not steer.
Result<CreateFrameQueue> decode_create_rq(Bits command) {
  if (command.from(field::command::queue_context).has(field::queue::flushes_receives)) {
    return failure("a program cannot have Ethernet queues of its own");
  }
  return decode_ring(command).map([&](LoneRing ring) {
    return create_frame_queue(command, std::move(ring), FramePages::Direction::receive);
  });
}

}  // namespace verbena::mlx5
