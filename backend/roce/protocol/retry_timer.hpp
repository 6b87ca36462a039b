#pragma once

#include <optional>

#include "base/time.hpp"
#include "messages/types/archive.hpp"
#include "messages/types/qp_attributes.hpp"

namespace verbena::roce {

/// When a requester that hears nothing sends again. Programs choose a QP's timeout for a network
/// that loses nothing, so waiting for it after each loss would be slow. A probe therefore goes out
/// after a few round trips; only the QP's own timeout counts against its retries.
class RetryTimer {
 public:
  enum class Due : std::uint8_t { nothing, probe, timeout };

  explicit RetryTimer(const QpAttributes& attributes) : attributes_(attributes) {}

  bool running() const { return running_; }
  std::optional<TimePoint> deadline() const;

  void start(TimePoint now);
  void stop() {
    running_ = false;
    time_left_.reset();
  }
  /// The next `start` takes the timeout up where it was.
  void suspend(TimePoint now);
  void persist(Archive& archive);
  /// The peer took something new. Stops the timer.
  void progress();
  /// A packet that was sent only once took this long to be answered.
  void measured(Duration round_trip);
  /// What is due, if anything; the timer then runs on.
  Due expire(TimePoint now);

 private:
  TimePoint next_probe(TimePoint now) const;
  TimePoint next_timeout(TimePoint now) const;

  const QpAttributes& attributes_;
  TimePoint probe_at_;
  TimePoint timeout_at_;
  std::optional<Duration> time_left_;                   // while it is suspended
  Duration round_trip_ = std::chrono::milliseconds{4};  // smoothed
  std::uint8_t doublings_ = 0;
  bool running_ = false;
};

}  // namespace verbena::roce
