#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/time.hpp"
#include "messages/types/archive.hpp"
#include "messages/types/qp_attributes.hpp"

namespace verbena {

/// How long to wait for an acknowledgement, as the InfiniBand specification encodes it. Code 0
/// means for ever, which the caller must handle.
constexpr std::chrono::nanoseconds ack_timeout(std::uint8_t code) {
  return std::chrono::nanoseconds{std::int64_t{4096} << code};
}

/// How long to wait after "receiver not ready": 10, 20, 30, 40, 60, 80, 120 … µs, and 0 is longest.
constexpr std::chrono::microseconds rnr_delay(std::uint8_t code) {
  const unsigned step = code == 0 ? 32 : code;
  if (step == 1) return std::chrono::microseconds{10};
  return std::chrono::microseconds{(step % 2 == 0 ? 10 : 15) << (step / 2)};
}

static_assert(rnr_delay(3).count() == 30 && rnr_delay(12).count() == 640);
static_assert(rnr_delay(31).count() == 491'520 && rnr_delay(0).count() == 655'360);

/// Counts a device's QPs that retry without end. Each holds a ticket while it does.
class EndlessRetriers {
 public:
  using Ticket = std::shared_ptr<const void>;

  Ticket join() const { return tickets_; }
  long count() const { return tickets_.use_count() - 1; }

 private:
  Ticket tickets_ = std::make_shared<char>();
};

/// When a connection's requester tries again, and when it gives up.
///
/// A QP may ask to retry without end. Its pauses then double, up to a limit that grows with the
/// number of such QPs on its device, so that all together cost little however many they are.
class RetryPolicy {
 public:
  RetryPolicy(const QpAttributes& attributes, const EndlessRetriers& retriers)
      : attributes_(attributes), retriers_(retriers) {}

  /// The peer took something new.
  void progress() {
    timeouts_ = refusals_ = doublings_ = 0;
    ticket_.reset();
  }

  /// Counts an acknowledgement timeout. False if the retries are used up.
  bool may_retry_after_timeout() { return timeouts_++ < attributes_.retry_count; }
  /// Counts a "receiver not ready" with this timer code. Empty if the retries are used up.
  std::optional<Duration> pause_after_rnr(std::uint8_t code);
  /// The next pause of a QP that never gives up, which is at least `asked`.
  Duration endless_pause(Duration asked);

  void persist(Archive& archive) { archive(timeouts_, refusals_); }

 private:
  const QpAttributes& attributes_;
  const EndlessRetriers& retriers_;
  EndlessRetriers::Ticket ticket_;
  // Since the last progress.
  std::uint8_t timeouts_ = 0;
  std::uint8_t refusals_ = 0;
  std::uint8_t doublings_ = 0;
};

}  // namespace verbena
