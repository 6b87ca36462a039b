#include "device/mlx5/completion_ring.hpp"

#include "base/time.hpp"
#include "device/mlx5/abi.hpp"

namespace verbena::mlx5 {
namespace {

enum class CqeKind : std::uint8_t {
  sent = 0,
  received_write = 1,
  received = 2,
  received_with_immediate = 3,
  received_with_invalidate = 4,
  resized = 5,
  send_failed = 13,
  receive_failed = 14,
};

/// Offsets in a CQE.
namespace cqe {
constexpr std::size_t checksum = 20;
constexpr std::size_t source = 24;
constexpr std::size_t has_vlan = 29;
constexpr std::size_t vlan = 30;
constexpr std::size_t srq = 32;
constexpr std::size_t immediate = 36;
constexpr std::size_t length = 44;
constexpr std::size_t time = 48;
constexpr std::size_t vendor_code = 54;
constexpr std::size_t syndrome = 55;
constexpr std::size_t opcode_and_qp = 56;
constexpr std::size_t wqe_index = 60;
constexpr std::size_t kind_and_owner = 63;
}  // namespace cqe

// An arm record has the guest's count of events, modulo 4, in its top bits.
constexpr unsigned arm_count_shift = 28;

std::uint8_t syndrome_of(Status status) {
  switch (status) {
    case Status::bad_response: return 0x10;
    case Status::local_access: return 0x11;
    case Status::remote_invalid_request: return 0x12;
    case Status::remote_access: return 0x13;
    case Status::remote_operation: return 0x14;
    case Status::retries_exceeded: return 0x15;
    case Status::rnr_retries_exceeded: return 0x16;
    case Status::fatal:
    case Status::general:
      return 0xff;  // the drivers take what they do not know for a general error
    default: return raw(status);
  }
}

CqeKind kind_of(const Completion& completion) {
  const bool is_receive = completion.opcode >= CompletionOpcode::receive;
  if (completion.fault != Fault::none) {
    return is_receive ? CqeKind::receive_failed : CqeKind::send_failed;
  }
  if (!is_receive) return CqeKind::sent;
  if (completion.opcode == CompletionOpcode::receive_write_with_immediate) {
    return CqeKind::received_write;
  }
  if (completion.has_invalidated_key) return CqeKind::received_with_invalidate;
  return completion.has_immediate ? CqeKind::received_with_immediate : CqeKind::received;
}

void encode_arrival(const Completion& completion, QpNumber qp, std::byte* entry) {
  if (completion.opcode == CompletionOpcode::receive_frame) {
    return void(store_big<2>(entry + cqe::checksum, completion.immediate));
  }
  const std::uint32_t ip_version = completion.network == NetworkType::ipv4 ? 2 : 1;
  store_big<4>(entry + cqe::source, (completion.has_network_header ? 1U << 28 : 0) |
                                        ip_version << 24 | raw(completion.source));
  store_big<1>(entry + cqe::has_vlan, completion.vlan != 0 ? 1 : 0);
  store_big<2>(entry + cqe::vlan, completion.vlan);
  if (completion.has_immediate) {
    std::memcpy(entry + cqe::immediate, &completion.immediate, sizeof completion.immediate);
  } else if (completion.has_invalidated_key) {
    store_big<4>(entry + cqe::immediate, completion.immediate);
  } else if (qp == QpNumber::gsi) {
    store_big<4>(entry + cqe::immediate, default_pkey);
  }
}

std::array<std::byte, 64> encode(const Completion& completion, QpNumber qp, std::uint64_t now) {
  std::array<std::byte, 64> entry{};
  const auto tag = std::bit_cast<WqeTag>(completion.wr_id);
  const CqeKind kind = kind_of(completion);
  store_big<4>(&entry[cqe::srq], tag.srq);
  store_big<4>(&entry[cqe::opcode_and_qp], std::uint32_t{tag.opcode} << 24 | number_of(qp));
  store_big<2>(&entry[cqe::wqe_index], tag.index);
  store_big<1>(&entry[cqe::kind_and_owner], raw(kind) << 4);
  if (completion.fault != Fault::none) {
    store_big<1>(&entry[cqe::vendor_code], raw(completion.fault));
    store_big<1>(&entry[cqe::syndrome], syndrome_of(status_of(completion.fault)));
    return entry;
  }
  store_big<4>(&entry[cqe::length], completion.length);
  store_big<8>(&entry[cqe::time], now);
  if (kind != CqeKind::sent) encode_arrival(completion, qp, entry.data());
  return entry;
}

}  // namespace

// A new record is all zeros, which would pass for a first arm.
CompletionRing::CompletionRing(Entries entries, Record record, bool ignores_overrun,
                               const DeviceTables& tables)
    : entries_(std::move(entries)),
      record_(std::move(record)),
      tables_(tables),
      ignores_overrun_(ignores_overrun) {
  record_.arm->write(2U << arm_count_shift);
}

[[gnu::flatten]] Checked<std::uint32_t> CompletionRing::write(const CompletionBatch& completions) {
  constexpr std::size_t fits_in_cqe = 32;
  constexpr std::uint32_t most_fetched = 32;
  const Checked<std::uint32_t> room = room_for(completions.batch.size());
  // The guest's core had the entries last. Asked for together, the misses overlap.
  for (std::uint32_t ahead = 0; ahead < std::min(room.value_or(0), most_fetched); ++ahead) {
    prefetch_line<Intent::write>(cqe_at(produced_ + ahead));
  }
  const std::uint64_t now =
      (TimePoint::clock::now().time_since_epoch() + tables_.clock_offset).count();
  auto message = completions.short_messages.begin();
  for (const Completion& completion : std::span(completions.batch).first(room.value_or(0))) {
    Cqe entry = encode(completion, completions.number, now);
    if (completion.has_short_message) {
      const bool is_inside = completion.length <= fits_in_cqe;
      if (completion.length > entries_.stride / 2) return refused(Fault::malformed_request);
      std::memcpy(is_inside ? entry.data() : cqe_at(produced_) - sizeof entry, (message++)->data(),
                  completion.length);
      entry[cqe::kind_and_owner] |= is_inside ? std::byte{4} : std::byte{8};
    }
    publish(entry);
  }
  return room;
}

Checked<std::uint32_t> CompletionRing::room_for(std::uint32_t wanted) {
  if (!entries_.pages) return refused(Fault::memory_gone);
  if (ignores_overrun_) return wanted;
  if (room_ < wanted) {
    const Checked<std::uint32_t> held = depth();
    if (!held) return held;
    room_ = entries_.count - *held;
  }
  wanted = std::min(wanted, room_);
  room_ -= wanted;
  return wanted;
}

Checked<std::uint32_t> CompletionRing::depth() const {
  if (!entries_.pages) return refused(Fault::memory_gone);
  const std::uint32_t held = (produced_ - record_.consumed->read()) & mask_24_bits;
  if (held > entries_.count) return refused(Fault::bad_ring_index);
  return held;
}

std::byte* CompletionRing::cqe_at(std::uint32_t count) const {
  const std::uint64_t end = (std::uint64_t{count & (entries_.count - 1)} + 1) * entries_.stride;
  return byte_at(*entries_.pages, end - sizeof(Cqe));
}

// The guest takes a CQE when its last byte has the owner bit of this lap.
void CompletionRing::publish(Cqe entry) {
  std::byte* const place = cqe_at(produced_);
  std::memcpy(place, entry.data(), cqe::kind_and_owner);
  const std::byte lap = (produced_++ & entries_.count) != 0 ? std::byte{1} : std::byte{0};
  std::atomic_ref(place[cqe::kind_and_owner])
      .store(entry[cqe::kind_and_owner] | lap, std::memory_order_release);
}

Result<> CompletionRing::move_to(Entries entries) {
  const Checked<std::uint32_t> held = depth();
  if (!held) return failure("the CQ cannot be resized: {}", describe(held.error()));
  if (*held >= std::min(entries_.count, entries.count) || entries.stride != entries_.stride) {
    return failure("a CQ that holds {} CQEs cannot be resized from {} of {} bytes to {} of {}",
                   *held, entries_.count, entries_.stride, entries.count, entries.stride);
  }
  Cqe last{};
  store_big<1>(&last[cqe::kind_and_owner], raw(CqeKind::resized) << 4);
  publish(last);
  entries_ = std::move(entries);
  room_ = 0;
  return {};
}

bool CompletionRing::lose(const HostRanges& ranges) {
  if (!entries_.pages || !(entries_.pages->touches(ranges) || record_.consumed->touches(ranges) ||
                           record_.arm->touches(ranges))) {
    return false;
  }
  entries_.pages = nullptr;
  return true;
}

// An arm counts once the guest has heard of every event so far.
std::optional<ArmRecord::Wish> CompletionRing::read_arm() {
  if (!entries_.pages) return std::nullopt;
  const std::uint32_t arm = record_.arm->read();
  if ((arm >> arm_count_shift & 3) != (events_ & 3)) return std::nullopt;
  return Wish{.solicited_only = (arm >> 24 & 1) != 0, .consumed = arm & mask_24_bits};
}

}  // namespace verbena::mlx5
