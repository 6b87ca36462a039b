#include "device/memory/key_table.hpp"

namespace verbena {
namespace {

std::size_t slot_of(MemoryKey key) { return raw(handle_of(key)); }

/// Says whether another worker may still be copying them.
bool revoke(const RegionPtr& pages) {
  if (pages) pages->revoke();
  return pages.use_count() > 1 && pages->has_left_worker();
}

Registration with_fields(Registration slot, const KeyChange& request) {
  if (request.tag) slot.key = key_of(handle_of(slot.key), *request.tag);
  slot.pd = request.pd.value_or(slot.pd);
  slot.only_qp = request.only_qp.value_or(slot.only_qp);
  slot.peer_may_invalidate = request.peer_may_invalidate.value_or(slot.peer_may_invalidate);
  slot.access =
      slot.access.without(request.changed_access) | (request.access & request.changed_access);
  slot.start = request.start.value_or(slot.start);
  slot.length = request.length.value_or(slot.length);
  return slot;
}

}  // namespace

MemoryKey MemoryKeyTable::add(MrHandle handle, Registration registration,
                              std::optional<std::uint8_t> tag) {
  if (raw(handle) >= slots_.size()) slots_.resize(raw(handle) + 1);
  Registration& slot = slots_[raw(handle)];
  ++entry_of(registration.pd).keys;
  registration.key = key_of(handle, tag.value_or(raw(slot.key) + 1));
  registration.offset = registration.start % page_size;
  slot = std::move(registration);
  return slot.key;
}

void MemoryKeyTable::remove(MrHandle handle) {
  Registration& slot = slots_[raw(handle)];
  note_end(slot, KeyEnd::deregistered);
  revoke(slot.pages);
  --entry_of(slot.pd).keys;
  loads_.erase(handle);
  // What stays tells a request that still holds the region where it was.
  slot = {.key = slot.key, .start = slot.start, .length = slot.length, .offset = slot.offset};
}

void MemoryKeyTable::note_end(const Registration& slot, KeyEnd how) const {
  if (end_listener_ && slot.pages) end_listener_(slot, how);
}

MemoryKeyTable::Pd& MemoryKeyTable::entry_of(PdHandle pd) {
  if (raw(pd) >= pds_.size()) pds_.resize(raw(pd) + 1);
  return pds_[raw(pd)];
}

const Registration* MemoryKeyTable::find(MemoryKey key) const {
  if (slot_of(key) >= slots_.size() || slots_[slot_of(key)].kind == MrKind::none) return nullptr;
  return &slots_[slot_of(key)];
}

void MemoryKeyTable::lose(const HostRanges& ranges) {
  for (const Registration& slot : slots_) {
    if (slot.pages && slot.pages->touches(ranges)) slot.pages->revoke();
  }
  loads_.clear();
  std::erase_if(watched_, [&](const std::weak_ptr<const Region>& each) {
    const RegionPtr region = each.lock();
    if (region && region->touches(ranges)) region->revoke();
    return !region;
  });
}

Checked<> MemoryKeyTable::resolve(Buffer& buffer, PdHandle pd, MemoryKey key, std::uint64_t address,
                                  std::uint32_t length, AccessFlags access,
                                  QpNumber responder) const {
  if (slot_of(key) >= slots_.size()) return refused(Fault::unknown_key);
  const Registration& slot = slots_[slot_of(key)];
  if (slot.key != key || !slot.published || (!slot.pages && slot.kind != MrKind::dma)) {
    return refused(Fault::unknown_key);
  }
  if (slot.pd != pd) return refused(Fault::wrong_pd);
  if (!slot.access.has(access)) return refused(Fault::access_denied);
  if (slot.kind == MrKind::dma) {
    return resolve_dma(buffer, GuestAddress{address}, length, use_for(access));
  }

  const std::uint64_t offset = address - slot.start;
  if (address < slot.start || offset > slot.length || length > slot.length - offset) {
    return refused(Fault::out_of_bounds);
  }
  if (!slot.pages->valid()) return refused(Fault::memory_gone);
  if (slot.base != MemoryKey{}) [[unlikely]] {
    return resolve_window(buffer, slot, offset, length, use_for(access), responder);
  }
  buffer.append(slot.pages, slot.offset + offset, length, key);
  return {};
}

Checked<> MemoryKeyTable::resolve_window(Buffer& buffer, const Registration& window,
                                         std::uint64_t offset, std::uint32_t length, Use use,
                                         QpNumber responder) const {
  if (window.only_qp != QpNumber{} && window.only_qp != responder) {
    return refused(Fault::access_denied);
  }
  VERBENA_TRY(resolve_base(buffer, window.pd, {window.offset + offset, length, window.base}, use));
  buffer.append(window.pages, 0, 0, window.key);
  return {};
}

// A window cannot look into another indirect key, so keys nest one deep.
Checked<> MemoryKeyTable::resolve_base(Buffer& buffer, PdHandle pd, const Extent& extent,
                                       Use use) const {
  const Registration* base = find(extent.key);
  if (base == nullptr || base->kind == MrKind::indirect) return refused(Fault::unknown_key);
  return resolve(buffer, pd, extent.key, extent.address, static_cast<std::uint32_t>(extent.length),
                 use == Use::write ? Access::local_write : AccessFlags{});
}

Checked<> MemoryKeyTable::resolve_dma(Buffer& buffer, GuestAddress address, std::uint32_t length,
                                      Use use) const {
  while (length > 0) {
    const GuestMemory::Window* window = memory_.window_at(address, use);
    if (window == nullptr) return refused(Fault::out_of_bounds);
    const std::uint64_t offset = raw(address) - raw(window->address);
    const auto piece =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(length, window->host.size() - offset));
    buffer.append(window->region, offset, piece, Segment::any_dma_key);
    address = address + piece;
    length -= piece;
  }
  return {};
}

// ---- For the account of a failure ----

KeyRefusal MemoryKeyTable::explain(Fault check, const KeyUse& use) const {
  KeyRefusal refusal{check, use};
  if (slot_of(use.key) >= slots_.size()) return refusal;
  const Registration& slot = slots_[slot_of(use.key)];
  if (slot.key != use.key || slot.kind == MrKind::dma) return refusal;
  if (slot.pages) refusal.region = {slot.start, slot.length, slot.pd, slot.access};
  refusal.is_gone = !slot.pages && slot.length > 0;
  return refusal;
}

std::optional<KeyUse> MemoryKeyTable::locate(const Segment& segment) const {
  if (segment.key == Segment::any_dma_key || slot_of(segment.key) >= slots_.size()) return {};
  const Registration& slot = slots_[slot_of(segment.key)];
  if (slot.key != segment.key || (slot.pages && slot.pages != segment.region)) return {};
  return KeyUse{slot.start + segment.offset - slot.offset, segment.length, slot.key, slot.pd};
}

// ---- Changes by work requests ----

Registration* MemoryKeyTable::changeable(MemoryKey key) {
  const Registration* slot = find(key);
  return slot != nullptr && slot->kind >= MrKind::fast ? &slots_[slot_of(key)] : nullptr;
}

bool MemoryKeyTable::may_change(const Registration& slot, PdHandle pd, QpNumber qp,
                                const KeyChange& request) const {
  if (request.must_be_free == (slot.pages != nullptr)) return false;
  if (request.must_be_own && slot.only_qp != qp) return false;
  if (request.reach == KeyReach::all) {
    return !request.pd || (raw(*request.pd) < pds_.size() && pds_[raw(*request.pd)].open);
  }
  return slot.pd == pd && request.pd.value_or(pd) == pd &&
         (request.reach == KeyReach::pd || slot.kind == MrKind::indirect);
}

Checked<bool> MemoryKeyTable::change(PdHandle pd, QpNumber qp, const KeyChange& request) {
  const auto refusal = refused(request.reach == KeyReach::windows ? Fault::bad_window
                                                                  : Fault::bad_fast_registration);
  Registration* slot = changeable(request.key);
  if (slot == nullptr || !may_change(*slot, pd, qp, request)) return refusal;

  Registration next = with_fields(*slot, request);
  const bool ends_free = request.free.value_or(!slot->pages);
  auto earlier = loads_.extract(handle_of(request.key));
  Load load;
  if (request.extents) {
    if (earlier && request.extents->loaded_before() > 0) load = std::move(earlier.mapped());
    if (!read_list(next, *request.extents, load)) return refusal;
  }
  if (ends_free) {
    next.pages = nullptr;
    if (request.extents) loads_.emplace(handle_of(request.key), std::move(load));
  } else if (request.extents) {
    if (!finish_load(next, load)) return refusal;
  } else if (!next.pages || next.start != slot->start || next.length != slot->length) {
    return refusal;
  }
  if (next.pages && use_for(next.access) == Use::write && !next.writable) return refusal;

  ++entry_of(next.pd).keys;
  --entry_of(slot->pd).keys;
  const Registration before = std::exchange(*slot, std::move(next));
  if (before.pages == slot->pages) return false;
  note_end(before, request.reach == KeyReach::all ? KeyEnd::deregistered : KeyEnd::invalidated);
  return revoke(before.pages);
}

Checked<> MemoryKeyTable::read_list(const Registration& slot, const ExtentList& list,
                                    Load& load) const {
  if (list.loaded_before() != load.pages.size()) return refused(Fault::out_of_bounds);
  const std::size_t most_pieces = load.pages.piece_count() + max_pieces_in_change;
  VERBENA_TRY(list.read(slot.kind, memory_, [&](const Extent& extent) -> Checked<> {
    if (++load.extents > slot.capacity || load.pages.piece_count() > most_pieces) {
      return refused(Fault::out_of_bounds);
    }
    return take_extent(slot, extent, load);
  }));
  load.charge = nullptr;
  auto charge = budget_.charge(sizeof load + load.pages.footprint());
  if (!charge) return refused(Fault::internal);
  load.charge = std::move(*charge);
  return {};
}

// An indirect key is either a window, with one range of a region, or has ranges of DMA keys.
Checked<> MemoryKeyTable::take_extent(const Registration& slot, const Extent& extent,
                                      Load& load) const {
  if (slot.kind == MrKind::indirect) {
    Buffer checked;
    VERBENA_TRY(resolve_base(checked, slot.pd, extent, use_for(slot.access)));
    const bool is_window = find(extent.key)->kind != MrKind::dma;
    if (load.window || (is_window && load.extents > 1)) return refused(Fault::bad_window);
    if (is_window) {
      load.window = extent;
      return {};
    }
  }
  if (load.pages.add(memory_, GuestAddress{extent.address}, extent.length)) return {};
  return refused(Fault::out_of_bounds);
}

Checked<> MemoryKeyTable::finish_load(Registration& slot, Load& load) const {
  const std::uint64_t skipped = slot.kind == MrKind::fast ? slot.start % page_size : 0;
  const std::uint64_t size = load.window ? load.window->length : load.pages.size();
  if (size <= skipped || slot.length > size - skipped) return refused(Fault::out_of_bounds);
  slot.base = load.window ? load.window->key : MemoryKey{};
  slot.offset = load.window ? load.window->address : skipped;
  slot.writable = load.pages.writable();
  load.charge = nullptr;
  auto pages = budget_.charge(load.pages.finish());
  if (!pages) return refused(Fault::internal);
  slot.pages = std::move(*pages);
  return {};
}

Checked<bool> MemoryKeyTable::invalidate(PdHandle pd, QpNumber qp, MemoryKey key) {
  Registration* slot = changeable(key);
  if (slot == nullptr || slot->pd != pd || !slot->peer_may_invalidate ||
      (slot->pages && (slot->key != key || (slot->only_qp != QpNumber{} && slot->only_qp != qp)))) {
    return refused(Fault::bad_invalidate);
  }
  note_end(*slot, KeyEnd::invalidated);
  return revoke(std::exchange(slot->pages, nullptr));
}

}  // namespace verbena
