#include "device/pvrdma/event_ring.hpp"

#include "device/pvrdma/page_directory.hpp"

namespace verbena::pvrdma {

Result<EventRing> EventRing::open(Kind kind, const abi::RingPages& pages,
                                  const GuestMemory& memory) {
  if (pages.page_count < 2 || pages.page_count > most_pages) {
    return failure("an event ring has 2 to {} pages, not {}", most_pages, pages.page_count);
  }
  auto region =
      DirectoryWalk(GuestAddress{pages.directory}, pages.page_count).finish(memory, Use::write);
  VERBENA_TRY(region);

  // The driver masks its indices as if its entry count were a power of two, though it has three
  // pages of them. The ring then behaves as one whose size is the count's lowest set bit.
  const std::uint32_t stride = stride_of(kind);
  const std::uint32_t nominal = (pages.page_count - 1) * (page_size / stride);
  auto ring = Ring::create(*region, {.page_count = pages.page_count - 1,
                                     .entries = 1U << std::countr_zero(nominal),
                                     .stride = stride});
  VERBENA_TRY(ring);
  return EventRing(kind, std::move(*ring));
}

bool EventRing::deliver() {
  // A head that is out of range counts as a full ring: nothing is lost if the guest mends it.
  std::uint32_t room = ring_.room_for(ring_.ring().entries()).value_or(0);
  if (room == 0 || backlog_.empty()) return false;
  for (; room > 0 && !backlog_.empty(); --room) {
    const EventBacklog::Event event = backlog_.take();
    const std::uint32_t handle = event.first.handle;
    if (kind_ == Kind::async_events) {
      ring_.push(1, [&] { return abi::AsyncEventEntry{raw(event.second), handle}; });
    } else {
      ring_.push(1, [&] { return handle; });
    }
  }
  ring_.publish();
  return true;
}

}  // namespace verbena::pvrdma
