// Prints all that seeded random programs can observe, to be compared between two devices.
// A program is a few episodes on one pair of QPs: good requests, then perhaps a planted fault
// and its flush, then a reset.

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <string_view>
#include <thread>

#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"

namespace verbena::guest {
namespace {

enum class Flaw : std::uint8_t {
  none,
  bad_lkey,
  lkey_of_other_pd,
  local_overrun,
  read_only_landing,
  bad_rkey,
  rkey_of_other_pd,
  remote_overrun,
  region_forbids,
  qp_forbids,
  short_receive,
  bad_receive_key,
  no_receive,
  peer_in_init,
  peer_in_error,
  own_qp_in_error,
};

struct FlawKind {
  Flaw flaw;
  std::string_view name;
  /// The opcodes that can have this flaw, one bit each.
  unsigned opcodes;
};

constexpr unsigned send_bits = 1U << IBV_WR_SEND | 1U << IBV_WR_SEND_WITH_IMM;
constexpr unsigned write_bits = 1U << IBV_WR_RDMA_WRITE | 1U << IBV_WR_RDMA_WRITE_WITH_IMM;
constexpr unsigned atomic_bits =
    1U << IBV_WR_ATOMIC_CMP_AND_SWP | 1U << IBV_WR_ATOMIC_FETCH_AND_ADD;
constexpr unsigned read_bits = 1U << IBV_WR_RDMA_READ;
constexpr unsigned remote_bits = write_bits | read_bits | atomic_bits;
constexpr unsigned all_bits = send_bits | remote_bits;

// Whether an atomic with a bad local buffer still changes its target is left open by the spec.
constexpr std::array<FlawKind, 16> flaw_kinds{{
    {Flaw::none, "none", all_bits},
    {Flaw::bad_lkey, "bad-lkey", all_bits & ~atomic_bits},
    {Flaw::lkey_of_other_pd, "lkey-of-other-pd", all_bits & ~atomic_bits},
    {Flaw::local_overrun, "local-overrun", all_bits & ~atomic_bits},
    {Flaw::read_only_landing, "read-only-landing", read_bits},
    {Flaw::bad_rkey, "bad-rkey", remote_bits},
    {Flaw::rkey_of_other_pd, "rkey-of-other-pd", remote_bits},
    {Flaw::remote_overrun, "remote-overrun", remote_bits},
    {Flaw::region_forbids, "region-forbids", remote_bits},
    {Flaw::qp_forbids, "qp-forbids", remote_bits},
    {Flaw::short_receive, "short-receive", send_bits},
    {Flaw::bad_receive_key, "bad-receive-key", send_bits},
    {Flaw::no_receive, "no-receive", send_bits | 1U << IBV_WR_RDMA_WRITE_WITH_IMM},
    {Flaw::peer_in_init, "peer-in-init", all_bits},
    {Flaw::peer_in_error, "peer-in-error", all_bits},
    {Flaw::own_qp_in_error, "own-qp-in-error", all_bits},
}};

constexpr std::uint32_t slot_size = 4096;
constexpr std::uint32_t slot_count = 16;
constexpr std::uint32_t arena_size = 2 * slot_size;
constexpr std::uint32_t wrong_key_bit = 0x10'0000;

class Program {
 public:
  Program(const Device& device, std::uint32_t seed)
      : device_(device), seed_(seed), random_(seed), is_datagram_(below(6) == 0) {
    if (!is_datagram_ && below(4) == 0) srq_ = device.try_create_srq(64, 4);
    pair_ = std::make_unique<Loopback>(
        device, QpShape{.type = is_datagram_ ? IBV_QPT_UD : IBV_QPT_RC, .srq = srq_.get()});
    fill(local_.bytes(), seed);
  }

  void run() {
    // A receive that a fault leaves in an SRQ would shift every later episode.
    for (int left = srq_ ? 1 : 3; left > 0; --left) episode();
  }

 private:
  void episode() {
    kind_ = flaw_kinds.at(is_datagram_ ? 0 : below(flaw_kinds.size()));
    Path path{.mtu = static_cast<ibv_mtu>(IBV_MTU_256 + below(3)), .timeout = 14};
    const bool is_unanswered =
        kind_.flaw == Flaw::peer_in_init || kind_.flaw == Flaw::peer_in_error;
    if (is_unanswered) path = {.timeout = 10, .retries = 1};
    if (kind_.flaw == Flaw::no_receive) path.rnr_retries = below(3);
    if (kind_.flaw == Flaw::qp_forbids) path.access = 0;
    pair_->connect(path, kind_.flaw == Flaw::peer_in_init ? IBV_QPS_INIT : IBV_QPS_RTS);

    if (!is_unanswered) {
      const bool only_sends = is_datagram_ || path.access == 0;
      for (auto left = 1 + below(3); left > 0; --left) batch(only_sends ? send_bits : all_bits);
    }
    if (kind_.flaw != Flaw::none) plant_flaw();
    print("memory", fmt::format("{:x} {:x} {:x}", hash(local_), hash(landing_), hash(arena_)));
    pair_->requester.qp.move_to(IBV_QPS_RESET);
    pair_->responder.qp.move_to(IBV_QPS_RESET);
  }

  /// Good requests in flight together, some of them unsignalled.
  void batch(unsigned opcodes) {
    std::uint32_t signalled = 0;
    std::uint32_t receives = 0;
    for (auto left = 1 + below(slot_count / 2); left > 0; --left) {
      if (is_datagram_ && below(4) == 0) post_stray_datagram();
      Send send = draw(opcodes, 0);
      send.flags = left == 1 || below(2) == 0 ? IBV_SEND_SIGNALED : 0;
      // A later write or atomic may change what a read is still reading. A fence would forbid
      // that, but on a busy machine rxe now and then never resumes a fenced queue.
      if (send.opcode == IBV_WR_RDMA_READ) opcodes &= send_bits | read_bits;
      signalled += (send.flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
      if (consumes_receive(send.opcode)) {
        pair_->responder.qp.post_receive(send.id,
                                         landing_.sges(slot(send), slot_size, 1 + below(4)));
        ++receives;
      }
      pair_->requester.qp.post(send);
    }
    for (; signalled > 0; --signalled) print_completion("send", pair_->requester.sends.next());
    for (; receives > 0; --receives) print_completion("receive", pair_->responder.receives.next());
  }

  /// Dropped in silence: the next good datagram gets the receive.
  void post_stray_datagram() {
    Send send = draw(send_bits, 0);
    send.flags = 0;
    if (below(2) == 0) {
      send.qkey ^= 1U;
    } else {
      send.remote_qp = 0xff'fff0;
    }
    pair_->requester.qp.post(send);
  }

  Send draw(unsigned opcodes, std::uint32_t least_size) {
    Send send{.id = ++last_id_};
    do {
      send.opcode = static_cast<ibv_wr_opcode>(below(IBV_WR_ATOMIC_FETCH_AND_ADD + 1));
    } while ((1U << send.opcode & opcodes) == 0);
    send.immediate = random_();
    if (is_atomic(send.opcode)) {
      send.sges = {local_.sge(slot(send), 8)};
      send.target = arena_.target() + 8 * below(4);
      send.compare_or_add = below(3);
      send.swap = below(3);
      return send;
    }
    const std::uint32_t largest = is_datagram_ ? 1024 : 3000;
    const std::uint32_t size = least_size + below(below(3) == 0 ? 4 : largest);
    const std::uint32_t offset = below(64);
    send.sges = local_.sges(slot(send) + offset, size, std::min(size, 1 + below(4)));
    send.target = arena_.target() + below(arena_size - size);
    return send;
  }

  void plant_flaw() {
    Send send = draw(kind_.opcodes, 2);
    ibv_sge receive = landing_.sge(slot(send), slot_size);
    const Mr other_key = spoil(send, receive);
    Endpoint& requester = pair_->requester;
    Endpoint& responder = pair_->responder;
    const bool has_receive = consumes_receive(send.opcode) && kind_.flaw != Flaw::no_receive;
    if (has_receive) responder.qp.post_receive(send.id, {receive});
    if (kind_.flaw == Flaw::peer_in_error) responder.qp.move_to(IBV_QPS_ERR);
    if (kind_.flaw == Flaw::own_qp_in_error) requester.qp.move_to(IBV_QPS_ERR);

    requester.qp.post(send);
    const ibv_wc failed = requester.sends.next();
    print_completion("send", failed);
    if (is_refusal(failed.status)) await_error(responder);
    requester.qp.post(draw(all_bits, 0));
    print_completion("send", requester.sends.next());
    print("states", fmt::format("{} {}", static_cast<int>(requester.qp.state()),
                                static_cast<int>(responder.qp.state())));
    responder.qp.move_to(IBV_QPS_ERR);
    if (has_receive && !srq_) print_completion("receive", responder.receives.next());
    // The spec leaves open how much of a failed message lands.
    if (kind_.flaw == Flaw::no_receive) std::fill_n(arena_.bytes().begin(), arena_size, 0);
    std::fill_n(landing_.bytes().begin() + slot(send), receive.length, 0);
  }

  static bool is_refusal(ibv_wc_status status) {
    return status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
           status == IBV_WC_REM_OP_ERR;
  }

  /// rxe's responder fails its QP after it has sent the NAK, and can be preempted in between.
  static void await_error(Endpoint& responder) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience_ms);
    while (responder.qp.state() != IBV_QPS_ERR) {
      expect(std::chrono::steady_clock::now() < deadline, "the responder to fail");
      std::this_thread::yield();
    }
  }

  /// Returns the region whose key it put in, if any.
  Mr spoil(Send& send, ibv_sge& receive) {
    std::uint32_t size = 0;
    for (const ibv_sge& sge : send.sges) size += sge.length;
    ibv_sge& first = send.sges.front();
    Mr other;
    switch (kind_.flaw) {
      case Flaw::bad_lkey: first.lkey ^= wrong_key_bit; break;
      case Flaw::lkey_of_other_pd: other = local_.register_in(other_pd_.get(), full_access); break;
      case Flaw::local_overrun: first = local_.sge(local_.bytes().size() - 1, 2); break;
      case Flaw::read_only_landing: other = local_.register_in(device_.pd.get(), 0); break;
      case Flaw::bad_rkey: send.target.rkey ^= wrong_key_bit; break;
      case Flaw::rkey_of_other_pd: other = arena_.register_in(other_pd_.get(), full_access); break;
      case Flaw::remote_overrun:
        send.target =
            arena_.target() + (is_atomic(send.opcode) ? arena_size : arena_size - size + 1);
        break;
      case Flaw::region_forbids:
        other = arena_.register_in(device_.pd.get(), IBV_ACCESS_LOCAL_WRITE);
        break;
      case Flaw::short_receive: receive.length = 1 + below(size - 1); break;
      case Flaw::bad_receive_key: receive.lkey ^= wrong_key_bit; break;
      default: break;
    }
    if (other && other->addr == local_.bytes().data()) first.lkey = other->lkey;
    if (other && other->addr == arena_.bytes().data()) send.target.rkey = other->rkey;
    return other;
  }

  /// Only the fields that verbs defines for this kind of completion.
  void print_completion(std::string_view queue, const ibv_wc& done) {
    std::string text = fmt::format("{} {}", done.wr_id, ibv_wc_status_str(done.status));
    if (done.status == IBV_WC_SUCCESS) {
      text += fmt::format(" opcode={}", static_cast<int>(done.opcode));
      const bool is_receive = (done.opcode & IBV_WC_RECV) != 0;
      if (is_receive || done.opcode >= IBV_WC_RDMA_READ) {
        text += fmt::format(" bytes={}", done.byte_len);
      }
      if (is_receive && (done.wc_flags & IBV_WC_WITH_IMM) != 0) {
        text += fmt::format(" immediate={:x}", done.imm_data);
      }
      // The header holds the guest's own address.
      if (is_receive && is_datagram_) {
        std::fill_n(landing_.bytes().begin() + slot({.id = done.wr_id}), grh_size, 0);
      }
    }
    print(queue, text);
  }

  void print(std::string_view subject, std::string_view text) const {
    fmt::print("{} {} {} {}\n", seed_, kind_.name, subject, text);
  }

  static std::size_t hash(const Memory& memory) {
    const Bytes bytes = memory.bytes();
    return std::hash<std::string_view>()({reinterpret_cast<char*>(bytes.data()), bytes.size()});
  }
  static std::size_t slot(const Send& send) { return send.id % slot_count * slot_size; }
  std::uint32_t below(std::uint32_t bound) { return random_() % bound; }

  const Device& device_;
  std::uint32_t seed_;
  std::mt19937 random_;
  bool is_datagram_;
  Pd other_pd_{created(ibv_alloc_pd(device_.context.get()), "ibv_alloc_pd")};
  Memory local_{device_.pd.get(), slot_count* slot_size};
  Memory landing_{device_.pd.get(), slot_count* slot_size};
  Memory arena_{device_.pd.get(), arena_size};
  Srq srq_;
  std::unique_ptr<Loopback> pair_;
  FlawKind kind_ = flaw_kinds.front();
  std::uint64_t last_id_ = 0;
};

}  // namespace

void differential(const Arguments& arguments) {
  const Device device;
  for (std::uint32_t seed = 1; seed <= arguments.count; ++seed) Program(device, seed).run();
}

}  // namespace verbena::guest
