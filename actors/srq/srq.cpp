#include "actors/srq/srq.hpp"
#include "actors/saved_queue.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

void Srq::on(WantReceive&& want) {
  if (failed_) shared_->fail_users(queue_id(spec_.handle), want.qp);
  ReceiveGrant& grant = lent_[want.qp];
  grant = {want.ticket, take()};
  want.reply_to.post(grant);
  if (!grant.receive) return void(refused_.try_emplace(want.qp, std::move(want.reply_to)));
  if (!refused_.empty()) refused_.erase(want.qp);
  check_limit();
}

void Srq::on(Doorbell&& /*doorbell*/) {
  refresh();
  if (feed_) feed_->receives_posted();
}

// Any handler may have found receives in the ring, ahead of their doorbell.
void Srq::after_message() {
  if (suspended_) return;
  if (feed_ && ring_->ready() > 0) feed_->receives_posted();
  wake_refused();
  ring_->publish();
}

// No more than there are receives for, or each receive would cost a retry of every QP that waits.
void Srq::wake_refused() {
  for (std::uint32_t left = posted(); left > 0 && !refused_.empty(); --left) {
    refused_.extract(refused_.begin()).mapped().post(Doorbell{.receive = true});
  }
}

void Srq::on(AwaitDoorbell&& awaited) {
  on(Doorbell{});
  if (feed_) feed_->await_receives(awaited.fence);
}

std::optional<ReceiveRequest> Srq::fetch_receive() {
  if (failed_ || suspended_ || ring_->ready() == 0) return std::nullopt;
  return ring_->take(shared_->tables->keys);
}

void Srq::receive_used() {
  ring_->release(1);
  check_limit();
}

void Srq::check_limit() {
  if (posted() >= limit_) return;
  refresh();
  if (posted() >= limit_) return;
  limit_ = 0;
  shared_->raise(AsyncEvent::srq_limit_reached, queue_id(spec_.handle));
}

std::optional<ReceiveRequest> Srq::take() {
  if (posted() == 0) refresh();
  if (failed_ || suspended_ || posted() == 0) return std::nullopt;
  if (!returned_.empty()) return returned_.take_front();
  ReceiveRequest receive = ring_->take(shared_->tables->keys);
  ring_->release(1);
  return receive;
}

void Srq::on(WithdrawFromSrq&& withdraw) {
  refused_.erase(withdraw.qp);
  auto loan = lent_.extract(withdraw.qp);
  if (!loan) return;
  ReceiveGrant& grant = loan.mapped();
  if (grant.receive && grant.ticket != withdraw.last_used) {
    returned_.push_front(std::move(*grant.receive));
  }
}

void Srq::refresh() {
  if (suspended_) return;
  if (const auto ready = ring_->refresh(); !ready) fail(describe(ready.error()));
}

void Srq::fail(std::string_view cause) {
  if (std::exchange(failed_, true)) return;
  shared_->log.warn("SRQ {} failed: {}", raw(spec_.handle), cause);
  shared_->raise(AsyncEvent::srq_error, queue_id(spec_.handle));
  shared_->fail_users(queue_id(spec_.handle));
}

void Srq::on(ArmSrq&& arm, const Promise<>& promise) {
  if (arm.limit > spec_.capacity) {
    return promise(failure("the limit {} is over the SRQ's size", arm.limit));
  }
  limit_ = arm.limit;
  promise({});
}

void Srq::on(MemoryLost&& lost) {
  if (ring_->lose(*lost.ranges)) fail(describe(Fault::memory_gone));
}

void Srq::on(Suspend&& suspend) {
  suspended_ = suspend.suspended;
  if (!suspended_) on(Doorbell{});
}

void Srq::on(SaveQueue&& save) {
  write_page(save, [this](Archive& archive) { archive(spec_, *ring_, *this); });
}

// Those that it has refused need no waking after a load, since their peers retry.
void Srq::persist(Archive& archive) {
  suspended_ = true;
  const std::uint32_t most = shared_->tables->limits.max_qp;
  archive.require(ring_->taken() == 0, "its ring has receives that are nowhere");
  archive.at_most(limit_, spec_.capacity, "its limit");
  archive(failed_);
  archive.list(returned_, most, "its count of returned receives");
  archive.map(lent_, most, "its count of lent receives",
              [&](QpHandle /*qp*/, ReceiveGrant& grant) { archive(grant.ticket, grant.receive); });
}

void Srq::on(InspectQueue&& /*inspect*/, const Promise<SrqReport>& promise) {
  if (!shared_->tables->limits.receive_doorbells) refresh();
  promise(SrqReport{.actor = self_.report(),
                    .handle = spec_.handle,
                    .capacity = spec_.capacity,
                    .max_sges = spec_.max_sges,
                    .pending_receives = posted(),
                    .limit = limit_,
                    .failed = failed_});
}

void Srq::on(Destroy&& destroy) {
  self_.quit();
  shared_->retire(queue_id(spec_.handle), {}, destroy.fence);
}

}  // namespace verbena
