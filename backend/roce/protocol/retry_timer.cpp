#include "backend/roce/protocol/retry_timer.hpp"

#include <algorithm>

#include "backend/retry_policy.hpp"

namespace verbena::roce {
namespace {

// A peer in software can be descheduled for longer than a NIC's shortest timeouts.
constexpr Duration shortest_probe_delay = std::chrono::milliseconds{3};
constexpr Duration shortest_wire_timeout = std::chrono::milliseconds{16};
constexpr std::uint8_t most_probe_doublings = 8;

}  // namespace

std::optional<TimePoint> RetryTimer::deadline() const {
  const TimePoint earliest = std::min(probe_at_, timeout_at_);
  if (!running_ || earliest == TimePoint::max()) return std::nullopt;
  return earliest;
}

void RetryTimer::start(TimePoint now) {
  running_ = true;
  probe_at_ = next_probe(now);
  timeout_at_ = time_left_ ? now + *time_left_ : next_timeout(now);
  time_left_.reset();
}

void RetryTimer::suspend(TimePoint now) {
  if (running_ && timeout_at_ != TimePoint::max()) time_left_ = timeout_at_ - now;
  running_ = false;
}

void RetryTimer::progress() {
  stop();
  // Not back to zero: on a slow path every packet would be probed, and none ever measured.
  if (doublings_ > 0) --doublings_;
}

void RetryTimer::measured(Duration round_trip) {
  round_trip_ += (round_trip - round_trip_) / 4;
  doublings_ = 0;
}

RetryTimer::Due RetryTimer::expire(TimePoint now) {
  if (!running_ || now < std::min(probe_at_, timeout_at_)) return Due::nothing;
  if (doublings_ < most_probe_doublings) ++doublings_;
  probe_at_ = next_probe(now);
  if (now < timeout_at_) return Due::probe;
  timeout_at_ = next_timeout(now);
  return Due::timeout;
}

TimePoint RetryTimer::next_probe(TimePoint now) const {
  if (attributes_.retry_count == 0) return TimePoint::max();
  return now + std::max(4 * round_trip_, shortest_probe_delay) * (1 << doublings_);
}

TimePoint RetryTimer::next_timeout(TimePoint now) const {
  if (attributes_.timeout == 0) return TimePoint::max();
  return now + std::max<Duration>(ack_timeout(attributes_.timeout), shortest_wire_timeout);
}

}  // namespace verbena::roce
