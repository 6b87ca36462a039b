// The key table in saved state.

#include "device/create_checks.hpp"
#include "device/memory/key_table.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

void MemoryKeyTable::clear() {
  slots_.clear();
  pds_.clear();
  loads_.clear();
}

std::size_t MemoryKeyTable::count() const {
  return std::ranges::count_if(slots_,
                               [](const Registration& slot) { return slot.kind != MrKind::none; });
}

void MemoryKeyTable::persist(Archive& archive, const Limits& limits) {
  std::uint32_t next = 0;
  archive.list(slots_, limits.max_mr + 1, "the count of keys", [&](const Registration& /*slot*/) {
    persist_slot(archive, MrHandle{next}, limits);
    archive.blame("region", next++);
  });
  archive.map(loads_, limits.max_mr, "the count of keys that are being loaded",
              [&](MrHandle handle, Load& load) { persist_load(archive, handle, load); });
}

void MemoryKeyTable::persist_slot(Archive& archive, MrHandle handle, const Limits& limits) {
  Registration& slot = slots_[raw(handle)];
  auto tag = static_cast<std::uint8_t>(slot.key);
  archive(slot.kind, tag, slot.start, slot.length, slot.offset);
  slot.key = key_of(handle, tag);
  if (slot.kind == MrKind::none) return;

  archive(slot.pd, slot.access, slot.peer_may_invalidate, slot.writable, slot.base, slot.only_qp);
  archive.at_most(slot.capacity, limits.max_fast_pages, "its page count");
  archive.region(slot.pages, {slot.writable ? Use::write : use_for(slot.access)});
  if (!archive.require(raw(slot.pd) < pds_.size() && pds_[raw(slot.pd)].open, "it has no PD"))
    return;
  if (archive.loading()) ++pds_[raw(slot.pd)].keys;

  const bool is_window = slot.base != MemoryKey{};
  archive.require(!is_window || slot.kind == MrKind::indirect, "it cannot be a window");
  if (slot.kind == MrKind::dma) {
    archive.require(!slot.pages && slot.access.without(Access::local_write).empty(),
                    "a DMA region has pages or remote access");
  } else if (slot.kind == MrKind::user) {
    archive.require(slot.pages != nullptr, "it has no pages");
    archive.require(check_at_most(slot.length, limits.max_mr_size, "its size"));
  }
  if (!slot.pages || is_window) return;
  const std::uint64_t size = slot.pages->size();
  archive.require(slot.offset <= size && slot.length <= size - slot.offset,
                  "it is longer than its pages");
}

void MemoryKeyTable::persist_load(Archive& archive, MrHandle handle, Load& load) {
  bool writable = load.pages.writable();
  RegionPtr pages = RegionBuilder(load.pages).finish();
  archive(writable, load.extents);
  archive.region(pages, {.use = writable ? Use::write : Use::read, .is_charged = false});
  if (archive.flag(load.window.has_value())) {
    Extent& window = load.window ? *load.window : load.window.emplace();
    archive(window.address, window.length, window.key);
  }
  const Registration* slot = raw(handle) < slots_.size() ? changeable(key_of(handle, 0)) : nullptr;
  if (!archive.require(slot != nullptr && pages && pages->valid() &&
                           (!load.window || slot->kind == MrKind::indirect),
                       "a key that is being loaded cannot take its list") ||
      !archive.loading()) {
    return;
  }
  load.pages = RegionBuilder(*pages, writable);
  const Result<Charge> charge = budget_.charge(sizeof load + load.pages.footprint());
  if (archive.require(charge)) load.charge = *charge;
}

}  // namespace verbena
