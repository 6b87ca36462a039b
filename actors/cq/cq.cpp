#include "actors/cq/cq.hpp"

#include "actors/saved_queue.hpp"
#include "messages/types/saved_types.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena {
namespace {

// With polled doorbells an arm can be overwritten, so every CQE leads to a notification. It comes
// soon if the CQE is still there then; a program that took it by itself is polling, and is spared
// most of the interrupts.
constexpr std::chrono::microseconds notify_sleeper_after{100};
constexpr std::chrono::milliseconds notify_poller_after{10};

// How long an arm waits for the poll that should follow it: see `follow_arm_record`.
constexpr Duration shortest_wait_for_poll = std::chrono::microseconds(16);
constexpr Duration longest_wait_for_poll = std::chrono::milliseconds(20);

}  // namespace

Cq::Cq(ActorContext& self, DeviceSharedPtr shared, CqHandle handle, ContextHandle owner,
       std::uint32_t capacity, std::unique_ptr<CompletionSink> ring)
    : self_(self),
      shared_(std::move(shared)),
      handle_(handle),
      owner_(owner),
      capacity_(capacity),
      ring_(std::move(ring)),
      arm_record_(ring_->arm_record()) {
  if (!shared_->sanitizer) return;
  shared_->sanitizer->cq_begins(handle_, [this] {
    CqState state{capacity_, produced_};
    const Checked<std::uint32_t> depth =
        suspended_ ? refused(Fault::bus_master_off) : ring_->depth();
    if (depth && *depth <= produced_) state.taken = produced_ - *depth;
    return state;
  });
}

Cq::~Cq() {
  if (shared_->sanitizer) shared_->sanitizer->cq_ends(handle_);
}

[[gnu::flatten]] void Cq::on(Completions&& completions) {
  if (suspended_) return hold(std::move(completions));
  const std::span<const Completion> batch = completions.batch;
  const Checked<std::uint32_t> written =
      failed_ ? refused(Fault::cq_failed) : ring_->write(completions);
  const std::uint32_t count = written.value_or(0);
  if (count > 0) count_written(batch.first(count));
  if (count < batch.size()) count_missing(completions, written);
}

// After the CQEs are in the ring: an arm that reads the new count must also find them.
void Cq::count_written(std::span<const Completion> written) {
  const std::uint64_t before = produced_;
  for (const Completion& completion : written) {
    ++produced_;
    if (completion.solicited || completion.fault != Fault::none) solicited_at_ = produced_;
  }
  shared_->doorbells->set_produced(handle_, static_cast<std::uint32_t>(produced_));
  traffic_.completions += written.size();
  const bool solicited = solicited_at_ > before;
  if (armed_ == Armed::for_any || (armed_ == Armed::for_solicited && solicited)) notify(before);
  if (arm_record_ != nullptr) follow_arm_record();
  if (shared_->is_polled(owner_)) announce_soon();
}

void Cq::count_missing(const Completions& completions, Checked<std::uint32_t> written) {
  traffic_.missing_completions += completions.batch.size() - written.value_or(0);
  if (failed_) return shared_->fail_users(queue_id(handle_), completions.qp);
  if (written && shared_->sanitizer) {
    shared_->sanitizer->cq_overflowed(handle_, completions.number, completions.batch[*written]);
  }
  fail(written ? "it is full" : describe(written.error()));
}

void Cq::on(Arm&& arm) {
  if (arm_record_ != nullptr) return follow_arm_record();
  for (const std::uint32_t produced : {arm.produced_at_first, arm.produced_at_last}) {
    const std::uint64_t then = count_ending_in(produced);
    if (notified_at_ > then) continue;
    arm_since(then, arm.solicited_only ? Armed::for_solicited : Armed::for_any);
  }
}

// An arm that is behind the CQEs fires at once, which the guest's kernel relies on. But a program
// arms before it takes the CQE that it was told of, and may not expect to hear of that again. Such
// an arm counts from its poll on.
void Cq::follow_arm_record() {
  if (suspended_ || failed_ || armed_ == Armed::for_any) return;
  const std::optional<ArmRecord::Wish> wish = arm_record_->read_arm();
  if (!wish) return;
  std::uint64_t taken = count_ending_in(wish->consumed);
  if (taken < first_told_) {
    taken =
        produced_ - std::min<std::uint64_t>(produced_, ring_->depth().value_or(produced_ - taken));
    if (taken < first_told_ && awaits_poll()) return;
  }
  poll_awaited_since_.reset();
  arm_since(taken, wish->solicited_only ? Armed::for_solicited : Armed::for_any);
}

bool Cq::awaits_poll() {
  const TimePoint now = self_.now();
  if (!poll_awaited_since_) poll_awaited_since_ = now;
  const Duration waited = now - *poll_awaited_since_;
  if (waited >= longest_wait_for_poll) return false;
  self_.wake_at(now + std::max(waited / 4, shortest_wait_for_poll));
  return true;
}

// The guest counts CQEs in 24 bits.
std::uint64_t Cq::count_ending_in(std::uint32_t low_bits) const {
  return produced_ - std::min(produced_, (produced_ - low_bits) & mask_24_bits);
}

// The guest armed when it had `produced` CQEs; what came since is judged as if the arm had been on
// time.
void Cq::arm_since(std::uint64_t produced, Armed wanted) {
  if ((wanted == Armed::for_any ? produced_ : solicited_at_) > produced) return notify(produced);
  armed_ = std::max(armed_, wanted);
}

void Cq::on(ResizeCq&& resize, const Promise<>& promise) {
  if (failed_ || suspended_) return promise(failure("CQ {} has failed", raw(handle_)));
  const Result<> moved = resize.layout->take_over(*ring_, resize.entries, *shared_->tables);
  if (moved) {
    capacity_ = resize.entries;
    // The guest moves its CQEs up by the one that told of the change.
    ++produced_;
    ++solicited_at_;
    ++first_told_;
  }
  promise(moved);
}

void Cq::notify(std::uint64_t known) {
  first_told_ = known + 1;
  armed_ = Armed::no;
  notified_at_ = produced_;
  if (arm_record_ != nullptr) arm_record_->event_sent();
  shared_->adapter.post(NotifyCq{handle_});
}

void Cq::announce_soon() {
  if (std::exchange(announcement_, Announcement::soon) == Announcement::soon) return;
  self_.wake_at(self_.now() + notify_sleeper_after);
}

void Cq::on(Wake&& /*wake*/) {
  if (suspended_) return;
  if (arm_record_ != nullptr) return follow_arm_record();
  if (announcement_ == Announcement::soon && ring_->depth() == 0U) {
    announcement_ = Announcement::late;
    return self_.wake_at(self_.now() + notify_poller_after);
  }
  announcement_ = Announcement::none;
  if (notified_at_ < produced_) notify(notified_at_);
}

void Cq::fail(std::string_view cause) {
  if (std::exchange(failed_, true)) return;
  shared_->log.warn("CQ {} failed: {}", raw(handle_), cause);
  shared_->raise(AsyncEvent::cq_error, queue_id(handle_));
  shared_->fail_users(queue_id(handle_));
}

void Cq::on(MemoryLost&& lost) {
  if (ring_->lose(*lost.ranges)) fail(describe(Fault::memory_gone));
}

void Cq::on(Suspend&& suspend) {
  suspended_ = suspend.suspended;
  while (!suspended_ && !held_.empty()) on(held_.take_front());
  if (arm_record_ != nullptr) return follow_arm_record();
  if (!suspended_ && announcement_ != Announcement::none)
    self_.wake_at(self_.now() + notify_sleeper_after);
}

void Cq::on(SaveQueue&& save) {
  write_page(save, [this](Archive& archive) { archive(owner_, *ring_, *this); });
}

void Cq::persist(Archive& archive) {
  suspended_ = true;
  archive.at_most(capacity_, shared_->tables->limits.max_cqe, "its size");
  archive.at_most(armed_, Armed::for_any, "its arming");
  archive.at_most(announcement_, Announcement::late, "its announcement");
  archive(failed_, produced_, solicited_at_, notified_at_, first_told_, traffic_);
  archive.list(held_, UINT32_MAX, "a count of completions", [&](Completions& held) {
    archive(held.qp, held.number);
    persist_completions(archive, held.batch, held.short_messages);
  });
}

void Cq::on(InspectQueue&& /*inspect*/, const Promise<CqReport>& promise) {
  promise(CqReport{.actor = self_.report(),
                   .handle = handle_,
                   .capacity = capacity_,
                   .depth = suspended_ ? 0 : ring_->depth().value_or(0),
                   .armed = armed_ != Armed::no,
                   .failed = failed_,
                   .traffic = traffic_});
}

void Cq::on(Destroy&& destroy) {
  self_.quit();
  shared_->retire(queue_id(handle_), traffic_, destroy.fence);
}

}  // namespace verbena
