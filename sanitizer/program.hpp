#pragma once

#include <map>

#include "sanitizer/ledger.hpp"

namespace verbena::sanitizer {

struct DeviceState;

/// What is an error, unless its program was already dead.
struct Suspicion {
  Bug bug{};
  Story story;
  TimePoint since;  // it is an error if the program was alive after this
};

/// The QPs of one PD, which is as near as a device comes to seeing a process.
///
/// When a process ends, the kernel frees its regions while its QPs still work, and nobody polls its
/// CQs. A device cannot see that it has ended, only that it has not: it posts or polls again, or
/// its QP stays for longer than a teardown takes. So some findings wait for one of those.
class Program {
 public:
  static constexpr std::chrono::seconds longest_teardown{5};

  /// Returns how many QPs it had made before.
  std::uint64_t add_qp(const QpSpec& qp);
  /// Says whether that was its last.
  bool remove_qp(const QpSpec& qp);
  bool has_one_qp() const { return qps_ == 1; }

  void note_alive(TimePoint now) { alive_at_ = now; }
  void note_key_gone(TimePoint now) { key_gone_at_ = now; }

  void suspect(DeviceState& device, const QpSpec& qp, Suspicion suspicion, TimePoint now);
  /// Reports what can be decided of this QP, and says whether more waits. Once the QP ends, what is
  /// left is a warning.
  bool settle(DeviceState& device, const QpSpec& qp, TimePoint now, bool qp_ends);

 private:
  struct Open {
    Suspicion suspicion;
    QpNumber qp;
    TimePoint raised_at;
    std::vector<std::pair<CqHandle, std::uint64_t>> taken;  // from each CQ, at that time
    std::uint64_t count = 1;
  };

  bool was_alive(const DeviceState& device, const Open& open, TimePoint now) const;

  std::uint32_t qps_ = 0;
  std::uint64_t qps_made_ = 0;
  std::map<CqHandle, std::uint32_t> cq_uses_;
  TimePoint alive_at_;
  TimePoint key_gone_at_;
  std::vector<Open> open_;  // at most one for each bug
};

}  // namespace verbena::sanitizer
