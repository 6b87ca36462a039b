#pragma once

#include "tests/guest/programs/memory.hpp"

namespace verbena::guest {

inline constexpr std::uint32_t datagram_qkey = 0x1234'5678;
inline constexpr std::uint32_t grh_size = 40;

struct QpAddress {
  ibv_gid gid{};
  std::uint32_t number = 0;
};

struct QpShape {
  ibv_qp_type type = IBV_QPT_RC;
  std::uint32_t depth = 64;
  std::uint32_t sges = 4;
  ibv_srq* srq = nullptr;
  std::uint32_t flags = 0;  // of ibv_create_qp_ex
};

/// The defaults outlast any stall of an emulated guest.
struct Path {
  ibv_mtu mtu = IBV_MTU_1024;
  unsigned access = remote_access;
  std::uint8_t timeout = 19;
  std::uint8_t retries = 7;
  std::uint8_t rnr_retries = 7;
};

struct Send {
  std::uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  Sges sges{};
  Target target{};
  unsigned flags = IBV_SEND_SIGNALED;
  std::uint32_t immediate = 0;
  std::uint64_t compare_or_add = 0;
  std::uint64_t swap = 0;
  // For UD, in place of the connected peer's number and the agreed Q_Key.
  std::optional<std::uint32_t> remote_qp{};
  std::uint32_t qkey = datagram_qkey;
};

/// An RC or UD queue pair that talks to one peer.
class Qp {
 public:
  Qp(const Device& device, const Cq& sends, const Cq& receives, const QpShape& shape = {});

  ibv_qp* get() const { return qp_.get(); }
  QpAddress address() const { return {device_->gid, qp_->qp_num}; }
  ibv_qp_state state() const;

  /// Takes the QP from RESET to `until`.
  void connect(const QpAddress& peer, const Path& path = {}, ibv_qp_state until = IBV_QPS_RTS);
  void move_to(ibv_qp_state state);
  void modify(ibv_qp_attr attributes, int mask);

  void post(Send send);
  void post_receive(std::uint64_t id, Sges sges);

 private:
  const Device* device_;
  Owned<ibv_ah, ibv_destroy_ah> peer_handle_;
  Owned<ibv_qp, ibv_destroy_qp> qp_;
  std::uint32_t peer_number_ = 0;
};

/// A QP with a CQ for each of its queues.
struct Endpoint {
  explicit Endpoint(const Device& device, const QpShape& shape = {})
      : sends(device), receives(device), qp(device, sends, receives, shape) {}

  Cq sends;
  Cq receives;
  Qp qp;
};

/// Two endpoints of one device.
struct Loopback {
  explicit Loopback(const Device& device, const QpShape& responder_shape = {})
      : requester(device, {.type = responder_shape.type}), responder(device, responder_shape) {}

  void connect(const Path& path = {}, ibv_qp_state responder_state = IBV_QPS_RTS) {
    requester.qp.connect(responder.qp.address(), path);
    responder.qp.connect(requester.qp.address(), path, responder_state);
  }

  Endpoint requester;
  Endpoint responder;
};

/// Returns 0 or an error number.
int try_post_receive(ibv_srq* srq, std::uint64_t id, Sges sges);

constexpr bool is_atomic(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}
constexpr bool is_send(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}
constexpr bool has_immediate(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}
constexpr bool consumes_receive(ibv_wr_opcode opcode) {
  return is_send(opcode) || has_immediate(opcode);
}

}  // namespace verbena::guest
