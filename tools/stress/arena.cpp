#include "tools/stress/arena.hpp"

#include "tools/stress/violation.hpp"

namespace verbena::stress {

Arena::Arena(const AtBothEnds<driver::Process>& processes, std::size_t slot_size, std::size_t slots,
             Naming naming)
    : processes_(processes), slot_size_(slot_size), slots_(slots), naming_(naming) {
  for (std::size_t i = 0; i < slots; ++i) free_.push_back(i * slot_size);
  mend_regions();
}

void Arena::mend_regions() {
  for (const End end : {0, 1}) {
    if (regions_[end] && regions_[end]->alive()) continue;
    if (regions_[end]) expect_zero(end, 0, slot_size_ * slots_);
    const bool as_host = naming_ == Naming::as_host;
    regions_[end] = driver::must(driver::Mr::create(
        *processes_[end].pd,
        {.length = slot_size_ * slots_,
         .layout = end == 0 && !as_host ? driver::Layout::scattered : driver::Layout::contiguous,
         .at_host_address = as_host}));
  }
}

std::size_t Arena::take() {
  const std::size_t offset = free_.front();
  free_.pop_front();
  for (const End end : {0, 1}) expect_zero(end, offset, slot_size_);
  return offset;
}

void Arena::give_back(std::size_t offset) {
  free_.push_back(offset);
  const bool guests_alive = processes_[0].pd->alive() && processes_[1].pd->alive();
  if (free_.size() == slots_ && guests_alive) mend_regions();
}

void Arena::deregister(End end) {
  driver::must(regions_[end]->destroy());
  if (free_.size() == slots_) mend_regions();
}

void Arena::wipe(End end, std::size_t offset, std::size_t length) const {
  region(end).pages().for_each_piece(offset, length, [](std::span<std::byte> piece) {
    std::memset(piece.data(), 0, piece.size());
  });
}

void Arena::expect_zero(End end, std::size_t offset, std::size_t length) const {
  static constexpr std::array<std::byte, page_size> zeros{};
  region(end).pages().for_each_piece(offset, length, [&](std::span<std::byte> piece) {
    if (std::memcmp(piece.data(), zeros.data(), piece.size()) == 0) return;
    violation("guest {} was written where no request may write, near {:#x}", end,
              region(end).pages().ram().address_of(piece.data()));
  });
}

void Arena::expect_clean() const {
  for (const End end : {0, 1}) expect_zero(end, 0, slot_size_ * slots_);
}

}  // namespace verbena::stress
