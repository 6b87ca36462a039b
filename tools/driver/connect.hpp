#pragma once

// The state changes that bring a QP into use, with the attributes that verbs requires of each.

#include "tools/driver/queues.hpp"

namespace verbena::driver {

/// A connection's attributes, the same at both ends.
struct Link {
  std::uint8_t gid_index = 0;
  Mtu mtu = Mtu::bytes_1024;
  AccessFlags access = any_access;
  std::uint8_t timeout = 16;  // 268 ms, so that the retries outlast a stall of a busy host
  std::uint8_t retry_count = 7;
  std::uint8_t rnr_retry = 7;      // without end
  std::uint8_t min_rnr_timer = 1;  // 10 µs
  std::uint8_t max_reads = 16;
  std::uint32_t psn = 0xff'fff0;  // wraps soon
};

/// The address that `guest` has at `index`, for a sender that uses the same index.
Address address_of(const Guest& guest, std::uint8_t index = 0);

Result<> move_to_init(Qp& qp, const Link& link = {});
Result<> move_to_rtr(Qp& qp, const Address& peer, std::uint32_t peer_number, const Link& link = {});
Result<> move_to_rts(Qp& qp, const Link& link = {});

/// Takes an RC QP from RESET to RTS.
Result<> connect(Qp& qp, const Address& peer, std::uint32_t peer_number, const Link& link = {});
/// Connects two RC QPs to each other.
Result<> connect(Qp& a, Qp& b, const Link& link = {});

/// Takes a UD QP or QP1 from RESET to RTS.
Result<> open_datagrams(Qp& qp, std::uint32_t qkey);

/// QP1 as the kernel builds it, on a kernel PD and a CQ of 1024 entries, in RTS.
Result<std::unique_ptr<Qp>> create_gsi(const Pd& pd, Cq& cq);

}  // namespace verbena::driver
