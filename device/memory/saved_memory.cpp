#include "device/memory/saved_memory.hpp"

#include <algorithm>
#include <bit>

namespace verbena {
namespace {

constexpr std::uint64_t largest_saved_region = std::uint64_t{1} << 48;

/// Most of these are whole pages, which take less room this way.
std::uint64_t persist_in_pages(Archive& archive, std::uint64_t value) {
  constexpr int page_bits = std::countr_zero(page_size);
  value = std::rotr(value, page_bits);
  archive(value);
  return std::rotl(value, page_bits);
}

/// Stands for one whose memory has gone. Nothing touches it, but a request still knows its size.
RegionPtr revoked_region(std::uint64_t size) {
  static std::byte nowhere;
  std::vector<Region::Run> runs;
  if (size > 0) runs.push_back({&nowhere, size});
  auto region = std::make_shared<const Region>(std::move(runs));
  region->revoke();
  return region;
}

const std::byte* host_end(const GuestMemory::Window* window) {
  return window->host.data() + window->host.size();
}

}  // namespace

SavedMemory::SavedMemory(const DeviceTables& tables) : tables_(tables) {
  Windows all;
  for (const auto& [address, window] : tables.memory.windows()) {
    all.push_back(&window);
    whole_windows_.insert(window.region.get());
  }
  std::ranges::sort(all, std::less{}, [](const auto* window) { return window->host.data(); });
  for (const GuestMemory::Window* window : all) {
    Windows& list = windows_[window->writable ? 0 : 1];
    if (list.empty() || std::less{}(host_end(list.back()), host_end(window)))
      list.push_back(window);
  }
}

// The VMM may have lent the same bytes at two addresses. A writable one will do for any use.
std::pair<GuestAddress, std::uint64_t> SavedMemory::locate(Archive& archive,
                                                           std::span<const std::byte> host) {
  for (const Windows& list : windows_) {
    const auto after = std::ranges::partition_point(
        list, [&](const auto* window) { return !std::less{}(host.data(), window->host.data()); });
    if (after == list.begin()) continue;
    const GuestMemory::Window* window = *std::prev(after);
    if (!std::less{}(host.data(), host_end(window))) continue;
    return {window->address + (host.data() - window->host.data()),
            std::min<std::uint64_t>(host.size(), host_end(window) - host.data())};
  }
  archive.require(false, "the device holds memory that is no longer the guest's");
  return {{}, host.size()};
}

// ---- What the actors hold ----

SavedMemory::Entry* SavedMemory::persist_number(Archive& archive, const RegionPtr& region) {
  std::uint32_t number = 0;
  if (region && !archive.loading()) {
    const auto [place, is_new] = numbers_.try_emplace(region.get(), entries_.size() + 1);
    if (is_new) entries_.push_back({region});
    number = place->second;
  }
  archive.at_most(number, entries_.size(), "a region's number");
  return number == 0 ? nullptr : &entries_[number - 1];
}

void SavedMemory::persist(Archive& archive, RegionPtr& region, RegionNeeds needs) {
  Entry* entry = persist_number(archive, region);
  if (!archive.loading()) return;
  region = nullptr;
  if (needs.whole_pieces != 0) {
    archive.require(entry != nullptr && entry->region->valid() && entry->region->size() > 0 &&
                        entry->edges % needs.whole_pieces == 0,
                    "a ring does not lie in whole pieces of guest memory");
  }
  if (entry == nullptr) return;
  // The two rings of a QP share one. With more, a short file could make each unmap take long.
  const bool is_ring = needs.whole_pieces != 0;
  archive.require(++entry->owners == 1 || (entry->owners == 2 && is_ring && entry->is_ring),
                  "a region has too many owners");
  entry->is_ring = is_ring;
  if (!archive.require(entry->writable || needs.use == Use::read,
                       "memory that the device writes is now read-only")) {
    return;
  }
  if (needs.is_charged && !entry->charged) {
    const Result<RegionPtr> charged = tables_.budget.charge(entry->region);
    if (!archive.require(charged)) return;
    entry->charged = *charged;
  }
  region = needs.is_charged ? entry->charged : entry->region;
}

void SavedMemory::persist(Archive& archive, Buffer& buffer, Use use) {
  const std::size_t count =
      archive.count(buffer.segment_count(), UINT32_MAX, "a count of segments");
  for (std::size_t index = 0; index < count && archive.ok(); ++index) {
    archive.loading() ? load_segment(archive, buffer, use)
                      : save_segment(archive, buffer.segment(index));
  }
}

// What a DMA key has named has no region of its own, and so its offset is a guest address.
void SavedMemory::save_segment(Archive& archive, Segment segment) {
  if (whole_windows_.contains(segment.region.get())) {
    segment.offset = raw(locate(archive, segment.region->rest_of_run(0, segment.offset)).first);
    segment.region = nullptr;
  }
  persist_number(archive, segment.region);
  archive(segment.offset, segment.length, segment.key);
}

void SavedMemory::load_segment(Archive& archive, Buffer& buffer, Use use) {
  Entry* entry = persist_number(archive, nullptr);
  Segment segment;
  archive(segment.offset, segment.length, segment.key);
  if (entry == nullptr) {
    archive.require(
        tables_.keys.resolve_dma(buffer, GuestAddress{segment.offset}, segment.length, use)
            .has_value(),
        "a request's buffer is not in guest memory");
    return;
  }
  const std::uint64_t size = entry->region->size();
  if (archive.require(segment.offset <= size && segment.length <= size - segment.offset &&
                          (entry->writable || use == Use::read),
                      "a request's buffer does not fit its region")) {
    entry->is_lent = true;
    buffer.append(entry->charged ? entry->charged : entry->region, segment.offset, segment.length,
                  segment.key);
  }
}

void SavedMemory::persist(Archive& archive, std::span<std::byte>& bytes, std::size_t size) {
  GuestAddress address = archive.loading() ? GuestAddress{} : locate(archive, bytes).first;
  archive(address);
  if (!archive.loading() || !archive.ok()) return;
  if (std::byte* host = tables_.memory.host_address(address, size, Use::write)) {
    bytes = {host, size};
  } else {
    archive.require(false, fmt::format("{:#x} is not in writable guest memory", raw(address)));
  }
}

std::vector<std::weak_ptr<const Region>> SavedMemory::lent() const {
  std::vector<std::weak_ptr<const Region>> regions;
  for (const Entry& entry : entries_) {
    if (entry.is_lent) regions.emplace_back(entry.region);
  }
  return regions;
}

// ---- The table ----

bool SavedMemory::persist_table(Archive& archive) {
  constexpr std::size_t slice = 4096;
  if (!regions_left_)
    regions_left_ = archive.count(entries_.size(), UINT32_MAX, "a count of regions");
  for (std::size_t work = 0; *regions_left_ > 0 && archive.ok();) {
    if (work >= slice) return false;
    work += archive.loading() ? load_step(archive) : save_step(archive);
  }
  return true;
}

std::size_t SavedMemory::save_step(Archive& archive) {
  const Region& region = *entries_[entries_.size() - *regions_left_].region;
  if (!next_run_) {
    if (archive.flag(region.valid())) {
      next_run_ = 0;
    } else {
      persist_in_pages(archive, region.size());
      --*regions_left_;
    }
    return 1;
  }
  const std::size_t run = (*next_run_)++;
  if (run == region.runs().size()) {
    persist_in_pages(archive, 0);
    next_run_.reset();
    --*regions_left_;
    return 1;
  }
  std::size_t pieces = 0;
  for (auto rest = region.rest_of_run(run, run == 0 ? 0 : region.runs()[run - 1].end);
       !rest.empty(); ++pieces) {
    const auto [address, length] = locate(archive, rest);
    persist_in_pages(archive, length);
    persist_in_pages(archive, raw(address));
    rest = rest.subspan(length);
  }
  return pieces;
}

std::size_t SavedMemory::load_step(Archive& archive) {
  const bool is_valid = building_ || archive.flag(false);
  const std::uint64_t length = persist_in_pages(archive, 0);
  if (!archive.require(length <= largest_saved_region, "a region is too large")) return 1;
  if (!is_valid) {
    add_loaded(archive, revoked_region(length), true);
    return 1;
  }
  RegionBuilder& pages = building_ ? *building_ : building_.emplace();
  if (length == 0) {
    add_loaded(archive, pages.finish(), pages.writable());
    building_.reset();
    return 1;
  }
  const std::size_t before = pages.piece_count();
  const GuestAddress address{persist_in_pages(archive, 0)};
  if (!pages.add(tables_.memory, address, length)) {
    archive.require(
        false, fmt::format("it uses {} bytes at {:#x}, which are not all in guest memory", length,
                           raw(address)));
  }
  archive.require(pages.size() <= largest_saved_region &&
                      pages.footprint() / 2 <= tables_.limits.max_host_memory,
                  "a region would pass max-host-memory");
  return pages.piece_count() - before;
}

void SavedMemory::add_loaded(Archive& archive, RegionPtr region, bool writable) {
  // The owners pay exactly. This only bounds what the table holds until they have.
  footprint_ += sizeof(Region) + region->runs().size_bytes();
  archive.require(footprint_ / 2 <= tables_.limits.max_host_memory,
                  "its regions would pass max-host-memory");
  Entry& entry = entries_.emplace_back(Entry{.region = std::move(region), .writable = writable});
  std::uint64_t begin = 0;
  for (const Region::Run& run : entry.region->runs()) {
    entry.edges |= reinterpret_cast<std::uintptr_t>(run.start) | std::exchange(begin, run.end);
  }
  --*regions_left_;
}

}  // namespace verbena
