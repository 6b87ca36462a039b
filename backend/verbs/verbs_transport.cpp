#include "backend/verbs/verbs_transport.hpp"

#include "backend/verbs/nic_qp.hpp"

namespace verbena {
namespace {

/// How long an event may take that the NIC owes us.
constexpr std::chrono::seconds event_patience{2};

}  // namespace

VerbsTransport::VerbsTransport(QpPort& qp, const NicServices& nic, const NicPd& pd,
                               const QpSpec& shape)
    : qp_(qp),
      nic_(nic),
      nic_qp_(nic.queues.attach(qp.spec().number, QpShortcut(qp.self()))),
      requester_(qp, nic, pd, nic_qp_.get(), shape.max_send_sges),
      responder_(qp, nic, pd, nic_qp_.get(), shape.max_receive_sges) {}

void VerbsTransport::modified(QpFields changed, Callback<> reply) {
  const QpAttributes& after = qp_.attributes();
  if (after.state == QpState::error) return reply({});  // `stop` has seen to it
  if (after.state == QpState::reset) {
    requester_.forget();
    responder_.forget();
  }
  if (after.state == QpState::rtr) expect_last_receive();
  if (changed.has(QpField::send_psn)) status_.send_psn = after.send_psn;
  if (changed.has(QpField::receive_psn)) status_.receive_psn = after.receive_psn;

  requester_.pause();
  const auto finish = [this, state = after.state, reply = std::move(reply)](const Result<>& done) {
    finish_change(done ? state : nic_state_);
    after_completions([reply, done] { reply(done); });
  };
  const auto modify = [&device = nic_.device, nic_qp = nic_qp_, before = nic_state_, after,
                       changed] {
    return modify_nic_qp(device, nic_qp.get(), before, after, changed);
  };
  call_blocking(nic_.device.helper(), qp_.self(), modify, finish);
}

void VerbsTransport::expect_last_receive() {
  if (!qp_.spec().uses_srq || !nic_.device.provider().raises_qp_events()) return;
  const auto taken = std::make_shared<std::promise<void>>();
  last_receive_ = taken->get_future();
  nic_.queues.hold_until_last_receive(qp_.spec().number, Fence([taken] { taken->set_value(); }));
}

void VerbsTransport::finish_change(QpState state) {
  if (qp_.attributes().state == QpState::error) return;  // it failed meanwhile
  nic_state_ = std::min(state, QpState::rts);
  if (state == QpState::sqe || state == QpState::error) nic_state_ = state;
  if (nic_state_ == QpState::reset || nic_state_ == QpState::error) return;
  responder_.resume();
  if (nic_state_ == QpState::rts) requester_.resume();
}

void VerbsTransport::stop(Stop what, const Fence& fence) {
  requester_.pause();
  if (what == Stop::sending) return requester_.forget();
  responder_.pause();
  nic_state_ = QpState::error;
  cause_due_.reset();
  awaiting_cause_.clear();

  // The QP flushes nothing before `fence` has passed. So a message that the host has acknowledged
  // to the peer by then still completes with success.
  const Fence halted = qp_.self().fence_then([this, fence] {
    after_completions([this, fence] {
      requester_.forget();
      responder_.forget();
    });
  });
  // A provider discards the completions of a QP that is reset or destroyed, and the SRQ would never
  // hear of the receives in them. Both calls come behind this wait.
  nic_.device.helper().run([nic_qp = nic_qp_, last = std::exchange(last_receive_, {})] {
    halt_nic_qp(nic_qp.get());
    if (last.valid()) last.wait_for(event_patience);
  });
  nic_.fast_keys.release(qp_.spec().number);
  nic_.device.after_drops(halted);
}

// Only the error state keeps a NIC away from memory, and no QP comes back from that.
void VerbsTransport::suspend(const Fence& fence) {
  if (qp_.attributes().state < QpState::rtr) return;
  qp_.fail(Fault::bus_master_off, AsyncEvent::qp_fatal);
  nic_.device.helper().run([nic_qp = nic_qp_, fence] { halt_nic_qp(nic_qp.get()); });
}

// Linux rxe fails a responder without an event, so only asking shows it.
void VerbsTransport::refresh(const Fence& fence) {
  if (!qp_.is_live()) return;
  const auto take = [this, fence](const Result<NicQpState>& state) {
    if (!state) return;
    status_ = {state->send_psn, state->receive_psn};
    if (state->failed) after_completions([this, fence] { await_cause(fence); });
  };
  call_blocking(
      nic_.device.helper(), qp_.self(), [nic_qp = nic_qp_] { return query_nic_qp(nic_qp.get()); },
      take);
}

void VerbsTransport::after_completions(std::function<void()> rest) {
  nic_.queues.flush(qp_.spec().number, {.fence = qp_.self().fence_then(std::move(rest))});
}

void VerbsTransport::on(NicCompletions&& report) {
  for (NicCompletion& completion : report.completions) {
    const Fault fault = completion.queue == NicQueue::send ? requester_.on_reply(completion)
                                                           : responder_.on_reply(completion);
    if (fault != Fault::none) fail(completion.queue, fault);
  }
  if (report.event) take_event(*report.event);
  requester_.transmit();
}

void VerbsTransport::fail(NicQueue queue, Fault fault) {
  if (qp_.attributes().state == QpState::error) return;
  if (fault == Fault::flushed) return await_cause({});
  // What follows in the same queue is flushed, which is the QP's job.
  if (queue == NicQueue::send) {
    requester_.forget();
    nic_state_ = QpState::sqe;
    qp_.fail_send(fault);
  } else {
    responder_.forget();
    qp_.fail_receive(fault);
  }
}

// The NIC's QP has failed. Its event, which says why, can come after its flushed completions.
void VerbsTransport::await_cause(const Fence& fence) {
  const QpState state = qp_.attributes().state;
  if (state == QpState::reset || state == QpState::error) return;
  if (!nic_.device.provider().raises_qp_events()) return take_event(AsyncEvent::qp_fatal);
  requester_.pause();
  awaiting_cause_.push_back(fence);
  if (!cause_due_) cause_due_ = qp_.self().now() + event_patience;
  qp_.self().wake_at(*cause_due_);
}

void VerbsTransport::on(Wake /*wake*/) {
  if (!cause_due_) return;
  qp_.self().now() < *cause_due_ ? qp_.self().wake_at(*cause_due_)
                                 : take_event(AsyncEvent::qp_fatal);
}

void VerbsTransport::take_event(AsyncEvent event) {
  switch (event) {
    case AsyncEvent::communication_established: return qp_.peer_heard();
    case AsyncEvent::qp_access_error: return qp_.fail(Fault::remote_access_refused, event);
    case AsyncEvent::qp_request_error: return qp_.fail(Fault::invalid_request, event);
    default: return qp_.fail(Fault::nic_failed, AsyncEvent::qp_fatal);
  }
}

}  // namespace verbena
