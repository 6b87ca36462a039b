#include "device/pending_doorbells.hpp"

namespace verbena {
namespace {

// A slot's marks. Those of a CQ also hold its count at the first and at the last arm.
constexpr std::uint64_t send_mark = raw(DoorbellAction::send);
constexpr std::uint64_t receive_mark = raw(DoorbellAction::receive);
constexpr std::uint64_t arm_any_mark = raw(DoorbellAction::arm_any);

constexpr std::uint64_t arm_marks = arm_any_mark | raw(DoorbellAction::arm_solicited);
constexpr std::uint64_t poll_mark = raw(DoorbellAction::poll);
constexpr unsigned first_count_shift = 8;
constexpr unsigned last_count_shift = 32;

/// Returns the marks from before.
std::uint64_t add_arm(std::atomic_ref<std::uint64_t> marks, std::uint64_t arm,
                      std::uint64_t produced) {
  constexpr std::uint64_t all_but_last = (std::uint64_t{1} << last_count_shift) - 1;
  std::uint64_t before = marks.load(std::memory_order_relaxed);
  std::uint64_t after = 0;
  do {
    const std::uint64_t kept =
        (before & arm_marks) == 0 ? before | produced << first_count_shift : before & all_but_last;
    after = kept | arm | produced << last_count_shift;
  } while (!marks.compare_exchange_weak(before, after, std::memory_order_acq_rel));
  return before;
}

}  // namespace

Result<std::shared_ptr<PendingDoorbells>> PendingDoorbells::create(const Limits& limits) {
  const std::size_t count =
      std::size_t{limits.max_qp} + limits.max_cq + limits.max_srq + limits.max_frame_queues;
  auto slots =
      Mapping::create(count * sizeof(Slot), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  VERBENA_TRY(slots);
  return std::make_shared<PendingDoorbells>(limits, std::move(*slots));
}

PendingDoorbells::PendingDoorbells(const Limits& limits, Mapping slots)
    : first_{0, limits.max_qp, limits.max_qp + limits.max_cq,
             limits.max_qp + limits.max_cq + limits.max_srq,
             limits.max_qp + limits.max_cq + limits.max_srq + limits.max_frame_queues},
      memory_(std::move(slots)),
      slots_(reinterpret_cast<Slot*>(memory_.bytes().data())) {}

[[gnu::flatten]] bool PendingDoorbells::ring(const RungDoorbell& rung) {
  const std::uint64_t marks = rung.actions.bits();
  if (marks == 0 || !listening()) return false;
  if (marks == raw(DoorbellAction::take_events)) {
    const std::uint32_t word = rung.queue.handle;
    if (word >> 24 < max_event_queues) events_taken_[word >> 24] = word & mask_24_bits;
    return false;
  }
  if (marks == poll_mark) {
    const bool is_sample =
        (polls_.fetch_add(1, std::memory_order_relaxed) + 1) % polls_per_sample == 0;
    if (!nic_queues_ && (!is_sample || rung.context == ContextHandle::kernel)) return false;
  }
  if (!exists(rung.queue)) return false;

  const std::uint32_t index = index_of(rung.queue);
  Slot& slot = slots_[index];
  // Both lines were last the worker's. Asked for together, they cost one miss.
  prefetch_line<Intent::write>(&slot);
  prefetch_line<Intent::write>(&newest_);
  if (!is_owners(rung)) return false;
  const std::atomic_ref slot_marks(slot.marks);
  const std::uint64_t before =
      (marks & arm_marks) != 0
          ? add_arm(slot_marks, marks,
                    std::atomic_ref(slot.produced).load(std::memory_order_acquire))
          : slot_marks.fetch_or(marks, std::memory_order_acq_rel);
  return before == 0 && enlist(index);
}

bool PendingDoorbells::is_owners(const RungDoorbell& rung) const {
  const std::atomic_ref owner(slots_[index_of(rung.queue)].owner);
  return owner.load(std::memory_order_relaxed) == raw(rung.context) + 1;
}

bool PendingDoorbells::enlist(std::uint32_t index) {
  std::uint32_t newest = 0;
  do {
    slots_[index].next = newest;
  } while (!newest_.compare_exchange_weak(newest, index + 1, std::memory_order_acq_rel));
  return newest == 0;
}

void PendingDoorbells::set_produced(CqHandle cq, std::uint32_t count) {
  std::atomic_ref(slots_[index_of(queue_id(cq))].produced)
      .store(count & mask_24_bits, std::memory_order_release);
}

void PendingDoorbells::set_owner(QueueId queue, std::optional<ContextHandle> context) {
  Slot& slot = slots_[index_of(queue)];
  std::atomic_ref(slot.produced).store(0, std::memory_order_relaxed);
  std::atomic_ref(slot.owner).store(context ? raw(*context) + 1 : 0, std::memory_order_relaxed);
}

std::uint32_t PendingDoorbells::take_list() {
  std::uint32_t oldest = 0;
  for (std::uint32_t link = newest_.exchange(0, std::memory_order_acq_rel); link != 0;) {
    const std::uint32_t older = std::exchange(slots_[link - 1].next, oldest);
    oldest = std::exchange(link, older);
  }
  return oldest;
}

PendingDoorbells::Mark PendingDoorbells::take_mark(std::uint32_t& link) {
  const std::uint32_t index = last_taken_ = link - 1;
  link = slots_[index].next;  // before the marks go: a vCPU may then enlist the slot again
  const std::uint64_t marks =
      std::atomic_ref(slots_[index].marks).exchange(0, std::memory_order_acq_rel);
  const QueueKind kind = index < first_[1]   ? QueueKind::qp
                         : index < first_[2] ? QueueKind::cq
                         : index < first_[3] ? QueueKind::srq
                                             : QueueKind::frames;
  return {{kind, index - first_[raw(kind)]},
          {(marks & send_mark) != 0, (marks & receive_mark) != 0},
          {(marks & arm_any_mark) == 0,
           static_cast<std::uint32_t>(marks >> first_count_shift) & mask_24_bits,
           static_cast<std::uint32_t>(marks >> last_count_shift)},
          (marks & arm_marks) != 0,
          (marks & poll_mark) != 0,
          link == 0};
}

}  // namespace verbena
