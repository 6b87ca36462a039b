#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "base/mapping.hpp"
#include "base/prefetch.hpp"
#include "device/model/model.hpp"
#include "messages/doorbells.hpp"
#include "messages/types/limits.hpp"

namespace verbena {

/// Where vCPU threads leave doorbells for the adapter, with no lock and no allocation. A queue has
/// one mark however often it is rung, so a guest cannot grow a mailbox; a poll doorbell, and one
/// from a context that does not own the queue, end here.
class PendingDoorbells {
 public:
  struct Mark {
    QueueId queue;
    Doorbell doorbell;  // of a QP or an SRQ
    Arm arm;            // of a CQ, if `armed`
    bool armed = false;
    bool polled = false;
    bool last = false;  // of those that were taken together
  };

  /// Unless a NIC needs each, one poll doorbell in so many becomes a mark, as a sample.
  static constexpr std::uint64_t polls_per_sample = 16'384;

  static Result<std::shared_ptr<PendingDoorbells>> create(const Limits& limits);
  PendingDoorbells(const Limits& limits, Mapping slots);

  // Call these before the first doorbell.
  /// A host NIC cannot look into the guest's ring, and drops what comes before it has the receive.
  void serve_nic_queues() {
    nic_queues_ = true;
    awaited_ = DoorbellAction::receive;
  }
  /// The sanitizer must see a send's buffer before the program can change it.
  void await_sends() { awaited_ = DoorbellAction::send; }

  /// For any thread. True if there was no mark before, so that the caller must tell the adapter.
  [[nodiscard]] bool ring(const RungDoorbell& rung);
  /// For any thread. Whether the guest's write must not return before the queue has handled it.
  bool is_awaited(const RungDoorbell& rung) const {
    return rung.actions.has_any(awaited_) && rung.queue.kind != QueueKind::frames && listening() &&
           exists(rung.queue) && is_owners(rung);
  }
  bool serves_nic_queues() const { return nic_queues_; }
  bool listening() const { return listening_.load(std::memory_order_relaxed); }
  std::uint64_t polls() const { return polls_.load(std::memory_order_relaxed); }

  /// For a CQ, after it has published its tail: how many CQEs it has written in all.
  void set_produced(CqHandle cq, std::uint32_t count);

  // For the adapter.
  /// While PCI's Memory Space bit is off, doorbells are lost.
  void set_listening(bool on) { listening_.store(on, std::memory_order_relaxed); }
  void set_owner(QueueId queue, std::optional<ContextHandle> context);
  std::atomic<std::uint32_t>& events_taken(std::uint32_t queue) { return events_taken_.at(queue); }
  /// Most often the queue that was rung last is rung again.
  void prefetch() const {
    prefetch_line<Intent::write>(&newest_);
    prefetch_line<Intent::write>(&slots_[last_taken_]);
  }
  /// Takes all marks, and visits them in the order rung.
  template <class Visit>
  void drain(Visit visit) {
    for (std::uint32_t link = take_list(); link != 0;) visit(take_mark(link));
  }

 private:
  /// All zero at first, so that the pages of queues that are never made cost nothing.
  struct Slot {
    std::uint64_t marks;
    std::uint32_t owner;  // its context plus one
    std::uint32_t next;   // a link: a slot's index plus one
    std::uint32_t produced;
  };

  std::uint32_t index_of(QueueId queue) const { return first_[raw(queue.kind)] + queue.handle; }
  bool exists(QueueId queue) const { return index_of(queue) < first_[raw(queue.kind) + 1]; }
  bool is_owners(const RungDoorbell& rung) const;
  bool enlist(std::uint32_t index);
  std::uint32_t take_list();
  Mark take_mark(std::uint32_t& link);

  std::array<std::uint32_t, 5> first_;  // slot of each kind, and the end
  Mapping memory_;
  Slot* slots_;
  bool nic_queues_ = false;
  Flags<DoorbellAction> awaited_;
  std::atomic<bool> listening_{true};
  alignas(64) std::uint32_t last_taken_ = 0;
  alignas(64) std::atomic<std::uint32_t> newest_{0};  // a link
  alignas(64) std::atomic<std::uint64_t> polls_{0};
  std::array<std::atomic<std::uint32_t>, max_event_queues> events_taken_{};
};

}  // namespace verbena
