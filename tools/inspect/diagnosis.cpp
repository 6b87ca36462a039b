#include "tools/inspect/diagnosis.hpp"

#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

using control::DeviceSnapshot;

template <class... Args>
Problem problem(std::string_view kind, fmt::format_string<Args...> text, Args&&... args) {
  return {kind, fmt::vformat(text, fmt::make_format_args(args...))};
}

Problems unanswered() { return {problem("no_answer", "its actor did not answer")}; }

Problem no_route(const QpReport& qp, const DeviceSnapshot& device) {
  return problem("no_route", "no route to {}: no device of the fabric \"{}\" holds that GID",
                 to_string(qp.attributes.path.destination), device.label.fabric);
}

Problem no_receive(const QpReport& qp, const Peer& peer) {
  const bool shared = peer.qp != nullptr && peer.qp->spec.uses_srq;
  return problem("peer_has_no_receive", "no receive is posted at the peer, {}{}",
                 peer_name(qp, peer),
                 shared ? fmt::format(", whose SRQ {} is empty", raw(peer.qp->spec.srq)) : "");
}

/// A peer drops what it cannot take without a word, but one in this process can be looked at.
Problem silence(const QpReport& qp, const DeviceSnapshot& device, const Network& network) {
  const Peer peer = network.peer_of(device, qp);
  const std::string name = peer_name(qp, peer);
  if (peer.device == nullptr) {
    if (device.label.backend == "local" && network.complete()) return no_route(qp, device);
    return problem("peer_silent", "the peer, {}, does not answer", name);
  }
  if (peer.qp == nullptr) return problem("peer_missing", "the peer, {}, does not exist", name);

  const QpAttributes& ours = qp.attributes;
  const QpAttributes& theirs = peer.qp->attributes;
  if (theirs.state < QpState::rtr || theirs.state == QpState::error) {
    return problem("peer_not_ready", "the peer, {}, is in {} and takes nothing", name,
                   to_string(theirs.state));
  }
  if (const QpType wanted = partner_of(qp.spec.type); peer.qp->spec.type != wanted) {
    return problem("peer_mismatch", "the peer, {}, is not {} {} QP", name,
                   wanted == QpType::uc ? "a" : "an", to_string(wanted));
  }
  if (theirs.peer != qp.spec.number || theirs.path.destination != ours.path.source) {
    return problem("peer_mismatch", "the peer, {}, is connected to QP {} at {} instead", name,
                   raw(theirs.peer), to_string(theirs.path.destination));
  }
  if (theirs.receive_psn != ours.send_psn) {
    return problem("psn_mismatch", "the peer, {}, expects PSN {}, but this QP is at {}", name,
                   theirs.receive_psn, ours.send_psn);
  }
  return problem("peer_silent", "the peer, {}, does not answer", name);
}

void add_stall(Problems& problems, const QpReport& qp, const DeviceSnapshot& device,
               const Network& network) {
  const QpState state = qp.attributes.state;
  switch (qp.stall) {
    case Stall::peer_has_no_receive:
      return problems.push_back(no_receive(qp, network.peer_of(device, qp)));
    case Stall::no_route: return problems.push_back(no_route(qp, device));
    case Stall::peer_silent: return problems.push_back(silence(qp, device, network));
    case Stall::source_gid_gone:
      return problems.push_back(problem("source_gid_gone",
                                        "the guest has removed its source GID {}",
                                        to_string(qp.attributes.path.source)));
    case Stall::none: break;
  }
  if (qp.pending_sends > 0 && (state < QpState::rts || state == QpState::sqd)) {
    problems.push_back(problem("not_ready_to_send", "it has {} but is in {}, not RTS",
                               counted(qp.pending_sends, "send"), to_string(state)));
  }
  if (state >= QpState::sqe && qp.last_fault == Fault::peer_silent) {
    problems.push_back(silence(qp, device, network));
  }
}

/// A NAK does not say which check failed, but a peer in this process remembers.
void add_refusal(Problems& problems, const QpReport& qp, const Peer& peer) {
  const bool was_refused = qp.last_fault == Fault::peer_refused_request ||
                           qp.last_fault == Fault::peer_refused_access ||
                           qp.last_fault == Fault::peer_failed;
  if (!was_refused || peer.qp == nullptr || peer.qp->failures.empty()) return;
  const Failure& theirs = peer.qp->failures.back();
  if (!theirs.refused || peer.qp->attributes.peer != qp.spec.number) return;
  problems.push_back(problem("peer_refused", "the peer, {}, says: {}", peer_name(qp, peer),
                             cause_of(theirs, Keys::hidden)));
}

void add_queues(Problems& problems, const QpSpec& spec, const DeviceReport& device) {
  const auto add = [&](const auto* queue) {
    if (queue == nullptr || !queue->actor.answered) return;
    for (Problem& found : diagnose(*queue)) problems.push_back(std::move(found));
  };
  add(find_queue(device.cqs, spec.send_cq));
  if (spec.receive_cq != spec.send_cq) add(find_queue(device.cqs, spec.receive_cq));
  if (spec.uses_srq) add(find_queue(device.srqs, spec.srq));
}

}  // namespace

std::string peer_name(const QpReport& qp, const Peer& peer) {
  const QpAttributes& attributes = qp.attributes;
  return peer.device != nullptr
             ? fmt::format("QP {} on {}", raw(attributes.peer), peer.device->label.name)
             : fmt::format("QP {} at {}", raw(attributes.peer),
                           to_string(attributes.path.destination));
}

Problems diagnose(const QpReport& qp, const DeviceSnapshot& device, const Network& network) {
  if (!qp.actor.answered) return unanswered();
  Problems problems;
  const QpState state = qp.attributes.state;
  if (state >= QpState::sqe && qp.last_fault != Fault::none) {
    problems.push_back(problem("failed", "it failed with {}: {}",
                               to_string(status_of(qp.last_fault)), describe(qp.last_fault)));
    add_refusal(problems, qp, network.peer_of(device, qp));
  } else if (state >= QpState::sqe) {
    problems.push_back(problem("moved_to_error", "the guest moved it to {}", to_string(state)));
  }
  add_stall(problems, qp, device, network);
  add_queues(problems, qp.spec, *device.report);

  const bool starved = is_datagram(qp.spec.type) && !qp.spec.uses_srq && qp.pending_receives == 0;
  if (starved && qp.traffic.dropped > 0 && state < QpState::sqe) {
    problems.push_back(problem("no_receive", "it has no receive posted, and has dropped {}",
                               counted(qp.traffic.dropped, "datagram")));
  }
  return problems;
}

Problems diagnose(const CqReport& cq) {
  if (!cq.actor.answered) return unanswered();
  const std::uint64_t lost = cq.traffic.missing_completions;
  if (cq.failed) {
    return {problem("cq_failed", "CQ {} overflowed or lost its ring, and has lost {}", id_of(cq),
                    counted(lost, "completion"))};
  }
  if (cq.depth < cq.capacity) return {};
  return {problem("cq_full", "CQ {} is full: unless the guest polls it, one more CQE fails it",
                  id_of(cq))};
}

Problems diagnose(const SrqReport& srq) {
  if (!srq.actor.answered) return unanswered();
  if (!srq.failed) return {};
  return {problem("srq_failed", "SRQ {} has failed: its ring is corrupt or unmapped", id_of(srq))};
}

Problems diagnose(const DeviceSnapshot& device, const control::Snapshot& snapshot) {
  if (device.report) {
    const std::uint64_t backlog = device.report->adapter.backlog;
    if (!device.report->actor.answered) return unanswered();
    if (backlog == 0) return {};
    return {problem("event_backlog", "the guest's event rings are full, with {} waiting",
                    counted(backlog, "event"))};
  }
  const std::uint32_t worker = raw(device.label.worker);
  const bool worker_runs = worker < snapshot.workers.size() && snapshot.workers[worker].answered;
  return {problem("no_answer", "it did not answer in time: {}",
                  worker_runs ? "its worker runs, but the adapter is busy with a command"
                              : "its worker is stuck in a handler or gets no CPU")};
}

}  // namespace verbena::inspect
