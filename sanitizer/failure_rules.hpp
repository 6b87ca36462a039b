#pragma once
// Which failures of a QP are bugs of its program.

#include "sanitizer/device_state.hpp"
#include "sanitizer/peer_watch.hpp"

namespace verbena::sanitizer {

struct Verdict {
  Bug bug{};
  Severity severity = Severity::error;
  Story story;
  /// Set if a process's teardown can cause it too: see `Suspicion`.
  std::optional<TimePoint> if_alive_after;
};

/// A QP at the moment of its failure.
struct Scene {
  const DeviceState& device;
  const QpPort& qp;
  const PeerWatch& peer;
  TimePoint now;
  TimePoint rung_at;  // when the guest last posted a send to it
};

std::optional<Verdict> judge(const Scene& scene, const Failure& failure);
Verdict judge_overflow(const Scene& scene, CqHandle cq, const Completion& lost);
/// For a request with the inline flag, on a card that has no inline data.
Story story_of_inline(std::string request);

}  // namespace verbena::sanitizer
