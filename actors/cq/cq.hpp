#pragma once

#include "actors/device_shared.hpp"
#include "actors/runtime/promise.hpp"
#include "base/fifo.hpp"
#include "device/model/queues.hpp"
#include "messages/cq.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

/// A completion queue: alone writes its ring, and owns whether it is armed.
class Cq final : public CqShortcut::Handlers {
 public:
  using Interface = CqActor;

  Cq(ActorContext& self, DeviceSharedPtr shared, CqHandle handle, ContextHandle owner,
     std::uint32_t capacity, std::unique_ptr<CompletionSink> ring);
  ~Cq() override;

  void on(Completions&& completions) override;
  void on(Arm&& arm) override;
  void on(ResizeCq&& resize, const Promise<>& promise);
  void on(Wake&& wake) override;
  void on(FailCq&& /*fail*/) { fail("on purpose, by cq-error"); }
  void on(Barrier&& /*barrier*/) {}
  void on(MemoryLost&& lost);
  void on(Suspend&& suspend);
  void on(SaveQueue&& save);
  void on(InspectQueue&& inspect, const Promise<CqReport>& promise);
  void on(Destroy&& destroy);
  using Handles::on;

  void crashed(std::string_view cause) override { fail(cause); }

  /// All but what it is made from. A load comes before its first message.
  void persist(Archive& archive);
  std::uint32_t produced() const { return static_cast<std::uint32_t>(produced_); }

 private:
  enum class Armed : std::uint8_t { no, for_solicited, for_any };
  enum class Announcement : std::uint8_t { none, soon, late };

  std::uint64_t count_ending_in(std::uint32_t low_bits) const;
  void arm_since(std::uint64_t produced, Armed wanted);
  [[gnu::noinline]] void follow_arm_record();
  [[gnu::noinline]] void hold(Completions&& completions) {
    held_.push_back(std::move(completions));
  }
  void count_written(std::span<const Completion> written);
  [[gnu::noinline]] void count_missing(const Completions& completions,
                                       Checked<std::uint32_t> written);
  bool awaits_poll();
  /// The guest has this many CQEs already.
  void notify(std::uint64_t known);
  void announce_soon();
  [[gnu::noinline]] void fail(std::string_view cause);

  ActorContext& self_;
  DeviceSharedPtr shared_;
  CqHandle handle_;
  ContextHandle owner_;
  std::uint32_t capacity_;
  std::unique_ptr<CompletionSink> ring_;
  ArmRecord* arm_record_;   // null if the doorbell itself is the arm
  Fifo<Completions> held_;  // were on their way when Bus Master went off
  Armed armed_ = Armed::no;
  bool failed_ = false;
  bool suspended_ = false;
  Announcement announcement_ = Announcement::none;

  // Counts of CQEs written: now, with the latest solicited one, and at the latest notification.
  std::uint64_t produced_ = 0;
  std::uint64_t solicited_at_ = 0;
  std::uint64_t notified_at_ = 0;
  std::uint64_t first_told_ = 0;  // with the first CQE that the latest notification was for
  std::optional<TimePoint> poll_awaited_since_;
  Traffic traffic_;
};

}  // namespace verbena
