#include "tools/driver/mlx5/cq.hpp"

#include "tools/driver/mlx5/qp.hpp"

namespace verbena::driver {
namespace {

enum class CqeKind : std::uint8_t {
  sent = 0,
  received_write = 1,
  received_with_immediate = 3,
  received_with_invalidate = 4,
  send_failed = 13,
  receive_failed = 14,
  invalid = 15,
};

/// Offsets in a CQE.
namespace in_cqe {
constexpr std::size_t header_and_network = 24;
constexpr std::size_t source = 25;
constexpr std::size_t immediate = 36;
constexpr std::size_t length = 44;
constexpr std::size_t vendor_code = 54;
constexpr std::size_t syndrome = 55;
constexpr std::size_t qp = 57;
constexpr std::size_t wqe_index = 60;
constexpr std::size_t kind_and_owner = 63;
}  // namespace in_cqe

constexpr std::byte owner_bit{1};

Status status_in(std::uint8_t syndrome) {
  switch (syndrome) {
    case 0x01: return Status::local_length;
    case 0x02: return Status::local_qp_operation;
    case 0x04: return Status::local_protection;
    case 0x05: return Status::flushed;
    case 0x06: return Status::memory_management;
    case 0x10: return Status::bad_response;
    case 0x11: return Status::local_access;
    case 0x12: return Status::remote_invalid_request;
    case 0x13: return Status::remote_access;
    case 0x14: return Status::remote_operation;
    case 0x15: return Status::retries_exceeded;
    case 0x16: return Status::rnr_retries_exceeded;
    default: return Status::general;
  }
}

CqeKind kind_in(std::byte last) { return static_cast<CqeKind>(last >> 4); }

void decode_arrival(const std::byte* entry, bool for_kernel, abi::Cqe& cqe) {
  const CqeKind kind = kind_in(entry[in_cqe::kind_and_owner]);
  const std::uint8_t flags = raw(entry[in_cqe::header_and_network]);
  cqe.src_qp = load_big<3>(entry + in_cqe::source);
  cqe.network_hdr_type = raw((flags & 3) == 2 ? NetworkType::ipv4 : NetworkType::ipv6);
  if ((flags & 0x30) != 0) cqe.wc_flags = abi::cqe_grh | (for_kernel ? abi::cqe_network_type : 0);
  if (kind == CqeKind::received_with_invalidate) {
    cqe.wc_flags |= abi::cqe_invalidate;
    cqe.imm_data = load_big<4>(entry + in_cqe::immediate);
  } else if (kind == CqeKind::received_write || kind == CqeKind::received_with_immediate) {
    cqe.wc_flags |= abi::cqe_immediate;
    std::memcpy(&cqe.imm_data, entry + in_cqe::immediate, sizeof cqe.imm_data);
  }
  if (kind == CqeKind::received_write) {
    cqe.opcode = raw(CompletionOpcode::receive_write_with_immediate);
  }
}

}  // namespace

Mlx5Cq::Mlx5Cq(const Context& context, std::uint32_t entries)
    : Cq(context), size_(std::bit_ceil(entries)), pages_(guest().ram(), size_ * sizeof(Entry)) {
  for (std::uint32_t index = 0; index < size_; ++index) {
    entry(index)[in_cqe::kind_and_owner] = std::byte{raw(CqeKind::invalid) << 4};
  }
}

Message Mlx5Cq::create_command() const {
  namespace of = mlx5::field::cq;
  Message create(mlx5::Command::create_cq);
  create.add_pages(pages_.ring);
  create.context().set(of::log_size, std::countr_zero(size_));
  create.context().set(of::eq, as_mlx5(guest()).completion_eq());
  create.context().set(of::uar, context().page());
  create.context().set(of::record, pages_.record.guest_address());
  return create;
}

Result<> Mlx5Cq::announce() {
  return as_mlx5(guest()).make(create_command()).map([this](std::uint32_t cq) { created(cq); });
}

Mlx5Cq::Entry& Mlx5Cq::entry(std::uint32_t index) const {
  return pages_.ring.as<Entry>((index & (size_ - 1)) * sizeof(Entry));
}

bool Mlx5Cq::is_written(std::uint32_t index) const {
  const std::byte last =
      std::atomic_ref(entry(index)[in_cqe::kind_and_owner]).load(std::memory_order_acquire);
  return kind_in(last) != CqeKind::invalid &&
         ((last & owner_bit) == owner_bit) == ((index & size_) != 0);
}

std::uint32_t Mlx5Cq::waiting() const {
  std::uint32_t count = 0;
  while (count < size_ && is_written(taken_ + count)) ++count;
  return count;
}

std::size_t Mlx5Cq::take(std::span<abi::Cqe> into) {
  std::size_t count = 0;
  while (count < into.size() && is_written(taken_)) into[count++] = decode(entry(taken_++));
  if (count != 0) pages_.publish(QueuePages::Word::taken, taken_ & mask_24_bits);
  return count;
}

abi::Cqe Mlx5Cq::decode(const Entry& entry) const {
  const CqeKind kind = kind_in(entry[in_cqe::kind_and_owner]);
  const bool is_send = kind == CqeKind::sent || kind == CqeKind::send_failed;
  abi::Cqe cqe{.qp = load_big<3>(&entry[in_cqe::qp]),
               .opcode = raw(CompletionOpcode::receive),
               .port_num = only_port};
  // The caller judges a completion of a QP that is gone.
  if (const auto qp = qps_.find(cqe.qp); qp != qps_.end()) {
    const auto index = static_cast<std::uint16_t>(load_big<2>(&entry[in_cqe::wqe_index]));
    is_send ? qp->second->end_send(index, cqe) : qp->second->end_receive(index, cqe);
  }
  if (kind >= CqeKind::send_failed) {
    cqe.status = raw(status_in(raw(entry[in_cqe::syndrome])));
    cqe.vendor_err = raw(entry[in_cqe::vendor_code]);
    return cqe;
  }
  cqe.byte_len = load_big<4>(&entry[in_cqe::length]);
  if (!is_send) decode_arrival(entry.data(), context().is_kernel(), cqe);
  return cqe;
}

void Mlx5Cq::ask_for_event(bool solicited_only) {
  const std::uint32_t heard = as_mlx5(guest()).events_heard(handle());
  pages_.publish(QueuePages::Word::arm,
                 heard % 4 << 28 | (solicited_only ? 1U << 24 : 0) | (taken_ & mask_24_bits));
  context().ring(mlx5::uar::arm_cq + 4, __builtin_bswap32(handle()));
}

void Mlx5Cq::serve(Mlx5Qp& qp) { qps_[qp.handle()] = &qp; }

void Mlx5Cq::forget(const Mlx5Qp& qp) {
  const auto found = qps_.find(qp.handle());
  if (found != qps_.end() && found->second == &qp) qps_.erase(found);
}

void Mlx5Cq::purge(Mlx5Qp& qp) {
  const std::uint32_t end = taken_ + waiting();
  std::uint32_t first_kept = end;
  for (std::uint32_t index = end; index-- != taken_;) {
    Entry cqe = entry(index);
    if (load_big<3>(&cqe[in_cqe::qp]) == qp.handle()) {
      decode(cqe);  // which gives an SRQ its entry back
      continue;
    }
    Entry& place = entry(--first_kept);
    cqe.back() = (cqe.back() & ~owner_bit) | (place.back() & owner_bit);
    place = cqe;
  }
  taken_ = first_kept;
  pages_.publish(QueuePages::Word::taken, taken_ & mask_24_bits);
}

}  // namespace verbena::driver
