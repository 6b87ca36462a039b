#include "backend/local/local_requester.hpp"

#include <algorithm>

#include "backend/capture/tap.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;

// A batch completes as a whole, so a long one holds back its first completions. It passes the usual
// size only while as many requests wait behind it, which keeps the program's pipeline full.
constexpr std::uint64_t usual_batch_bytes = 256 * 1024;
constexpr std::uint64_t most_batch_bytes = 16 * usual_batch_bytes;

// A guest's vCPU can be descheduled for longer than a NIC's shortest timeouts.
constexpr Duration shortest_ack_timeout = 1ms;
constexpr Duration endless_retry_period = 100ms;

bool same_target(const DatagramTarget& a, const DatagramTarget& b) {
  return a.qp == b.qp && a.qkey == b.qkey && a.path == b.path;
}

}  // namespace

[[gnu::flatten]] void LocalRequester::transmit() {
  if (!idle() || qp_.sends().empty() || !qp_.may_send()) return;
  const DatagramTarget target = next_target();
  const bool source_held = qp_.holds(target.path.source);
  const Route* route = source_held ? view_.route_to(target.path.destination) : nullptr;
  if (route == nullptr && reliable()) {
    if (view_.tap() != nullptr) show_requests(target, 1);
    return retry_after_silence(source_held ? Stall::no_route : Stall::source_gid_gone);
  }

  if (route == nullptr && source_held && unrouted_ == Unrouted::left_to_caller) return;

  if (route != nullptr && route->members) return send_to_group(*route, target);

  // After a refusal only the refused request goes, lest each retry cost a whole batch.
  LocalRequests batch = next_batch(target, stall_ == Stall::none ? qp_.sends().size() : 1);
  members_left_ = 0;  // the group may have gone
  if (view_.tap() != nullptr) [[unlikely]]
    show_requests(target, in_flight_);
  // A batch that finds no QP is dropped here, which answers it.
  if (route == nullptr || !qp_.reaches(target.path.destination)) return;
  if (route->worker != qp_.self().worker()) {
    for (const LocalRequest& request : batch.requests) request.buffer.note_leaves_worker();
    return route->device.post(std::move(batch));
  }
  const auto peer = route->qps->find(target.qp);
  if (peer == route->qps->end()) return;
  // Only a short job runs inside this handler, so that other guests' turns do not come later.
  const bool is_short = in_flight_ == 1 && batch.requests.front().operation.length <= page_size;
  is_short ? peer->second.call(std::move(batch)) : peer->second.post(std::move(batch));
}

void LocalRequester::send_to_group(const Route& group, const DatagramTarget& target) {
  LocalRequests batch = next_batch(target, 1);
  if (connected() || raw(target.qp) != mask_24_bits) return;
  if (members_left_ == 0) {
    if (view_.tap() != nullptr) show_requests(target, 1);
    members_ = group.members;
    members_left_ = members_->size();
  }
  const GroupMember& member = (*members_)[members_left_ - 1];
  if (!qp_.link_up() || qp_.partition().separates(id_of(member.device))) return;
  batch.target.qp = member.qp;
  batch.requests.front().buffer.note_leaves_worker();
  member.device.post(std::move(batch));
}

void LocalRequester::show_requests(const DatagramTarget& target, std::size_t count) const {
  if (!qp_.holds(target.path.source) || !qp_.reaches(target.path.destination)) return;
  view_.tap()->requests({qp_, view_, target, psn_, msn_}, count);
}

void LocalRequester::show_answers(const LocalReply& reply) const {
  view_.tap()->answers({qp_, view_, next_target(), psn_, msn_}, reply);
}

DatagramTarget LocalRequester::next_target() const {
  if (!connected()) return qp_.sends().front().target;
  return {qp_.attributes().path, qp_.attributes().peer};
}

LocalRequests LocalRequester::next_batch(const DatagramTarget& target, std::size_t most) {
  if (!lease_) lease_ = std::make_shared<Lease>();
  LocalRequests batch{.answer = {QpShortcut(qp_.self()), ++ticket_},
                      .target = target,
                      .source = qp_.spec().number,
                      .type = qp_.spec().type,
                      .connected = connected(),
                      .mtu = qp_.attributes().path_mtu,
                      .psn = psn_,
                      .lease = lease_};

  const Fifo<SendRequest>& sends = qp_.sends();
  batch.requests.reserve(most);
  for (std::uint64_t bytes = 0; in_flight_ < most; ++in_flight_) {
    if (bytes >= (2 * in_flight_ < most ? most_batch_bytes : usual_batch_bytes)) break;
    const SendRequest& send = sends[in_flight_];
    if (!batch.connected && !same_target(send.target, target)) break;
    batch.requests.emplace_back(send);
    bytes += send.operation.length;
  }
  return batch;
}

void LocalRequester::on_reply(const LocalReply& reply) {
  if (reply.ticket != ticket_ || in_flight_ == 0) return;
  const std::uint32_t sent = std::exchange(in_flight_, 0);
  const std::unique_ptr<Fence> recalled = std::move(recalled_);
  // A group's other members go without a datagram that is recalled, and a paused one does too.
  const bool is_for_group = members_left_ > 0;
  if (is_for_group && --members_left_ > 0 && reply.fault != Fault::memory_gone && !recalled) {
    return transmit();
  }
  members_left_ = 0;
  if (view_.tap() != nullptr) [[unlikely]]
    show_answers(reply);
  complete(reply.done);
  if (reply.done == sent) return transmit();
  if (reply.fault == Fault::peer_silent && !is_for_group) {
    if (recalled) return transmit();
    if (reply.is_paused) return wait_for_paused_peer();
  }

  if (reliable()) {
    if (reply.fault == Fault::peer_has_no_receive) return retry_after_rnr(reply.rnr_timer);
    if (reply.fault == Fault::peer_silent) return retry_after_silence(Stall::peer_silent);
  }
  if (reliable() || reply.fault == Fault::memory_gone) return qp_.fail_send(reply.fault);

  // An unreliable sender never learns that a message was lost or refused.
  const std::uint32_t lost = reply.fault == Fault::peer_silent ? sent - reply.done : 1;
  qp_.traffic().dropped += lost;
  complete(lost);
  transmit();
}

void LocalRequester::complete(std::size_t count) {
  if (count == 0) return;
  const Fifo<SendRequest>& sends = qp_.sends();
  const Mtu mtu = connected() ? qp_.attributes().path_mtu : Mtu::bytes_4096;
  for (std::size_t i = 0; i < count; ++i) psn_ = psn_after(psn_, sends[i].operation, mtu);
  msn_ += count;
  retries_.progress();
  stall_ = Stall::none;
  qp_.complete_sends(count);
}

void LocalRequester::retry_after_silence(Stall cause) {
  stall_ = cause;
  const std::uint8_t timeout = qp_.attributes().timeout;
  retry_in(timeout == 0 ? retries_.endless_pause(endless_retry_period)
                        : std::max<Duration>(ack_timeout(timeout), shortest_ack_timeout));
}

void LocalRequester::retry_after_rnr(std::uint8_t timer) {
  stall_ = Stall::peer_has_no_receive;
  const std::optional<Duration> pause = retries_.pause_after_rnr(timer);
  if (!pause) return qp_.fail_send(Fault::peer_has_no_receive);
  qp_.count(Counter::rnr_naks);
  retry_in(*pause);
  earliest_retry_ = *retry_at_ - *pause + rnr_delay(timer);
}

void LocalRequester::wait_for_paused_peer() {
  stall_ = Stall::none;
  peer_is_paused_ = true;
  retry_in(connected() ? retries_.endless_pause(shortest_ack_timeout) : shortest_ack_timeout);
  earliest_retry_ = {};
}

void LocalRequester::retry_now() {
  if (!retry_at_ || (stall_ != Stall::peer_has_no_receive && !peer_is_paused_)) return;
  retry_at_ = earliest_retry_;
  wake();
}

void LocalRequester::retry_in(Duration delay) {
  retry_at_ = qp_.self().now() + delay;
  qp_.self().wake_at(*retry_at_);
}

void LocalRequester::wake() {
  if (!retry_at_) return;
  if (qp_.self().now() < *retry_at_) return qp_.self().wake_at(*retry_at_);
  retry_at_.reset();
  if (std::exchange(peer_is_paused_, false)) return transmit();
  const bool was_refused = stall_ == Stall::peer_has_no_receive;
  if (!was_refused) qp_.count(Counter::ack_timeouts);
  if (!was_refused && qp_.attributes().timeout != 0 && !retries_.may_retry_after_timeout()) {
    return qp_.fail_send(Fault::peer_silent);
  }
  ++(was_refused ? qp_.traffic().rnr_retries : qp_.traffic().retries);
  transmit();
}

void LocalRequester::recall() {
  if (lease_) std::exchange(lease_, nullptr)->revoke();
}

void LocalRequester::suspend(const Fence& fence) {
  recall();
  if (in_flight_ != 0) recalled_ = std::make_unique<Fence>(fence);
}

// Nobody will invite a restored QP to retry, so it does so when a NIC would.
void LocalRequester::persist(Archive& archive) {
  persist_psn(archive, psn_);
  archive(msn_, retries_, stall_);
  if (!archive.flag(retry_at_ && !peer_is_paused_ && reliable())) return;
  TimePoint due =
      stall_ == Stall::peer_has_no_receive ? earliest_retry_ : retry_at_.value_or(TimePoint{});
  archive.deadline(due, qp_.self().now());
  archive.require(!qp_.sends().empty(), "it waits to retry nothing");
  if (archive.loading()) retry_at_ = earliest_retry_ = due;
}

void LocalRequester::stop() {
  recall();
  recalled_.reset();
  peer_is_paused_ = false;
  retry_at_.reset();
  in_flight_ = members_left_ = 0;
  retries_.progress();
  stall_ = Stall::none;
}

}  // namespace verbena
