// Rounds of checked traffic in both directions, on many QPs at once.

#include <unistd.h>

#include "tests/guest/programs/link.hpp"
#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"

namespace verbena::guest {
namespace {

constexpr std::uint32_t block_size = 1500;

// Each QP has one block of each.
enum class Block : std::uint8_t { source, written, read_back, received, count };

class Mesh {
 public:
  Mesh(Link& link, std::uint32_t count)
      : link_(link),
        memory_(device_.pd.get(), offset(count, Block::source)),
        cq_(device_, static_cast<int>(4 * count)),
        peer_memory_(link.exchange(memory_.target())) {
    for (std::uint32_t index = 0; index < count; ++index) {
      Qp& qp = qps_.emplace_back(device_, cq_, cq_, QpShape{.depth = 4, .sges = 1});
      qp.connect(link.exchange(qp.address()));
    }
  }

  /// Each QP writes a block to its peer, reads it back, and sends it.
  void round() {
    ++round_;
    for (std::uint32_t index = 0; index < qps_.size(); ++index) {
      fill(block(index, Block::source), seed(index, link_.is_client()));
      qps_[index].post_receive(index, {sge(index, Block::received)});
    }
    link_.meet();
    for (std::uint32_t index = 0; index < qps_.size(); ++index) {
      const Target written = peer_memory_ + offset(index, Block::written);
      qps_[index].post({index, IBV_WR_RDMA_WRITE, {sge(index, Block::source)}, written, 0});
      qps_[index].post({index, IBV_WR_RDMA_READ, {sge(index, Block::read_back)}, written});
      qps_[index].post({index, IBV_WR_SEND, {sge(index, Block::source)}});
    }
    std::vector<int> completions(qps_.size());
    for (std::size_t left = 3 * qps_.size(); left > 0; --left) {
      const ibv_wc done = cq_.next(IBV_WC_SUCCESS);
      expect_equal(done.qp_num, qps_.at(done.wr_id).address().number, "qp_num");
      expect(++completions[done.wr_id] <= 3, "three completions for each QP");
      check(done);
    }
    link_.meet();
  }

 private:
  void check(const ibv_wc& done) {
    const auto index = static_cast<std::uint32_t>(done.wr_id);
    if (done.opcode == IBV_WC_RDMA_READ) {
      expect(is_filled(block(index, Block::read_back), seed(index, link_.is_client())),
             "to read back what was written");
    } else if (done.opcode == IBV_WC_RECV) {
      const std::uint64_t peers = seed(index, !link_.is_client());
      expect(is_filled(block(index, Block::received), peers), "the peer's message");
      expect(is_filled(block(index, Block::written), peers), "a write before the send after it");
    }
  }

  static std::size_t offset(std::size_t index, Block kind) {
    return (index * static_cast<int>(Block::count) + static_cast<int>(kind)) * block_size;
  }
  Bytes block(std::uint32_t index, Block kind) const {
    return memory_.bytes(offset(index, kind), block_size);
  }
  ibv_sge sge(std::uint32_t index, Block kind) const {
    return memory_.sge(offset(index, kind), block_size);
  }
  std::uint64_t seed(std::uint32_t index, bool of_client) const {
    return (round_ * qps_.size() + index) * 2 + (of_client ? 1 : 0);
  }

  Link& link_;
  Device device_;
  Memory memory_;
  Cq cq_;
  Target peer_memory_;
  std::vector<Qp> qps_;
  std::uint64_t round_ = 0;
};

}  // namespace

void many_qps(const Arguments& arguments) {
  Link link(arguments.server);
  Mesh mesh(link, arguments.count);
  for (int round = 0; round < 3; ++round) mesh.round();
}

/// Goes on until either side finds the file /run/stop-stream.
void stream(const Arguments& arguments) {
  Link link(arguments.server);
  Mesh mesh(link, arguments.count);
  mesh.round();
  fmt::print("streaming\n");
  for (bool is_over = false; !is_over;) {
    const bool is_told_to_stop = unlink("/run/stop-stream") == 0;
    is_over = link.exchange(is_told_to_stop) || is_told_to_stop;
    mesh.round();
  }
}

}  // namespace verbena::guest
