#pragma once

#include <cstdint>
#include <optional>

#include "messages/types/gid.hpp"
#include "messages/types/verbs.hpp"

namespace verbena {

/// What is fixed when a QP is created.
struct QpSpec {
  QpHandle handle{};
  QpNumber number{};
  QpType type = QpType::rc;
  bool signal_all = false;
  bool uses_srq = false;
  std::uint8_t short_message = 0;  // one of at most this many bytes comes inside its completion
  std::uint8_t short_fetch = 0;    // the same for what a signalled read or atomic brings back
  bool blocks_own_multicast = false;
  ContextHandle context{};
  PdHandle pd{};
  CqHandle send_cq{};
  CqHandle receive_cq{};
  SrqHandle srq{};
  std::uint32_t max_sends = 0;
  std::uint32_t max_receives = 0;
  std::uint32_t max_send_sges = 0;
  std::uint32_t max_receive_sges = 0;
  XrcDomain xrc_domain{};  // of an XRC receive QP

  bool is_short_message(std::uint64_t length) const { return length - 1 < short_message; }
};

/// What is fixed when an SRQ is created.
struct SrqSpec {
  SrqHandle handle{};
  PdHandle pd{};
  std::uint32_t capacity = 0;
  std::uint32_t max_sges = 0;

  /// XRC senders name such an SRQ in each request.
  struct Xrc {
    XrcDomain domain{};
    CqHandle cq{};
  };
  std::optional<Xrc> xrc;
};

struct QpAttributes {
  QpState state = QpState::reset;
  Mtu path_mtu = Mtu::bytes_1024;
  bool notify_when_drained = false;
  bool draining = false;
  bool suspended = false;             // Bus Master is off, or the device is paused
  std::uint8_t max_reads_sent = 0;    // max_rd_atomic
  std::uint8_t max_reads_served = 0;  // max_dest_rd_atomic
  std::uint8_t min_rnr_timer = 0;
  std::uint8_t timeout = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry = 0;
  std::uint8_t counter_set = 0;
  AccessFlags access;
  std::uint32_t qkey = 0;
  std::uint32_t receive_psn = 0;
  std::uint32_t send_psn = 0;
  QpNumber peer{};
  Path path;
};

enum class QpField : std::uint32_t {
  state = 1U << 0,
  current_state = 1U << 1,
  notify_when_drained = 1U << 2,
  access = 1U << 3,
  pkey_index = 1U << 4,
  port = 1U << 5,
  qkey = 1U << 6,
  path = 1U << 7,
  path_mtu = 1U << 8,
  timeout = 1U << 9,
  retry_count = 1U << 10,
  rnr_retry = 1U << 11,
  receive_psn = 1U << 12,
  max_reads_sent = 1U << 13,
  alternate_path = 1U << 14,
  min_rnr_timer = 1U << 15,
  send_psn = 1U << 16,
  max_reads_served = 1U << 17,
  migration_state = 1U << 18,
  limits = 1U << 19,
  peer = 1U << 20,
};
using QpFields = Flags<QpField>;

/// A modify command. Only the values named by `fields` mean anything.
struct QpChange {
  QpFields fields;
  QpAttributes values;
  // These have only one legal value each, so a QP does not keep them.
  std::uint16_t pkey_index = 0;
  std::uint8_t port = only_port;
  bool migrates = false;
  std::optional<std::uint8_t> counter_set;
};

}  // namespace verbena
