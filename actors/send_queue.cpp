#include "actors/send_queue.hpp"

#include "device/blueprints.hpp"

namespace verbena {
namespace {

bool stays_in_qp(const DecodedSend& send) {
  return send.fault != Fault::none || is_local(send.request.operation.opcode);
}

}  // namespace

bool SendQueue::may_start(const DecodedSend& send) const {
  return !stays_in_qp(send) && (!send.fenced || fetches_ == 0);
}

bool SendQueue::can_advance() const {
  if (held_) return may_start(*held_) || started_.empty();
  return ring_.ready() > 0 && started_.size() < send_window;
}

bool SendQueue::start(const QpSpec& spec, const QpAttributes& attributes,
                      const DeviceTables& tables) {
  const std::size_t before = started_.size();
  if (held_ && may_start(*held_)) push(std::move(std::exchange(held_, nullptr)->request));
  if (!held_) started_.reserve(std::min<std::size_t>(started_.size() + ring_.ready(), send_window));
  while (!held_ && can_advance()) {
    DecodedSend send = decode_send(ring_.take(), spec, attributes, tables);
    if (may_start(send)) {
      push(std::move(send.request));
    } else {
      held_ = std::make_unique<DecodedSend>(std::move(send));
    }
  }
  return started_.size() > before;
}

void SendQueue::push(SendRequest&& request) {
  if (fetches(request.operation.opcode)) ++fetches_;
  started_.push_back(std::move(request));
}

std::unique_ptr<DecodedSend> SendQueue::take_turn() {
  if (!held_ || !started_.empty() || !stays_in_qp(*held_)) return nullptr;
  ring_.release(1);
  return std::move(held_);
}

void SendQueue::finish(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (fetches(started_.front().operation.opcode)) --fetches_;
    started_.pop_front();
  }
  ring_.release(static_cast<std::uint32_t>(count));
}

std::optional<SendRequest> SendQueue::take_oldest(const QpSpec& spec,
                                                  const QpAttributes& attributes,
                                                  const DeviceTables& tables) {
  if (started_.empty()) {
    if (held_) {
      push(std::move(std::exchange(held_, nullptr)->request));
    } else if (ring_.ready() > 0) {
      push(decode_send(ring_.take(), spec, attributes, tables).request);
    } else {
      return std::nullopt;
    }
  }
  SendRequest oldest = started_.front();
  finish(1);
  return oldest;
}

void SendQueue::reset() {
  started_.clear();
  held_.reset();
  fetches_ = 0;
  ring_.rewind();
}

}  // namespace verbena
