#include "tools/driver/mlx5/qp.hpp"

#include "tools/driver/mlx5/qp_context.hpp"

namespace verbena::driver {
namespace {

std::uint32_t blocks_for(std::uint32_t segments) {
  return (segments * mlx5::segment_size + mlx5::block_size - 1) / mlx5::block_size;
}

std::uint32_t service_of(QpType type) {
  switch (type) {
    case QpType::rc: return 0;
    case QpType::uc: return 1;
    case QpType::ud: return 2;
    case QpType::gsi: return 8;
    default: return 0xff;
  }
}

CompletionOpcode completion_for(Opcode opcode) {
  switch (opcode) {
    case Opcode::read: return CompletionOpcode::read;
    case Opcode::compare_swap: return CompletionOpcode::compare_swap;
    case Opcode::fetch_add: return CompletionOpcode::fetch_add;
    case Opcode::local_invalidate: return CompletionOpcode::local_invalidate;
    case Opcode::change_key: return CompletionOpcode::fast_register;
    default: return is_write(opcode) ? CompletionOpcode::write : CompletionOpcode::send;
  }
}

}  // namespace

Mlx5Qp::Mlx5Qp(const Pd& pd, Mlx5Cq& send_cq, Mlx5Cq& receive_cq, const QpOptions& options)
    : Qp(pd, options),
      send_cq_(send_cq),
      receive_cq_(receive_cq),
      srq_(options.srq != nullptr ? &as_mlx5(*options.srq) : nullptr),
      sender_{0, options.type, options.signal_all, as_mlx5(guest()).dma_key_of(pd)},
      receive_stride_(std::bit_ceil(options.receive_sges) * mlx5::segment_size),
      receive_ids_(srq_ != nullptr ? 0 : std::bit_ceil(options.receive_depth)),
      sends_(std::bit_ceil(send_depth() *
                           blocks_for(most_segments(options, pd.context().is_kernel())))),
      pages_(options.ram != nullptr ? *options.ram : guest().ram(),
             send_offset() + sends_.size() * mlx5::block_size) {}

Mlx5Qp::~Mlx5Qp() {
  (void)destroy();
  send_cq_.forget(*this);
  receive_cq_.forget(*this);
}

Message Mlx5Qp::create_command() const {
  namespace of = mlx5::field::qp;
  Message create(mlx5::Command::create_qp);
  create.add_pages(pages_.ring);
  const mlx5::WritableBits qp = create.bits().from(mlx5::field::command::qp_context);
  qp.set(of::service, service_of(type()));
  qp.set(of::pd, pd().handle());
  qp.set(of::is_kernels, pd().context().is_kernel() ? 1 : 0);
  qp.set(of::log_send_blocks, std::countr_zero(sends_.size()));
  qp.set(of::send_cq, send_cq_.handle());
  qp.set(of::receive_cq, receive_cq_.handle());
  qp.set(of::uar, pd().context().page());
  qp.set(of::record, pages_.record.guest_address());
  if (srq_ != nullptr) {
    qp.set(of::receive_kind, 1);
    qp.set(of::srq, srq_->handle());
  } else {
    qp.set(of::log_receive_entries, std::countr_zero(receive_ids_.size()));
    qp.set(of::log_receive_stride, std::countr_zero(receive_stride_ / mlx5::segment_size));
  }
  return create;
}

Result<> Mlx5Qp::announce() {
  return as_mlx5(guest()).make(create_command()).map([this](std::uint32_t number) {
    created(number, type() == QpType::gsi ? raw(QpNumber::gsi) : number);
    sender_.number = number;
    send_cq_.serve(*this);
    receive_cq_.serve(*this);
  });
}

Result<> Mlx5Qp::change(QpFields fields, const abi::QpAttributes& attributes) {
  const QpState from =
      fields.has(QpField::current_state) ? static_cast<QpState>(attributes.current_state) : state_;
  const QpState to = fields.has(QpField::state) ? static_cast<QpState>(attributes.state) : from;
  const auto command = encode_qp_change(handle(), from, to, fields, attributes);
  VERBENA_TRY(command);
  VERBENA_TRY(as_mlx5(guest()).tell(*command));
  state_ = to;
  return {};
}

Result<abi::QpAttributes> Mlx5Qp::query() {
  auto reply =
      as_mlx5(guest()).run(Message(mlx5::Command::query_qp, handle()), context_command_size);
  VERBENA_TRY(reply);
  abi::QpAttributes attributes = decode_qp_context(*reply);
  attributes.limits = {send_depth(), static_cast<std::uint32_t>(receive_ids_.size()),
                       options().send_sges, options().receive_sges};
  return attributes;
}

std::size_t Mlx5Qp::stage_sends(std::span<const SendWr> list) {
  std::size_t count = 0;
  while (count < list.size() && stage_send(list[count])) ++count;
  return count;
}

bool Mlx5Qp::stage_send(const SendWr& wr) {
  SendSegments wqe;
  if (sends_held() == send_depth() || !encode_send(wr, sender_, wqe)) return false;
  const auto end = static_cast<std::uint16_t>(blocks_staged_ + blocks_for(wqe.count));
  if (static_cast<std::uint16_t>(end - blocks_ended_) > sends_.size()) return false;
  store_big<2>(&wqe.bytes[1], blocks_staged_);
  for (std::uint32_t at = 0; at < wqe.count * mlx5::segment_size; at += mlx5::segment_size) {
    std::memcpy(send_byte(std::size_t{blocks_staged_} * mlx5::block_size + at), &wqe.bytes[at],
                mlx5::segment_size);
  }
  sends_[std::exchange(blocks_staged_, end) & (sends_.size() - 1)] = {
      wr.wqe.wr_id, completion_for(static_cast<Opcode>(wr.wqe.opcode)), end, ++sends_staged_};
  return true;
}

void Mlx5Qp::ring_sends() {
  pd().context().ring(mlx5::uar::first_send + 4, __builtin_bswap32(handle() << 8));
}

void Mlx5Qp::end_send(std::uint16_t block, abi::Cqe& cqe) {
  const Send& send = sends_[block & (sends_.size() - 1)];
  cqe.wr_id = send.id;
  cqe.opcode = raw(send.opcode);
  sends_ended_ = send.count;
  blocks_ended_ = send.next_block;
}

std::size_t Mlx5Qp::stage_receives(std::span<const ReceiveWr> list) {
  std::size_t count = 0;
  for (const ReceiveWr& wr : list) {
    if (static_cast<std::uint16_t>(receives_staged_ - receives_ended_) == receive_ids_.size())
      break;
    const std::size_t index = receives_staged_ & (receive_ids_.size() - 1);
    if (!encode_receive(wr, {pages_.ring.at(index * receive_stride_), receive_stride_})) break;
    receive_ids_[index] = wr.id;
    ++receives_staged_;
    ++count;
  }
  return count;
}

// The stock drivers count a QP's own receives, and ignore the index.
void Mlx5Qp::end_receive(std::uint16_t index, abi::Cqe& cqe) {
  cqe.wr_id = srq_ != nullptr ? srq_->end_receive(index)
                              : receive_ids_[receives_ended_++ & (receive_ids_.size() - 1)];
}

void Mlx5Qp::purge_cqs() {
  send_cq_.purge(*this);
  if (&receive_cq_ != &send_cq_) receive_cq_.purge(*this);
}

void Mlx5Qp::clear_rings() {
  sends_staged_ = sends_ended_ = 0;
  blocks_staged_ = blocks_ended_ = receives_staged_ = receives_ended_ = 0;
  publish_sends();
  publish_receives();
}

}  // namespace verbena::driver
