#include "tools/driver/mlx5/srq.hpp"

#include "tools/driver/mlx5/wqes.hpp"

namespace verbena::driver {
namespace {

template <class Bits>
Bits ring_in(Bits command) {
  return command.from(mlx5::field::command::queue_context).from(mlx5::field::queue::ring);
}

}  // namespace

Mlx5Srq::Mlx5Srq(const Pd& pd, std::uint32_t depth, std::uint32_t max_sges)
    : Srq(pd),
      stride_(std::bit_ceil((1 + max_sges) * mlx5::segment_size)),
      slots_(std::bit_ceil(depth + 1)),
      pages_(guest().ram(), slots_.size() * stride_) {
  for (std::size_t index = 1; index < slots_.size(); ++index) append_free(index);
}

Message Mlx5Srq::create_command() const {
  namespace of = mlx5::field::ring;
  Message create(mlx5::Command::create_rmp);
  create.add_pages(pages_.ring);
  const mlx5::WritableBits ring = ring_in(create.bits());
  ring.set(of::pd, pd().handle());
  ring.set(of::record, pages_.record.guest_address());
  ring.set(of::log_size, std::countr_zero(slots_.size()));
  ring.set(of::log_stride, std::countr_zero(stride_));
  return create;
}

Result<> Mlx5Srq::announce() {
  return as_mlx5(guest()).make(create_command()).map([this](std::uint32_t srq) { created(srq); });
}

void Mlx5Srq::append_free(std::uint16_t index) {
  constexpr std::size_t next_in_header = 2;
  slots_[last_free_].next = index;
  store_big<2>(pages_.ring.at(std::size_t{last_free_} * stride_ + next_in_header), index);
  last_free_ = index;
}

std::size_t Mlx5Srq::post_list(std::span<const ReceiveWr> list) {
  std::size_t count = 0;
  for (; count < list.size() && first_free_ != last_free_; ++count) {
    const std::span entry(pages_.ring.at(std::size_t{first_free_} * stride_), stride_);
    if (!encode_receive(list[count], entry.subspan(mlx5::segment_size))) break;
    slots_[first_free_].id = list[count].id;
    first_free_ = slots_[first_free_].next;
  }
  pages_.publish(QueuePages::Word::receives, posted_ += count);
  return count;
}

std::uint64_t Mlx5Srq::end_receive(std::uint16_t index) {
  const std::uint64_t id = slots_.at(index).id;
  append_free(index);
  return id;
}

Result<> Mlx5Srq::set_limit(std::uint32_t limit) {
  Message change(mlx5::Command::modify_rmp, handle(), context_command_size);
  ring_in(change.bits()).set(mlx5::field::ring::limit, limit);
  return as_mlx5(guest()).tell(change);
}

Result<abi::SrqAttributes> Mlx5Srq::query() {
  return as_mlx5(guest())
      .run(Message(mlx5::Command::query_rmp, handle()), context_command_size)
      .map([this](const Reply& reply) {
        return abi::SrqAttributes{.max_wr = static_cast<std::uint32_t>(slots_.size() - 1),
                                  .max_sge = stride_ / mlx5::segment_size - 1,
                                  .limit = ring_in(reply.bits()).get(mlx5::field::ring::limit)};
      });
}

}  // namespace verbena::driver
