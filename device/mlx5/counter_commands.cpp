#include "device/mlx5/counter_commands.hpp"

namespace verbena::mlx5 {
namespace {

namespace counted = field::counters;
constexpr std::array<std::pair<Counter, Field>, std::tuple_size_v<CounterSet>> counter_fields{{
    {Counter::writes_served, counted::rx_write_requests},
    {Counter::reads_served, counted::rx_read_requests},
    {Counter::atomics_served, counted::rx_atomic_requests},
    {Counter::out_of_buffer, counted::out_of_buffer},
    {Counter::out_of_sequence, counted::out_of_sequence},
    {Counter::duplicates, counted::duplicate_request},
    {Counter::access_refusals, counted::resp_remote_access_errors},
    {Counter::receive_errors, counted::resp_cqe_error},
    {Counter::receives_flushed, counted::resp_cqe_flush_error},
    {Counter::receives_too_short, counted::resp_local_length_error},
    {Counter::rnr_naks, counted::rnr_nak_retry_err},
    {Counter::sequence_naks, counted::packet_seq_err},
    {Counter::implied_naks, counted::implied_nak_seq_err},
    {Counter::ack_timeouts, counted::local_ack_timeout_err},
    {Counter::send_errors, counted::req_cqe_error},
    {Counter::sends_flushed, counted::req_cqe_flush_error},
    {Counter::remote_invalid_requests, counted::req_remote_invalid_request},
    {Counter::remote_access_errors, counted::req_remote_access_errors},
    {Counter::retries_exceeded, counted::req_transport_retries_exceeded},
    {Counter::rnr_retries_exceeded, counted::req_rnr_retries_exceeded},
}};

Result<> no_such_set(std::uint32_t set) { return failure("there is no counter set {}", set); }

}  // namespace

bool CounterCommands::run(const Call& call) {
  switch (call.command()) {
    case Command::alloc_q_counter: call.finish(create(call)); break;
    case Command::query_q_counter: call.finish(query(call)); break;
    case Command::dealloc_q_counter:
      call.finish(zeros_.erase(call.object()) > 0 ? Result<>() : no_such_set(call.object()));
      break;
    default: return false;
  }
  return true;
}

// Set 0 is for the QPs that name none.
Result<> CounterCommands::create(const Call& call) {
  for (std::uint32_t set = 1; set <= most_sets; ++set) {
    if (!zeros_.try_emplace(set, call.adapter.tables().counter_sets->at(set)).second) continue;
    call.answer_with(set);
    return {};
  }
  return failure("the guest has {} counter sets, which is the limit", most_sets);
}

Result<> CounterCommands::query(const Call& call) {
  const std::uint32_t set = call.input.get(counted::set);
  const auto zero = zeros_.find(set);
  if (zero == zeros_.end()) return no_such_set(set);
  const CounterSet& now = call.adapter.tables().counter_sets->at(set);
  for (const auto& [counter, place] : counter_fields) {
    call.output.set(place, now.at(raw(counter)) - zero->second.at(raw(counter)));
  }
  if (call.input.has(counted::clear)) zero->second = now;
  return {};
}

}  // namespace verbena::mlx5
