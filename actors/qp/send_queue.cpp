#include "actors/qp/send_queue.hpp"

#include "actors/qp/short_message.hpp"

namespace verbena {
namespace {

bool stays_in_qp(const HeldSend& send) {
  return send.verdict.fault != Fault::none || is_local(send.request.operation.opcode);
}

CompletionOpcode completion_opcode_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::write:
    case Opcode::write_with_immediate: return CompletionOpcode::write;
    case Opcode::read: return CompletionOpcode::read;
    case Opcode::compare_swap: return CompletionOpcode::compare_swap;
    case Opcode::fetch_add: return CompletionOpcode::fetch_add;
    case Opcode::local_invalidate: return CompletionOpcode::local_invalidate;
    case Opcode::change_key: return CompletionOpcode::fast_register;
    default: return CompletionOpcode::send;
  }
}

}  // namespace

// What is held and does not stay in the QP is fenced, and so waits for reads and atomics.
bool SendQueue::may_start(const HeldSend& send) const {
  if (stays_in_qp(send)) return false;
  for (std::size_t i = 0; i < started_.size(); ++i) {
    if (fetches(started_[i].operation.opcode)) return false;
  }
  return true;
}

bool SendQueue::start(const SendChecks& checks) {
  const std::size_t before = started_.size();
  if (held_ && may_start(*held_)) start_held();
  while (!held_ && ring_->ready() > 0 && started_.size() < window) {
    const auto count = std::min<std::uint32_t>(ring_->ready(), window - started_.size());
    started_.reserve(started_.size() + count);
    if (auto verdict = ring_->take(count, checks, started_)) {
      judge_newest(std::move(*verdict), checks);
    }
  }
  if (spec_.short_fetch > 0) divert_short_fetches(before);
  return started_.size() > before;
}

bool SendQueue::is_short_fetch(const SendRequest& send) const {
  return send.operation.length - 1 < spec_.short_fetch && send.signalled &&
         fetches(send.operation.opcode);
}

void SendQueue::divert_short_fetches(std::size_t first) {
  for (std::size_t i = first; i < started_.size(); ++i) {
    if (is_short_fetch(started_[i])) started_[i].buffer = make_short_message_buffer();
  }
}

void SendQueue::take_short_fetch(const SendRequest& send) {
  send.buffer.read(0, std::span(outbox_.add_short_fetch()).first(send.operation.length));
}

void SendQueue::judge_newest(SendVerdict&& verdict, const SendChecks& checks) {
  HeldSend send{started_.take_back(), std::move(verdict), checks.bad_sge};
  if (may_start(send)) {
    started_.push_back(std::move(send.request));
  } else {
    held_ = std::make_unique<HeldSend>(std::move(send));
  }
}

void SendQueue::start_held() {
  started_.push_back(std::move(held_->request));
  held_.reset();
}

std::unique_ptr<HeldSend> SendQueue::take_turn() {
  if (!held_ || !started_.empty() || !stays_in_qp(*held_)) return nullptr;
  return std::move(held_);
}

void SendQueue::end_own(const SendRequest& send, Fault fault) {
  report(send, fault);
  ring_->release(1);
}

[[gnu::flatten]] void SendQueue::complete(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    count_sent(started_.front().operation);
    report(started_.front(), Fault::none);
    started_.pop_front();
    ring_->release(1);
  }
}

void SendQueue::count_sent(const Operation& operation) {
  if (spec_.type == QpType::gsi) return void(++traffic_.mads_sent);
  const Opcode opcode = operation.opcode;
  if (is_local(opcode)) return;
  ++(is_send(opcode)     ? traffic_.sends
     : is_write(opcode)  ? traffic_.writes
     : is_atomic(opcode) ? traffic_.atomics
                         : traffic_.reads);
  (fetches(opcode) ? traffic_.bytes_received : traffic_.bytes_sent) += operation.length;
}

void SendQueue::report(const SendRequest& send, Fault fault) {
  const bool succeeded = fault == Fault::none;
  if (succeeded && !send.signalled) return;
  if (!succeeded) ++traffic_.errors[raw(status_of(fault))];
  const bool is_short = succeeded && is_short_fetch(send);
  if (is_short) take_short_fetch(send);
  outbox_.add_send({.wr_id = send.wr_id,
                    .opcode = completion_opcode_of(send.operation.opcode),
                    .fault = fault,
                    .has_short_message = is_short,
                    .length = succeeded ? send.operation.length : 0});
}

void SendQueue::fail_oldest(Fault fault) {
  report(started_.front(), fault);
  started_.pop_front();
  ring_->release(1);
}

bool SendQueue::flush_oldest(const SendChecks& checks) {
  if (started_.empty() && held_) start_held();
  if (started_.empty() && ring_->ready() > 0) ring_->take(1, checks, started_);
  if (started_.empty()) return false;
  fail_oldest(Fault::flushed);
  return true;
}

void SendQueue::reset() {
  started_.clear();
  held_.reset();
  ring_->rewind();
}

}  // namespace verbena
