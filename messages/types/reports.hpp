#pragma once

// What actors say about themselves when asked.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "messages/types/failure.hpp"
#include "messages/types/finding.hpp"
#include "messages/types/limits.hpp"
#include "messages/types/qp_attributes.hpp"

namespace verbena {

struct Traffic {
  std::uint64_t sends = 0;
  std::uint64_t writes = 0;
  std::uint64_t reads = 0;
  std::uint64_t atomics = 0;
  std::uint64_t receives = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t receive_buffers = 0;  // taken from the guest
  std::uint64_t receive_buffer_bytes = 0;
  std::uint64_t mads_sent = 0;
  std::uint64_t mads_received = 0;
  std::uint64_t completions = 0;
  std::uint64_t missing_completions = 0;
  std::uint64_t backend_polls = 0;
  std::uint64_t retries = 0;
  std::uint64_t rnr_retries = 0;
  std::uint64_t dropped = 0;
  std::array<std::uint64_t, status_count> errors{};  // completions, by status

  Traffic& operator+=(const Traffic& other);
  std::uint64_t error_completions() const;
};

/// Why a QP's oldest send is not getting through.
enum class Stall : std::uint8_t {
  none,
  peer_has_no_receive,
  no_route,
  source_gid_gone,
  peer_silent,
};

struct ActorReport {
  bool answered = false;
  std::uint32_t mailbox_depth = 0;
  std::uint64_t messages = 0;
};

struct QpReport {
  ActorReport actor;
  QpSpec spec;
  QpAttributes attributes;
  std::uint32_t pending_sends = 0;  // posted and not completed
  std::uint32_t pending_receives = 0;
  Stall stall = Stall::none;
  Fault last_fault = Fault::none;
  Traffic traffic;
  std::vector<Failure> failures;  // the last few, oldest first
};

struct CqReport {
  ActorReport actor;
  CqHandle handle{};
  std::uint32_t capacity = 0;
  std::uint32_t depth = 0;
  bool armed = false;
  bool failed = false;
  Traffic traffic;
};

struct SrqReport {
  ActorReport actor;
  SrqHandle handle{};
  std::uint32_t capacity = 0;
  std::uint32_t max_sges = 0;
  std::uint32_t pending_receives = 0;
  std::uint32_t limit = 0;
  bool failed = false;
};

struct AdapterReport {
  ActorReport actor;
  bool active = false;
  std::uint64_t commands = 0;
  std::uint64_t failed_commands = 0;
  std::uint64_t interrupts = 0;
  std::uint64_t guest_polls = 0;
  std::uint64_t backlog = 0;  // events that wait for room in the guest's rings
};

struct EthernetReport {
  ActorReport actor;
  MacAddress mac{};
  bool link_up = false;
  std::uint64_t frames_sent = 0;
  std::uint64_t frames_received = 0;
  std::uint64_t frames_forbidden = 0;  // to send, by `allowed-addresses`
  std::uint64_t frames_missed = 0;     // for want of a receive that holds them
};

struct BoundGid {
  std::uint32_t index = 0;
  Gid gid;
  std::uint16_t vlan = 0;
};

struct DeviceReport {
  ActorReport actor;
  AdapterReport adapter;
  std::string name;
  WorkerId worker{};
  Limits limits;
  std::uint64_t contexts = 0;
  std::uint64_t pds = 0;
  std::uint64_t mrs = 0;
  std::uint64_t actors = 0;  // children that have not ended
  std::uint64_t host_memory_bytes = 0;
  std::vector<BoundGid> gids;
  std::vector<QpReport> qps;
  std::vector<CqReport> cqs;
  std::vector<SrqReport> srqs;
  std::vector<EthernetReport> ports;  // one on a card that is also a NIC
  Traffic other_traffic;              // of the backend, and of queues that are gone
  std::vector<Finding> findings;      // of the sanitizer, oldest first

  Traffic total_traffic() const;
};

}  // namespace verbena
