#include "sanitizer/program.hpp"

#include "sanitizer/device_state.hpp"

namespace verbena::sanitizer {

std::uint64_t Program::add_qp(const QpSpec& qp) {
  for (const CqHandle cq : {qp.send_cq, qp.receive_cq}) ++cq_uses_[cq];
  ++qps_;
  return qps_made_++;
}

bool Program::remove_qp(const QpSpec& qp) {
  for (const CqHandle cq : {qp.send_cq, qp.receive_cq}) {
    const auto uses = cq_uses_.find(cq);
    if (--uses->second == 0) cq_uses_.erase(uses);
  }
  std::erase_if(open_, [&](const Open& open) { return open.qp == qp.number; });
  return --qps_ == 0;
}

void Program::suspect(DeviceState& device, const QpSpec& qp, Suspicion suspicion, TimePoint now) {
  const auto same =
      std::ranges::find(open_, suspicion.bug, [](const Open& open) { return open.suspicion.bug; });
  if (same != open_.end()) return void(++same->count);

  Open open{std::move(suspicion), qp.number, now};
  const auto note = [&](CqHandle cq) {
    if (const auto taken = device.look_at(cq).taken) open.taken.emplace_back(cq, *taken);
  };
  note(qp.send_cq);
  note(qp.receive_cq);
  constexpr std::size_t most_cqs = 16;
  for (auto cq = cq_uses_.begin(); cq != cq_uses_.end() && open.taken.size() < most_cqs; ++cq) {
    note(cq->first);
  }
  open_.push_back(std::move(open));
}

bool Program::was_alive(const DeviceState& device, const Open& open, TimePoint now) const {
  const auto has_polled = [&](const std::pair<CqHandle, std::uint64_t>& before) {
    return cq_uses_.contains(before.first) && device.look_at(before.first).taken > before.second;
  };
  return alive_at_ > open.suspicion.since || std::ranges::any_of(open.taken, has_polled) ||
         now - std::max(open.raised_at, key_gone_at_) >= longest_teardown;
}

bool Program::settle(DeviceState& device, const QpSpec& qp, TimePoint now, bool qp_ends) {
  bool more_waits = false;
  for (auto open = open_.begin(); open != open_.end();) {
    const bool is_own = open->qp == qp.number;
    const bool is_error = is_own && was_alive(device, *open, now);
    if (!is_error && !(is_own && qp_ends)) {
      more_waits = more_waits || is_own;
      ++open;
      continue;
    }
    Story story = open->suspicion.story;
    if (!is_error) {
      story.advice =
          "nothing, if the process was ending, as it seems to have been; else " + story.advice;
    }
    device.ledger.report(
        qp, open->suspicion.bug, is_error ? Severity::error : Severity::warning,
        [&] { return story; }, open->count);
    open = open_.erase(open);
  }
  return more_waits;
}

}  // namespace verbena::sanitizer
