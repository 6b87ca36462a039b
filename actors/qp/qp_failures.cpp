// How a QP says why a request failed. None of this runs for one that succeeds.

#include <chrono>

#include "actors/qp/qp.hpp"
#include "device/request_facts.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena {

void Qp::explain_send(const SendRequest& send, Fault fault, const HeldSend* held) {
  if (fault == Fault::flushed) return;  // a host NIC flushes too
  Failure failure = failure_of(send, fault, *shared_->tables, held ? held->bad_sge : std::nullopt);
  if (held != nullptr && failure.request) {
    if (fault == Fault::unsupported_opcode) {
      failure.request->opcode = fmt::format("opcode {}", held->verdict.guest_opcode);
    } else if (send.operation.opcode == Opcode::change_key) {
      failure.request->lkey = held->verdict.key_change.key;
    }
  } else {
    failure.peer = is_datagram(spec_.type)
                       ? name_of_peer(send.target.qp, send.target.path.destination)
                       : name_of_peer(attributes_.peer, attributes_.path.destination);
    if (fault == Fault::peer_silent && !reaches(attributes_.path.destination)) {
      failure.peer += link_up() ? " behind a partition" : " while this device's link is down";
    }
  }
  record(std::move(failure));
}

void Qp::refusing(const Refusal& refusal) {
  if (spec_.type == QpType::gsi) return;  // the MAD channel has its own words
  const DeviceTables& tables = *shared_->tables;
  Failure failure = refusal.fails_receive ? failure_of(receives().front(), refusal.fault, tables)
                                          : Failure{.fault = refusal.fault};
  const Operation& operation = refusal.operation;
  failure.refused = facts_of(operation);
  failure.objection = refusal.objection;
  if (refusal.key_check != Fault::none) {
    count(Counter::access_refusals);
    failure.key = tables.keys.explain(
        refusal.key_check, {operation.remote_address, operation.length, operation.remote_key,
                            responder_pd_, remote_access_for(operation.opcode)});
  }
  if (!is_datagram(spec_.type)) {
    failure.peer = name_of_peer(attributes_.peer, attributes_.path.destination);
  }
  record(std::move(failure));
  explained_ = refusal.fails_receive || spec_.type != QpType::uc;
}

// Only the first error of a batch can fail a request. The NIC flushes the rest.
void Qp::on(NicCompletions&& report) {
  const auto failed = std::ranges::find_if(report.completions, [](const NicCompletion& each) {
    return each.status != Status::success && each.status != Status::flushed;
  });
  if (failed != report.completions.end())
    nic_verdict_ = {raw(failed->status), failed->vendor_error};
  transport_->on(std::move(report));
  nic_verdict_.reset();
}

void Qp::record(Failure failure) {
  failure.nic = nic_verdict_;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  failure.unix_us = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  log().warn("QP {}: {}", raw(spec_.number), describe(failure, shared_->logged_keys));
  if (shared_->sanitizer) shared_->sanitizer->qp_failed(spec_.number, failure);
  failures_.add(std::move(failure), shared_->tables->budget);
}

void Qp::count_send_error(Fault fault) {
  count(Counter::send_errors);
  switch (status_of(fault)) {
    case Status::flushed: return count(Counter::sends_flushed);
    case Status::remote_invalid_request: return count(Counter::remote_invalid_requests);
    case Status::remote_access: return count(Counter::remote_access_errors);
    case Status::retries_exceeded: return count(Counter::retries_exceeded);
    case Status::rnr_retries_exceeded: return count(Counter::rnr_retries_exceeded);
    default: return;
  }
}

void Qp::count_receive_error(Fault fault) {
  count(Counter::receive_errors);
  if (fault == Fault::flushed) count(Counter::receives_flushed);
  if (fault == Fault::receive_too_short) count(Counter::receives_too_short);
}

}  // namespace verbena
