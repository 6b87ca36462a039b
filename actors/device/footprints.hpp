#pragma once
// The host memory that a queue is charged for, against `max-host-memory`.

#include "actors/qp/send_queue.hpp"

namespace verbena {

inline constexpr std::uint64_t actor_footprint = 4096;

/// A NIC's queue takes all that the guest posts: each request stands in an actor and on the NIC.
inline std::uint64_t nic_footprint(std::uint64_t entries, std::uint64_t sges) {
  constexpr std::uint64_t nic_entry_and_cqe = 256;
  return entries * (sizeof(ReceiveRequest) + nic_entry_and_cqe + sges * 2 * sizeof(Segment));
}

inline std::uint64_t qp_footprint(const QpSpec& spec, bool is_on_nic) {
  // A send in flight stands twice: in its QP, and in the batch that carries it.
  const std::uint64_t in_flight = std::uint64_t{2} * std::min(spec.max_sends, SendQueue::window) *
                                  (sizeof(SendRequest) + spec.max_send_sges * sizeof(Segment));
  const std::uint64_t on_nic = nic_footprint(spec.max_sends, spec.max_send_sges) +
                               nic_footprint(spec.max_receives, spec.max_receive_sges);
  return actor_footprint + in_flight + (is_on_nic ? on_nic : 0);
}

}  // namespace verbena
