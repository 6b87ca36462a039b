#pragma once

#include <cstdint>

#include "messages/types/verbs.hpp"

namespace verbena {

/// What a device advertises and enforces.
struct Limits {
  std::uint32_t max_qp = 32'768;  // with QP1
  std::uint32_t max_qp_wr = 16'384;
  std::uint32_t max_sge = 16;
  std::uint32_t max_cq = 4096;
  std::uint32_t max_cqe = 262'144;
  std::uint32_t max_mr = 262'144;
  std::uint64_t max_mr_size = std::uint64_t{1} << 30;
  std::uint32_t max_pd = 32'768;
  std::uint32_t max_ah = 1U << 20;  // the guest's driver counts these
  std::uint32_t max_srq = 4096;
  std::uint32_t max_srq_wr = 16'384;
  std::uint32_t max_srq_sge = 16;
  std::uint32_t max_qp_rd_atom = 16;
  std::uint32_t max_qp_init_rd_atom = 16;
  std::uint32_t max_uar = 1024;  // doorbell pages: the kernel's, and one for each user context
  std::uint32_t max_gids = 128;
  std::uint64_t max_host_memory = std::uint64_t{2} << 30;
  Mtu mtu = Mtu::bytes_4096;

  // A backend turns off what it cannot do.
  std::uint32_t max_message = max_message_size;
  bool atomics = true;
  bool fast_registration = true;
  bool multicast = true;
  /// The sanitizer turns this off: it could not tell the library's copy from the program's doing.
  bool short_messages_in_cqes = true;

  // These follow from the model.
  std::uint32_t max_fast_pages = max_fast_region_pages;
  std::uint32_t max_frame_queues = 0;  // 0 for a card with no Ethernet port
  bool receive_doorbells = true;
  /// Otherwise the low 16 bits of a `wr_id` are the request's position in its queue.
  bool sees_wr_ids = true;
  /// The low 16 bits of a QP's number are its handle, for doorbells that name only the number.
  bool qp_numbers_hold_handles = false;
};

inline constexpr std::uint32_t max_multicast_groups = 256;
inline constexpr std::uint32_t max_qps_in_group = 64;
inline constexpr std::uint32_t max_event_queues = 32;

}  // namespace verbena
