#include "actors/qp/qp.hpp"

#include "actors/adapter/command_faults.hpp"
#include "device/qp_transitions.hpp"
#include "device/request_facts.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena {
namespace {

constexpr std::uint32_t flushes_per_turn = 512;

}  // namespace

Qp::Qp(ActorContext& self, DeviceSharedPtr shared, QpParts parts, Backend& backend)
    : self_(self),
      shared_(std::move(shared)),
      nic_(backend.nic_objects()),
      spec_(parts.spec),
      outbox_(spec_, std::move(parts.send_cq), std::move(parts.receive_cq)),
      sends_(std::move(parts.sends), spec_, outbox_, traffic_),
      receives_(std::move(parts.receives), std::move(parts.srq), spec_, outbox_, traffic_) {
  show({&spec_, &attributes_, &traffic_, &sends_.started(), &receives_.fetched(),
        &shared_->tables->link_up, shared_->tables->counter_sets.get(), shared_->partition.get()});
  transport_ = shared_->sanitizer ? shared_->sanitizer->make_transport(*this, backend)
                                  : backend.make_transport(*this);
}

// ---- Work ----

void Qp::after_message() {
  const bool may_work = !attributes_.suspended && !outbox_.held();
  if (may_work && attributes_.state == QpState::rts && sends_.can_advance()) advance_sends();
  if (stop_due_) stop_transport(*std::exchange(stop_due_, std::nullopt));
  if (attributes_.suspended) return;
  if (attributes_.state >= QpState::sqe && !outbox_.held()) flush(flushes_per_turn);
  if (attributes_.draining && sends_.started().empty() && !outbox_.held()) {
    attributes_.draining = false;
    if (attributes_.notify_when_drained) raise_after_completions(AsyncEvent::sq_drained);
  }
  show_progress();
}

void Qp::show_progress() {
  if (attributes_.suspended) return;
  // Before the completions: a program posts again as soon as it sees one.
  sends_.ring().publish();
  if (WorkSource* ring = receives_.ring()) ring->publish();
  outbox_.post();
}

void Qp::on(Doorbell&& doorbell) {
  // In RESET the guest may be zeroing the rings' indices.
  if (attributes_.state == QpState::reset || attributes_.suspended) return;
  if (doorbell.send) {
    if (shared_->sanitizer) shared_->sanitizer->qp_rung(spec_.number);
    refresh(sends_.ring());
  }
  if (!doorbell.receive) return;
  if (WorkSource* ring = receives_.ring()) refresh(*ring);
  if (attributes_.state != QpState::error) transport_->receives_posted();
}

void Qp::on(AwaitDoorbell&& awaited) {
  // For the sanitizer, the doorbell itself came before this, and so the sends have been seen.
  if (shared_->sanitizer) return;
  on(Doorbell{.receive = true});
  transport_->await_receives(awaited.fence);
}

void Qp::refresh(WorkSource& ring) {
  if (const auto ready = ring.refresh(); !ready) fail(ready.error(), AsyncEvent::qp_fatal);
}

void Qp::advance_sends() {
  if (const auto own = sends_.take_turn()) run_in_qp(*own);
  if (outbox_.held()) return;
  if (attributes_.state == QpState::rts && sends_.start(send_checks())) transport_->sends_posted();
  if (attributes_.state == QpState::rts && sends_.can_advance()) self_.resume_later();
}

void Qp::run_in_qp(const HeldSend& send) {
  const Operation& operation = send.request.operation;
  const SendVerdict& verdict = send.verdict;
  Checked<> outcome;
  if (verdict.fault != Fault::none) {
    outcome = refused(verdict.fault);
  } else if (operation.opcode == Opcode::change_key &&
             shared_->command_faults->fails(verdict.key_change)) {
    outcome = refused(Fault::injected);
  } else if (operation.opcode == Opcode::change_key) {
    outcome = change_key(verdict.key_change);
  } else if (operation.opcode == Opcode::local_invalidate) {
    outcome = invalidate(operation.remote_key);
  }
  if (outcome && nic_ != nullptr) return pass_to_nic(send);
  if (!outcome) explain_send(send.request, outcome.error(), &send);
  sends_.end_own(send.request, outcome ? Fault::none : outcome.error());
  if (!outcome) end_sending(outcome.error());
}

Checked<> Qp::change_key(const KeyChange& change) {
  const auto apply = [this](const KeyChange& own) {
    return fence_if_lent(shared_->fast_regions.change(spec_.pd, spec_.number, own));
  };
  if (nic_ == nullptr) return apply(change);
  KeyChange renamed = change;
  renamed.key = own_key(change.key);
  return apply(renamed);
}

// The device's own table has taken the change, and the NIC's must follow.
void Qp::pass_to_nic(const HeldSend& send) {
  SendRequest request = send.request;
  if (request.operation.opcode == Opcode::change_key) {
    const MemoryKey remote_key = send.verdict.key_change.key;
    const Registration& now = *shared_->tables->keys.find(own_key(remote_key));
    ask_to_bind(request, remote_key,
                {now.key, now.pd, now.access, now.start, now.length, now.pages});
  }
  sends_.pass_on(std::move(request));
  transport_->sends_posted();
}

[[gnu::flatten]] ReceiveSupply Qp::fetch_receive() {
  if (outbox_.held() || attributes_.suspended) return ReceiveSupply::asked;
  const auto supply = receives_.fetch(self_, shared_->tables->keys);
  if (!supply) fail(supply.error(), AsyncEvent::qp_fatal);
  return supply.value_or(ReceiveSupply::empty);
}

void Qp::on(ReceiveGrant&& grant) {
  if (!receives_.accept(std::move(grant))) return;
  transport_->receives_posted();
  receives_.forget_refusal();
}

bool Qp::choose_srq(SrqHandle srq) {
  const auto found = shared_->xrc_srqs->find(srq);
  if (found == shared_->xrc_srqs->end() || found->second.domain != spec_.xrc_domain) return false;
  const XrcTarget& target = found->second;
  responder_pd_ = target.pd;
  // While completions are held no receive is fetched, and this is asked again afterwards.
  if (target.srq == receives_.srq() || outbox_.held()) return true;
  outbox_.post();
  outbox_.receive_on(target.cq);
  receives_.change_srq(target.srq);
  xrc_srq_ = srq;
  return true;
}

void Qp::on(XrcSrqEnds&& ending) {
  if (ending.srq == receives_.srq()) receives_.change_srq({}, ending.fence);
  outbox_.after_written(
      self_.fence_then([ending] { caf::anon_send(ending.cq.handle(), Barrier{ending.fence}); }));
}

[[gnu::flatten]] void Qp::complete_receive(const Arrival& arrival) { receives_.complete(arrival); }

Checked<Buffer> Qp::remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                  Access access) const {
  Buffer buffer;
  VERBENA_TRY(shared_->tables->keys.resolve(buffer, responder_pd_, key, address, length, access,
                                            spec_.number));
  return buffer;
}

Checked<> Qp::invalidate(MemoryKey key) {
  return fence_if_lent(shared_->fast_regions.invalidate(responder_pd_, spec_.number, own_key(key)));
}

Checked<> Qp::fence_if_lent(Checked<bool> still_lent) {
  VERBENA_TRY(still_lent);
  if (*still_lent) self_.fence_workers(hold_completions());
  return {};
}

// A QP starts nothing while it is held, so holds cannot follow each other without end, and few
// completions pile up behind them.
Fence Qp::hold_completions() {
  Fence released = self_.fence_then([this] {
    outbox_.release();
    if (outbox_.held() || !is_live()) return;  // a move to the error state ends after its flush
    show_progress();
    transport_->receives_posted();
  });
  outbox_.hold();
  return released;
}

void Qp::raise_after_completions(AsyncEvent event) {
  outbox_.after_written(self_.fence_then([this, event] { raise(event); }));
}

void Qp::peer_heard() {
  if (attributes_.state == QpState::rtr && !std::exchange(established_, true)) {
    raise(AsyncEvent::communication_established);
  }
}

// ---- Commands ----

void Qp::on(ModifyQp&& modify, const Promise<>& promise) {
  const auto after = apply_qp_change(spec_.type, attributes_, modify.change);
  if (!after) return promise(tl::unexpected(after.error()));

  const auto outcome = std::make_shared<Result<>>(failure("the QP crashed"));
  const Fence done = self_.fence_then([outcome, promise] { promise(*outcome); });
  const QpAttributes before = attributes_;
  // The stopped transport has forgotten the sends that still wait for their flush.
  if (before.state == QpState::sqe && after->state == QpState::rts) {
    flush(spec_.max_sends + SendQueue::window + 1);
    outbox_.after_written(done);
  }
  if (after->state == QpState::reset) {
    drop_all_work(done);
  } else if (after->state == QpState::error) {
    if (before.state < QpState::sqe) last_fault_ = Fault::none;  // no older fault is the cause
    if (before.state != QpState::error) stop_transport(Stop::all);
    outbox_.after_written(done);
  }
  attributes_ = *after;
  attributes_.counter_set = modify.change.counter_set.value_or(before.counter_set);
  looks_for_receives_ = 0;
  on(Doorbell{.send = true, .receive = true});

  transport_->modified(modify.change.fields,
                       [this, outcome, done, before, to = after->state](Result<> result) {
                         const bool undoable = to != QpState::reset && to != QpState::error;
                         if (!result && undoable && attributes_.state == to) attributes_ = before;
                         *outcome = std::move(result);
                       });
}

void Qp::on(QueryQp&& /*query*/, const Promise<QpReport>& promise) {
  transport_->refresh(self_.fence_then([this, promise] { promise(report()); }));
}

void Qp::on(InspectQueue&& /*inspect*/, const Promise<QpReport>& promise) {
  if (!shared_->tables->limits.receive_doorbells) on(Doorbell{.receive = true});
  promise(report());
}

QpReport Qp::report() const {
  const TransportStatus status = transport_->status();
  QpReport report{.actor = self_.report(),
                  .spec = spec_,
                  .attributes = attributes_,
                  .pending_sends = sends_.ring().outstanding(),
                  .pending_receives = receives_.pending(),
                  .stall = status.stall,
                  .last_fault = last_fault_,
                  .traffic = traffic_,
                  .failures = failures_.list()};
  if (attributes_.state >= QpState::rtr) report.attributes.receive_psn = status.receive_psn;
  if (attributes_.state >= QpState::rts) report.attributes.send_psn = status.send_psn;
  return report;
}

void Qp::on(Suspend&& suspend) {
  attributes_.suspended = suspend.suspended;
  if (attributes_.suspended) return transport_->suspend(suspend.fence);
  on(Doorbell{.send = true, .receive = true});
  transport_->unsuspend();
}

void Qp::on(Destroy&& destroy) {
  if (shared_->sanitizer) contain([this] { shared_->sanitizer->qp_ends(spec_.number); });
  self_.quit();
  drop_all_work(destroy.fence);
  shared_->retire(queue_id(spec_.handle), traffic_, destroy.fence);
}

void Qp::drop_all_work(const Fence& fence) {
  contain([&] { transport_->stop(Stop::all, fence); });  // the rest must happen all the same
  self_.fence_workers(fence);
  sends_.reset();
  receives_.reset(fence);
  outbox_.discard(fence);
  attributes_ = {.suspended = attributes_.suspended};
  established_ = false;
  last_wqe_event_due_ = false;
}

// ---- Errors ----

void Qp::fail_send(Fault fault) {
  explain_send(sends_.started().front(), fault);
  sends_ended(1);
  sends_.fail_oldest(fault);
  end_sending(fault);
}

void Qp::end_sending(Fault fault) {
  count_send_error(fault);
  enter_error(fault, is_reliable(spec_.type) ? Stop::all : Stop::sending);
}

void Qp::fail_receive(Fault fault) {
  if (!std::exchange(explained_, false) && fault != Fault::flushed) {
    record(failure_of(receives().front(), fault, *shared_->tables));
  }
  count_receive_error(fault);
  receives_.fail_oldest(fault);
  enter_error(fault, Stop::all);
}

void Qp::fail(Fault fault, AsyncEvent event) {
  const bool explained = std::exchange(explained_, false);
  if (attributes_.state == QpState::reset || attributes_.state == QpState::error) return;
  enter_error(fault, Stop::all);
  raise(event);
  if (!explained) record({.fault = fault});
}

void Qp::on(MemoryLost&& lost) {
  const bool lost_sends = sends_.ring().lose(*lost.ranges);
  const bool lost_receives = receives_.ring() != nullptr && receives_.ring()->lose(*lost.ranges);
  if (lost_sends) self_.fence_workers(lost.fence);  // a peer may be copying inline data from it
  if (lost_sends || lost_receives) fail(Fault::memory_gone, AsyncEvent::qp_fatal);
}

void Qp::crashed(std::string_view cause) {
  log().error("QP {} crashed: {}", raw(spec_.number), cause);
  fail(Fault::internal, AsyncEvent::qp_fatal);
}

void Qp::enter_error(Fault fault, Stop what) {
  if (attributes_.state == QpState::error) return;
  last_fault_ = fault;
  attributes_.state = what == Stop::all ? QpState::error : QpState::sqe;
  attributes_.draining = false;
  stop_due_ = what;
  looks_for_receives_ = 0;
}

void Qp::stop_transport(Stop what) {
  const Fence stopped = hold_completions();
  transport_->stop(what, stopped);
  self_.fence_workers(stopped);
  if (what == Stop::sending) return;
  receives_.withdraw(stopped);
  last_wqe_event_due_ = spec_.uses_srq;
}

void Qp::flush(std::uint32_t budget) {
  while (budget > 0 && sends_.flush_oldest(send_checks())) {
    count_send_error(Fault::flushed);
    --budget;
  }
  for (; budget > 0 && attributes_.state == QpState::error; --budget) {
    if (receives().empty() &&
        (receives_.ring() == nullptr || fetch_receive() != ReceiveSupply::ready))
      break;
    count_receive_error(Fault::flushed);
    receives_.fail_oldest(Fault::flushed);
  }
  if (budget == 0) return self_.resume_later();
  if (!shared_->tables->limits.receive_doorbells) look_for_receives_later();
  if (std::exchange(last_wqe_event_due_, false)) {
    raise_after_completions(AsyncEvent::last_wqe_reached);
  }
}

// Receives that are posted from now on must be flushed too, and no doorbell tells of them. Most
// come right after the move to the error state, so the looks slow down from 64 µs to a second.
void Qp::look_for_receives_later() {
  constexpr int most_doublings = 14;
  if (attributes_.state != QpState::error || spec_.max_receives == 0) return;
  const int doublings = std::min(looks_for_receives_ / 2, most_doublings);
  self_.wake_at(self_.now() + std::chrono::microseconds(64 << doublings));
}

}  // namespace verbena
