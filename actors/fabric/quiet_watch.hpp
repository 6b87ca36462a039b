#pragma once

#include <algorithm>
#include <vector>

#include "base/prefetch.hpp"
#include "messages/actor_context.hpp"
#include "messages/quiet_doorbells.hpp"

namespace verbena {

/// The part of a worker's agent that looks at the doorbells of all its idle devices. A timer and a
/// message for each would cost ten times as much as the look itself.
class QuietWatch {
 public:
  explicit QuietWatch(ActorContext& agent) : agent_(agent) {}

  void add(std::weak_ptr<const QuietDoorbells> doorbells) {
    const std::shared_ptr<const QuietDoorbells> alive = doorbells.lock();
    if (!alive) return;
    devices_.push_back({std::move(doorbells), alive.get(), alive->words});
    if (next_ == 0) plan_round();
  }

  /// Goes on with a round, or begins one. Other messages pass between its slices.
  void look() {
    constexpr std::size_t words_per_slice = 512;
    for (std::size_t words = 0; next_ < devices_.size();) {
      // By a timer, since deferred work would make the worker spin afterwards.
      if (words >= words_per_slice) return agent_.wake_at(agent_.now());
      fetch_ahead();
      Device& device = devices_[next_];
      // Its owner is on this worker, and so cannot end it between this check and the look.
      const bool is_gone = device.alive.expired();
      words += 1 + device.words.size();
      if (!is_gone && !has_rung(device)) {
        ++next_;
        continue;
      }
      if (!is_gone) device.doorbells->adapter.resume_later();
      device = std::move(devices_.back());
      devices_.pop_back();
    }
    next_ = 0;
    if (!devices_.empty()) plan_round();
  }

 private:
  struct Device {
    std::weak_ptr<const QuietDoorbells> alive;
    const QuietDoorbells* doorbells;
    std::vector<const std::uint32_t*> words;  // a copy, to be fetched whether it is alive or not
  };

  /// Each device has pages of its own, so each look would wait for the TLB and the cache.
  void fetch_ahead() const {
    constexpr std::size_t distance = 8;
    if (next_ + 2 * distance >= devices_.size()) return;
    prefetch_line(devices_[next_ + 2 * distance].words.data());
    const Device& soon = devices_[next_ + distance];
    prefetch_line(soon.doorbells);  // most often on the line of its counts
    for (const std::uint32_t* word : soon.words) prefetch_line(word);
  }

  static bool has_rung(const Device& device) {
    return std::ranges::any_of(device.words, [](const std::uint32_t* word) {
      return __atomic_load_n(word, __ATOMIC_RELAXED) != 0;
    });
  }

  /// A round costs cache misses for each device, so many devices are looked at less often.
  void plan_round() {
    constexpr Duration delay_per_device = std::chrono::microseconds(1);
    agent_.wake_at(agent_.now() + QuietDoorbells::period + delay_per_device * devices_.size());
  }

  ActorContext& agent_;
  std::vector<Device> devices_;
  std::size_t next_ = 0;  // in the round that is under way
};

}  // namespace verbena
