#include "actors/srq.hpp"

#include "device/wqe.hpp"

namespace verbena {

void Srq::on(WantReceive&& want) {
  if (failed_) context_->device.send(QueueFailed{queue_id(handle_), want.qp});
  ReceiveGrant& grant = lent_[want.qp];
  grant = {want.ticket, take()};
  want.reply_to.send(grant);
  if (grant.receive) check_limit();
}

void Srq::on(Doorbell&& /*doorbell*/) {
  refresh();
  if (feed_) feed_->receives_posted();
}

void Srq::on(AwaitReceives&& awaited) {
  on(Doorbell{});
  if (feed_) feed_->await_receives(awaited.fence);
}

std::optional<ReceiveRequest> Srq::fetch_receive() {
  if (failed_ || ring_.ready() == 0) return std::nullopt;
  return decode_receive(ring_.take(), max_sges_, pd_, context_->tables->keys);
}

void Srq::receive_used() {
  ring_.release(1);
  check_limit();
}

void Srq::check_limit() {
  if (posted() >= limit_) return;
  refresh();
  if (posted() >= limit_) return;
  limit_ = 0;
  context_->raise(AsyncEvent::srq_limit_reached, queue_id(handle_));
}

std::optional<ReceiveRequest> Srq::take() {
  if (posted() == 0) refresh();
  if (failed_ || posted() == 0) return std::nullopt;
  if (!returned_.empty()) return returned_.take_front();
  ReceiveRequest receive = decode_receive(ring_.take(), max_sges_, pd_, context_->tables->keys);
  ring_.release(1);
  return receive;
}

void Srq::on(WithdrawFromSrq&& withdraw) {
  auto loan = lent_.extract(withdraw.qp);
  if (!loan) return;
  ReceiveGrant& grant = loan.mapped();
  if (grant.receive && grant.ticket != withdraw.last_used) {
    returned_.push_front(std::move(*grant.receive));
  }
}

void Srq::refresh() {
  if (const auto ready = ring_.refresh(); !ready) fail(describe(ready.error()));
}

void Srq::fail(std::string_view cause) {
  if (std::exchange(failed_, true)) return;
  context_->log.warn("SRQ {} failed: {}", raw(handle_), cause);
  context_->raise(AsyncEvent::srq_error, queue_id(handle_));
  context_->device.send(QueueFailed{queue_id(handle_)});
}

void Srq::on(MemoryLost&& lost) {
  if (!ring_.ring().touches(lost.host_range)) return;
  ring_.abandon();
  fail(describe(Fault::memory_gone));
}

void Srq::on(Inspect<SrqReport>&& inspect) {
  *inspect.part = {.actor = self_.report(),
                   .handle = handle_,
                   .capacity = capacity_,
                   .max_sges = max_sges_,
                   .pending_receives = posted(),
                   .limit = limit_,
                   .failed = failed_};
}

void Srq::on(Destroy&& destroy) {
  context_->retire(queue_id(handle_), {}, destroy.fence);
  self_.quit();
}

}  // namespace verbena
