#pragma once

#include "tools/driver/mlx5/cq.hpp"
#include "tools/driver/mlx5/srq.hpp"
#include "tools/driver/mlx5/wqes.hpp"

namespace verbena::driver {

/// As with the stock drivers, a place in a queue is free only once a completion has been taken.
class Mlx5Qp final : public Qp {
 public:
  Mlx5Qp(const Pd& pd, Mlx5Cq& send_cq, Mlx5Cq& receive_cq, const QpOptions& options);
  ~Mlx5Qp() override;
  Message create_command() const;
  Result<> announce();

  Result<abi::QpAttributes> query() override;
  std::uint32_t sends_held() const override { return sends_staged_ - sends_ended_; }
  void publish_sends() override { pages_.publish(QueuePages::Word::sends, blocks_staged_); }
  void publish_receives() override { pages_.publish(QueuePages::Word::receives, receives_staged_); }
  void ring_sends() override;

  // A CQE has named this place. Each fills in what the CQE does not say.
  void end_send(std::uint16_t block, abi::Cqe& cqe);
  void end_receive(std::uint16_t index, abi::Cqe& cqe);

  const QueuePages& pages() const { return pages_; }
  /// Where a byte of the send queue lies.
  std::byte* send_byte(std::size_t offset) const {
    return pages_.ring.at(send_offset() + (offset & (sends_.size() * mlx5::block_size - 1)));
  }

 private:
  struct Send {
    std::uint64_t id = 0;
    CompletionOpcode opcode{};
    std::uint16_t next_block = 0;
    std::uint32_t count = 0;  // of the requests so far, with this one
  };

  Result<> change(QpFields fields, const abi::QpAttributes& attributes) override;
  std::size_t stage_sends(std::span<const SendWr> list) override;
  std::size_t stage_receives(std::span<const ReceiveWr> list) override;
  void purge_cqs() override;
  void clear_rings() override;
  bool stage_send(const SendWr& wr);
  std::size_t send_offset() const { return receive_ids_.size() * receive_stride_; }

  Mlx5Cq& send_cq_;
  Mlx5Cq& receive_cq_;
  Mlx5Srq* srq_;
  Sender sender_;
  std::uint32_t receive_stride_;
  std::vector<std::uint64_t> receive_ids_;
  std::vector<Send> sends_;  // by their first block
  QueuePages pages_;
  QpState state_ = QpState::reset;  // as far as the driver knows
  std::uint32_t sends_staged_ = 0, sends_ended_ = 0;
  std::uint16_t blocks_staged_ = 0, blocks_ended_ = 0;
  std::uint16_t receives_staged_ = 0, receives_ended_ = 0;
};

inline Mlx5Qp& as_mlx5(Qp& qp) { return dynamic_cast<Mlx5Qp&>(qp); }

}  // namespace verbena::driver
