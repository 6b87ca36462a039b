#include "backend/faults/faulty_transport.hpp"

#include <algorithm>

#include "backend/retry_policy.hpp"

namespace verbena {
namespace {

// What a lost try costs a QP that has no timeout.
constexpr std::uint8_t usual_timeout = 14;

// Each use of a QP, from RESET on, has fates of its own.
constexpr std::uint64_t next_use = std::uint64_t{1} << 32;

}  // namespace

FaultyTransport::FaultyTransport(QpPort& qp, std::unique_ptr<Transport>&& inner,
                                 std::shared_ptr<const FaultSettings> settings, std::uint64_t place,
                                 std::shared_ptr<void> presence)
    : qp_(qp), settings_(std::move(settings)), place_(place), presence_(std::move(presence)) {
  // What the transport has seen goes on. A QP that has failed is as after `stop`.
  const QpState state = qp.attributes().state;
  if (state == QpState::rts || state == QpState::sqd) {
    for (std::size_t i = 0; i < qp.sends().size(); ++i) released_.push_back(qp.sends()[i]);
  }
  if (state != QpState::error) qp.narrow_sends(&released_);
  inner_ = std::move(inner);  // last, so that the QP keeps it if memory runs out
}

void FaultyTransport::modified(QpFields changed, Callback<> reply) {
  if (qp_.attributes().state == QpState::reset) {
    qp_.narrow_sends(&released_);
    if (std::exchange(requests_, 0) > 0) place_ += next_use;
  }
  inner_->modified(changed, std::move(reply));
}

void FaultyTransport::stop(Stop what, const Fence& fence) {
  inner_->stop(what, fence);
  released_.clear();
  held_.reset();
  // A NIC may yet finish sends that it was given. Nothing new starts before RESET.
  if (what == Stop::all) qp_.narrow_sends(nullptr);
}

void FaultyTransport::release() {
  // The transport may complete requests at once, which can make a held one the oldest.
  for (;;) {
    const std::size_t before = released_.size();
    while (release_next()) {
    }
    if (released_.size() == before) return;
    inner_->sends_posted();
  }
}

bool FaultyTransport::release_next() {
  const QpState state = qp_.attributes().state;
  if ((state != QpState::rts && state != QpState::sqd) || !qp_.is_live()) return false;
  if (released_.size() >= qp_.all_sends().size()) return false;
  if (!held_) held_ = sentence_for(fate_of(*settings_, place_, requests_++));
  if (qp_.self().now() < held_->due) {
    qp_.self().wake_at(held_->due);
    return false;
  }
  // Requests end in order.
  if ((held_->fault != Fault::none || held_->vanishes) && !released_.empty()) return false;

  const Sentence sentence = *std::exchange(held_, std::nullopt);
  qp_.traffic().retries += sentence.retries;
  qp_.count(Counter::ack_timeouts, sentence.retries);
  if (sentence.fault != Fault::none) {
    qp_.log().info("QP {}: fails request {} on purpose, by seed {}", raw(qp_.spec().number),
                   requests_ - 1, settings_->seed);
    qp_.fail_send(sentence.fault);
    return false;
  }
  if (sentence.vanishes) {
    ++qp_.traffic().dropped;
    qp_.complete_sends(1);
  } else {
    released_.push_back(qp_.all_sends()[released_.size()]);
  }
  return true;
}

FaultyTransport::Sentence FaultyTransport::sentence_for(const Fate& fate) const {
  Sentence sentence{.due = qp_.self().now() + fate.delay};
  const QpAttributes& attributes = qp_.attributes();
  if (fate.fails) {
    sentence.fault = settings_->error;
  } else if (!is_reliable(qp_.spec().type)) {
    sentence.vanishes = fate.losses > 0;
  } else if (attributes.timeout == 0) {
    sentence.retries = fate.losses;
    sentence.due += fate.losses * ack_timeout(usual_timeout);
  } else {
    const bool gives_up = fate.losses > attributes.retry_count;
    if (gives_up) sentence.fault = Fault::peer_silent;
    sentence.retries = std::min(fate.losses, attributes.retry_count);
    sentence.due += (sentence.retries + (gives_up ? 1 : 0)) * ack_timeout(attributes.timeout);
  }
  return sentence;
}

}  // namespace verbena
