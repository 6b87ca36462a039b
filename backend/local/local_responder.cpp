#include "backend/local/local_responder.hpp"

#include <algorithm>
#include <caf/send.hpp>

#include "backend/local/local_requester.hpp"
#include "backend/responder.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;

// A small message waits for the slice in hand, so a turn begins with a short one.
constexpr std::uint32_t first_slice = 32 * 1024;
constexpr std::uint32_t later_slice = 64 * 1024;

// A datagram that waits holds up those for other peers behind it, so it does not wait for long.
constexpr Duration longest_pause_for_datagrams = 1s;

}  // namespace

void LocalResponder::accept(LocalRequests&& batch) {
  if (!admits(batch)) return qp_.is_live() ? count_if_out_of_order(batch) : tell_if_paused(batch);
  if (waiting_.empty()) {
    budget_ = first_slice;
    if (serve_batch(batch) == Progress::done) return;
  }
  waiting_.push_back(std::move(batch));
}

bool LocalResponder::admits(const LocalRequests& batch) const {
  if (!qp_.is_live() || !qp_.reaches(batch.target.path.source)) return false;
  if (!batch.connected) return is_datagram(qp_.spec().type);
  const QpAttributes& attributes = qp_.attributes();
  return qp_.spec().type == partner_of(batch.type) && batch.source == attributes.peer &&
         (batch.psn == psn_ || batch.type == QpType::uc) &&
         batch.target.path.source == attributes.path.destination &&
         batch.target.path.destination == attributes.path.source;
}

void LocalResponder::count_if_out_of_order(const LocalRequests& batch) const {
  if (!qp_.is_live() || !is_reliable(batch.type) || batch.source != qp_.attributes().peer) return;
  const std::uint32_t ahead = (batch.psn - psn_) & mask_24_bits;
  if (ahead != 0)
    qp_.count(ahead <= mask_24_bits / 2 ? Counter::out_of_sequence : Counter::duplicates);
}

void LocalResponder::receives_posted() {
  if (qp_.attributes().suspended) return;
  invite_retry();
  if (!has_yielded_) serve_waiting();
}

void LocalResponder::invite_retry() {
  if (refused_) caf::anon_send(std::exchange(refused_, {}).handle(), RetryNow{});
}

void LocalResponder::serve_waiting() {
  budget_ = first_slice;
  while (!waiting_.empty() && serve_batch(waiting_.front()) == Progress::done) waiting_.pop_front();
}

void LocalResponder::resume() {
  has_yielded_ = false;
  serve_waiting();
}

void LocalResponder::tell_if_paused(LocalRequests& batch) {
  const std::optional<TimePoint> since = qp_.paused_at();
  if (!since) return;
  if (!batch.connected && qp_.self().now() - *since > longest_pause_for_datagrams) return;
  batch.answer.reply.is_paused = true;
  if (batch.connected && batch.source == qp_.attributes().peer) refused_ = batch.answer.requester();
}

void LocalResponder::suspend() {
  for (; !waiting_.empty(); waiting_.pop_front()) tell_if_paused(waiting_.front());
  remote_ = {};
  copied_ = 0;
}

void LocalResponder::stop() {
  waiting_.clear();
  suspend();
  invite_retry();
}

void LocalResponder::persist(Archive& archive) { persist_psn(archive, psn_); }

[[gnu::flatten]] LocalResponder::Progress LocalResponder::serve_batch(LocalRequests& batch) {
  LocalReply& reply = batch.answer.reply;
  if (refused_) refused_ = {};
  if (batch.connected && batch.lease->valid()) qp_.peer_heard();
  while (reply.done < batch.requests.size() && batch.lease->valid() && qp_.is_live()) {
    if (budget_ == 0 && !renew_budget()) return Progress::paused;
    const LocalRequest& request = batch.requests[reply.done];
    const Step step = !request.buffer.valid() ? refused(Fault::memory_gone)
                      : batch.connected       ? serve_connected(request, batch.mtu)
                                              : serve_datagram(batch, request);
    if (!step) {
      reply.fault = step.error();
      reply.rnr_timer = qp_.attributes().min_rnr_timer;
      if (reply.fault == Fault::peer_has_no_receive) refused_ = batch.answer.requester();
      break;
    }
    // Until its next turn, or until the SRQ answers.
    if (*step == Progress::paused) return Progress::paused;
    psn_ = psn_after(psn_, request.operation, batch.mtu);
    copied_ = 0;
    ++reply.done;
  }
  remote_ = {};
  copied_ = 0;
  return Progress::done;
}

LocalResponder::Step LocalResponder::serve_datagram(const LocalRequests& batch,
                                                    const LocalRequest& request) {
  const Operation& operation = request.operation;
  const Path& path = batch.target.path;
  if (qp_.spec().blocks_own_multicast && path.destination.is_multicast() &&
      batch.source == qp_.spec().number && qp_.holds(path.source)) {
    return Progress::done;
  }
  const ReceiveSupply supply = claim_for_datagram(qp_, batch.target.qkey, operation);
  if (supply == ReceiveSupply::asked) return Progress::paused;
  if (supply == ReceiveSupply::empty) return Progress::done;
  copy(qp_.receives().front().buffer, network_header_size, request.buffer, 0, operation.length);
  budget_ -= std::min(budget_, operation.length);
  finish_datagram(qp_, operation, path, batch.source);
  return Progress::done;
}

LocalResponder::Step LocalResponder::serve_connected(const LocalRequest& request, Mtu mtu) {
  const Operation& operation = request.operation;
  if (qp_.spec().type == QpType::xrc_receive && !qp_.choose_srq(SrqHandle{operation.xrc_srq})) {
    return refused(refuse_invalid_request(qp_, operation, Objection::bad_xrc_srq));
  }
  if (mtu != qp_.attributes().path_mtu) [[unlikely]] {
    VERBENA_TRY(check_packet_sizes(operation, mtu));
  }
  if (consumes_receive(operation.opcode)) {
    const ReceiveSupply supply = claim_receive(qp_);
    if (supply == ReceiveSupply::asked) return Progress::paused;
    if (supply == ReceiveSupply::empty) {
      return refused(qp_.is_live() ? Fault::peer_has_no_receive : Fault::peer_failed);
    }
  }

  Step step;
  if (is_send(operation.opcode)) {
    VERBENA_TRY(check_receive_room(qp_, operation.length));
    step = copy_slice(landing_of_send(qp_, operation.length), request.buffer, operation.length);
  } else {
    step = serve_remote_memory(request);
  }
  if (step && *step == Progress::done) VERBENA_TRY(finish_request(qp_, operation));
  return step;
}

// The ends disagree on the MTU. On a wire, the end that gets the data would refuse its first
// packet.
Checked<> LocalResponder::check_packet_sizes(const Operation& operation, Mtu requesters) {
  if (operation.length <= bytes_of(std::min(requesters, qp_.attributes().path_mtu))) return {};
  if (!fetches(operation.opcode)) {
    return refused(refuse_invalid_request(qp_, operation, Objection::packet_size));
  }
  VERBENA_TRY(open_remote_memory(qp_, operation));
  return refused(Fault::bad_response);
}

LocalResponder::Step LocalResponder::serve_remote_memory(const LocalRequest& request) {
  const Operation& operation = request.operation;
  if (copied_ == 0) {
    auto opened = open_remote_memory(qp_, operation);
    VERBENA_TRY(opened);
    remote_ = std::move(*opened);
  } else if (!remote_.valid()) {
    return refused(refuse_revoked_memory(qp_, operation));
  }

  if (is_write(operation.opcode)) return copy_slice(remote_, request.buffer, operation.length);
  if (!is_atomic(operation.opcode)) return copy_slice(request.buffer, remote_, operation.length);
  const std::uint64_t before = run_atomic(remote_, operation);
  request.buffer.write(0, std::as_bytes(std::span(&before, 1)));
  return Progress::done;
}

LocalResponder::Progress LocalResponder::copy_slice(const Buffer& to, const Buffer& from,
                                                    std::uint32_t length) {
  for (;;) {
    const std::uint32_t slice = std::min(budget_, length - copied_);
    copy(to, copied_, from, copied_, slice);
    copied_ += slice;
    budget_ -= slice;
    if (copied_ == length) return Progress::done;
    if (!renew_budget()) return Progress::paused;
  }
}

bool LocalResponder::renew_budget() {
  has_yielded_ = !qp_.self().turn_lasts();
  if (!has_yielded_) budget_ = later_slice;
  return !has_yielded_;
}

}  // namespace verbena
