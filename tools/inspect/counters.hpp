#pragma once

// The counters and limits under the names that JSON and Prometheus give them for good.

#include <array>
#include <string_view>

#include "messages/types/reports.hpp"

namespace verbena::inspect {

template <class Report>
struct Counter {
  std::string_view name;
  std::uint64_t Report::*field;
  std::string_view help;
};

inline constexpr auto traffic_counters = std::to_array<Counter<Traffic>>({
    {"sends", &Traffic::sends, "Sends that completed"},
    {"writes", &Traffic::writes, "RDMA writes that completed"},
    {"reads", &Traffic::reads, "RDMA reads that completed"},
    {"atomics", &Traffic::atomics, "Atomics that completed"},
    {"receives", &Traffic::receives, "Receives that completed"},
    {"sent_bytes", &Traffic::bytes_sent, "Payload that left the guest"},
    {"received_bytes", &Traffic::bytes_received, "Payload that reached the guest"},
    {"receive_buffers", &Traffic::receive_buffers, "Receive buffers taken from the guest"},
    {"receive_buffer_bytes", &Traffic::receive_buffer_bytes, "The size of those buffers"},
    {"mads_sent", &Traffic::mads_sent, "MADs that the guest sent"},
    {"mads_received", &Traffic::mads_received, "MADs that reached the guest"},
    {"completions", &Traffic::completions, "CQEs written"},
    {"missing_completions", &Traffic::missing_completions, "CQEs that a CQ could not take"},
    {"backend_polls", &Traffic::backend_polls, "Polls of the host's queues by the backend"},
    {"retries", &Traffic::retries, "Requests sent again for want of an answer"},
    {"rnr_retries", &Traffic::rnr_retries, "Requests sent again for want of a receive"},
    {"dropped", &Traffic::dropped, "Datagrams and packets dropped"},
});

static_assert(sizeof(Traffic) ==
                  traffic_counters.size() * sizeof(std::uint64_t) + sizeof(Traffic::errors),
              "a new counter belongs here, in Traffic's sum, and in the control and saved formats");

inline constexpr auto adapter_counters = std::to_array<Counter<AdapterReport>>({
    {"commands", &AdapterReport::commands, "Commands from the guest"},
    {"failed_commands", &AdapterReport::failed_commands, "Commands that were refused"},
    {"interrupts", &AdapterReport::interrupts, "Interrupts raised"},
    {"guest_polls", &AdapterReport::guest_polls, "Polls of an empty CQ by the guest"},
});

struct Usage {
  std::string_view name;
  std::string_view label;
  std::uint64_t used;
  std::uint64_t limit;
};

inline std::array<Usage, 8> usage_of(const DeviceReport& device) {
  const Limits& limits = device.limits;
  return {{{"qps", "QPs", device.qps.size(), limits.max_qp},
           {"cqs", "CQs", device.cqs.size(), limits.max_cq},
           {"srqs", "SRQs", device.srqs.size(), limits.max_srq},
           {"mrs", "MRs", device.mrs, limits.max_mr},
           {"pds", "PDs", device.pds, limits.max_pd},
           {"contexts", "contexts", device.contexts, limits.max_uar - 1},  // one is the kernel's
           {"gids", "GIDs", device.gids.size(), limits.max_gids},
           {"host_memory_bytes", "memory", device.host_memory_bytes, limits.max_host_memory}}};
}

inline std::uint64_t requests_of(const Traffic& traffic) {
  return traffic.sends + traffic.writes + traffic.reads + traffic.atomics + traffic.mads_sent;
}
inline std::uint64_t arrivals_of(const Traffic& traffic) {
  return traffic.receives + traffic.mads_received;
}

/// Calls `visit(name, count)` for each status that has occurred.
template <class Visit>
void for_each_error(const Traffic& traffic, Visit visit) {
  for (std::size_t status = 0; status < status_count; ++status) {
    const std::uint64_t count = traffic.errors[status];
    if (count > 0) visit(to_string(static_cast<Status>(status)), count);
  }
}

}  // namespace verbena::inspect
