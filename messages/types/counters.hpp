#pragma once
// What a NIC counts for the guest's own tools, such as `rdma statistic`.

#include <array>
#include <cstdint>

namespace verbena {

enum class Counter : std::uint8_t {
  // As a responder.
  writes_served,
  reads_served,
  atomics_served,
  out_of_buffer,  // a message found no receive
  out_of_sequence,
  duplicates,
  access_refusals,
  receive_errors,  // with those that were flushed
  receives_flushed,
  receives_too_short,

  // As a requester.
  rnr_naks,
  sequence_naks,
  implied_naks,  // an answer showed that an earlier one was lost
  ack_timeouts,
  send_errors,  // with those that were flushed
  sends_flushed,
  remote_invalid_requests,
  remote_access_errors,
  retries_exceeded,
  rnr_retries_exceeded,
};

/// Each wraps, as a card's does.
using CounterSet =
    std::array<std::uint32_t, static_cast<std::size_t>(Counter::rnr_retries_exceeded) + 1>;
/// The guest says which set each QP counts in.
using CounterSets = std::array<CounterSet, 256>;

}  // namespace verbena
