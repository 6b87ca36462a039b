#pragma once

// Work requests, built as in `write_wr(1, {mr.sge(0, 8)}, peer.remote(0)).with_immediate(7)`.

#include <span>
#include <vector>

#include "device/pvrdma/abi.hpp"
#include "messages/types/gid.hpp"
#include "messages/types/verbs.hpp"

namespace verbena::driver {

using Sges = std::vector<abi::Sge>;

struct Remote {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

/// How one guest reaches another: an address handle, or a connection's path.
struct Address {
  Gid gid;
  MacAddress mac{};
  std::uint8_t source_index = 0;
  std::uint8_t hop_limit = 64;
  std::uint8_t traffic_class = 0;
  std::uint32_t flow_label = 0;
};

struct ReceiveWr {
  std::uint64_t id = 0;
  Sges sges;
};

/// Signalled unless told otherwise. Posting fills in the WQE's SGE count.
struct SendWr {
  abi::SendWqe wqe{};
  Sges sges;
  std::span<const std::byte> inline_data;  // mlx5 only; it comes before the SGEs' bytes

  SendWr(Opcode opcode, std::uint64_t id, Sges list = {}) : sges(std::move(list)) {
    wqe.wr_id = id;
    wqe.opcode = raw(opcode);
    wqe.flags = abi::send_signalled;
  }

  /// The device passes the four bytes on as they are.
  SendWr& with_immediate(std::uint32_t value) {
    const bool write = wqe.opcode == raw(Opcode::write);
    wqe.opcode = raw(write ? Opcode::write_with_immediate : Opcode::send_with_immediate);
    wqe.immediate_or_key = value;
    return *this;
  }
  SendWr& invalidating(std::uint32_t key) {
    wqe.opcode = raw(Opcode::send_with_invalidate);
    wqe.immediate_or_key = key;
    return *this;
  }
  SendWr& with_flags(std::uint32_t flags) {
    wqe.flags |= flags;
    return *this;
  }
  SendWr& unsignalled() {
    wqe.flags &= ~abi::send_signalled;
    return *this;
  }
  /// Makes it a datagram.
  SendWr& to(const Address& address, std::uint32_t qp_number, std::uint32_t qkey) {
    wqe.datagram = {
        .remote_qpn = qp_number,
        .remote_qkey = qkey,
        .port_and_pd = std::uint32_t{abi::port} << 24,
        .class_and_flow_label = std::uint32_t{address.traffic_class} << 20 | address.flow_label,
        .dgid = address.gid.bytes,
        .source_path_bits = 0x80,
        .gid_index = address.source_index,
        .hop_limit = address.hop_limit,
        .dmac = address.mac};
    return *this;
  }
};

inline SendWr send_wr(std::uint64_t id, Sges sges = {}) {
  return {Opcode::send, id, std::move(sges)};
}

inline SendWr rdma_wr(Opcode opcode, std::uint64_t id, Sges sges, Remote remote) {
  SendWr wr(opcode, id, std::move(sges));
  wr.wqe.rdma = {remote.address, remote.key};
  return wr;
}
inline SendWr write_wr(std::uint64_t id, Sges sges, Remote remote) {
  return rdma_wr(Opcode::write, id, std::move(sges), remote);
}
inline SendWr read_wr(std::uint64_t id, Sges sges, Remote remote) {
  return rdma_wr(Opcode::read, id, std::move(sges), remote);
}

inline SendWr fetch_add_wr(std::uint64_t id, abi::Sge result, Remote remote, std::uint64_t add) {
  SendWr wr(Opcode::fetch_add, id, {result});
  wr.wqe.atomic = {remote.address, add, 0, remote.key};
  return wr;
}
inline SendWr compare_swap_wr(std::uint64_t id, abi::Sge result, Remote remote,
                              std::uint64_t compare, std::uint64_t swap) {
  SendWr wr(Opcode::compare_swap, id, {result});
  wr.wqe.atomic = {remote.address, compare, swap, remote.key};
  return wr;
}

inline SendWr invalidate_wr(std::uint64_t id, std::uint32_t key) {
  SendWr wr(Opcode::local_invalidate, id);
  wr.wqe.immediate_or_key = key;
  return wr;
}

}  // namespace verbena::driver
