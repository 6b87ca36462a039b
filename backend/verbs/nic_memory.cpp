#include "backend/verbs/nic_memory.hpp"

#include "backend/verbs/alias.hpp"

namespace verbena {
namespace {

std::uint64_t as_number(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

// Verbena's access bits are those of libibverbs.
Result<NicMr> pin(NicDevice& nic, const NicPd& pd, std::span<std::byte> bytes,
                  std::uint64_t address, AccessFlags access) {
  ibv_mr* mr = ibv_reg_mr_iova2(pd.get(), bytes.data(), bytes.size(), address, access.bits());
  if (mr == nullptr) return NicDevice::refusal("ibv_reg_mr");
  return nic.own(mr, ibv_dereg_mr, pd);
}

}  // namespace

Result<NicMr> pin_region(NicDevice& nic, const NicPd& pd, const UserRegion& region) {
  const auto pin_from = [&](std::byte* first_page) {
    return pin(nic, pd, {first_page + region.start % page_size, region.length}, region.start,
               region.access);
  };
  const std::span<const Region::Run> runs = region.pages->runs();
  if (runs.size() == 1) return pin_from(runs.front().start);

  // The devices of a process share its count of mappings. Only their helpers come here.
  static std::mutex one_alias_at_a_time;
  const std::scoped_lock lock(one_alias_at_a_time);
  const Result<Alias> alias = make_alias(*region.pages);
  if (!alias) return tl::unexpected(alias.error());
  return pin_from(alias->first_page);  // the pages stay pinned without it
}

Result<NicPd> allocate_pd(NicDevice& nic) {
  ibv_pd* pd = ibv_alloc_pd(nic.context());
  if (pd == nullptr) return system_failure("ibv_alloc_pd");
  return nic.own(pd, ibv_dealloc_pd);
}

Result<std::unique_ptr<NicMemory>> NicMemory::create(NicDevice& nic, const Log& log) {
  static std::byte unused{};
  auto forbidden = allocate_pd(nic).and_then([&](const NicPd& pd) {
    return pin(nic, pd, {&unused, 1}, as_number(&unused), {});
  });
  VERBENA_TRY(forbidden);
  std::unique_ptr<NicMemory> memory(new NicMemory(nic, log));
  memory->forbidden_ = *forbidden;
  return memory;
}

void NicMemory::add(ActorContext& device, const NicPd& pd, const UserRegion& region,
                    const Callback<MemoryKey>& reply) {
  const auto keep = [this, region, reply](const Result<NicMr>& mr) {
    if (!mr) return reply(tl::unexpected(mr.error()));
    if (!region.pages->valid()) return reply(failure("the region's memory was unmapped"));
    keep_pinned(region, *mr);
    reply(MemoryKey{(*mr)->rkey});
  };
  call_blocking(
      nic_.helper(), device, [&nic = nic_, pd, region] { return pin_region(nic, pd, region); },
      keep);
}

void NicMemory::keep_pinned(const UserRegion& region, NicMr mr) {
  regions_[region.key] = {std::move(mr), region.pages, region.start - region.start % page_size};
}

ibv_mr* NicMemory::find_pinned(const UserRegion& region) const {
  const auto found = regions_.find(region.key);
  if (found == regions_.end() || found->second.pages != region.pages) return nullptr;
  return found->second.mr.get();
}

void NicMemory::forget(const NicPd& pd) {
  windows_.erase_if(
      [&](const WindowKey& key, const auto& /*window*/) { return key.pd == pd.get(); });
}

void NicMemory::lose(const HostRanges& ranges) {
  std::erase_if(regions_, [&](const auto& each) { return each.second.pages->touches(ranges); });
  windows_.erase_if([&](const WindowKey& key, const std::shared_ptr<Window>& window) {
    const bool is_lost = ranges.overlap({key.start, key.size});
    if (is_lost && window) window->mr.reset();
    return is_lost;
  });
}

Readiness NicMemory::describe(const Client& client, const Buffer& buffer, bool writable, Sges& sges,
                              Holds& holds) {
  for (std::size_t i = 0; i < buffer.segment_count(); ++i) {
    const Segment& segment = buffer.segment(i);
    const Readiness state = segment.key == Segment::any_dma_key
                                ? describe_dma(client, segment, writable, sges, holds)
                                : describe_registered(segment, sges);
    if (state != Readiness::ready) return state;
  }
  return Readiness::ready;
}

Readiness NicMemory::describe_registered(const Segment& segment, Sges& sges) const {
  const auto found = regions_.find(segment.key);
  if (found == regions_.end() || found->second.pages != segment.region) return Readiness::failed;
  const Registered& region = found->second;
  sges.push_back({region.first_page_address + segment.offset, segment.length, region.mr->lkey});
  return Readiness::ready;
}

Readiness NicMemory::describe_dma(const Client& client, const Segment& segment, bool writable,
                                  Sges& sges, Holds& holds) {
  // Its region is one whole range of the VMM's.
  const std::span<std::byte> range = segment.region->rest_of_run(0, 0);
  const std::uint64_t first = segment.offset / window_step * window_step;
  const std::uint64_t steps = (segment.offset + segment.length - 1) / window_step + 1;
  const WindowKey key{client.pd.get(), &range[first],
                      std::min<std::uint64_t>(steps * window_step, range.size()) - first, writable};

  const auto window = windows_.find(key, client.self.now());
  if (!window) {
    const auto make = [&nic = nic_, pd = client.pd, key] {
      const AccessFlags access = key.writable ? Access::local_write : AccessFlags{};
      return pin(nic, pd, {key.start, key.size}, as_number(key.start), access)
          .map([](const NicMr& mr) { return std::make_shared<Window>(Window{mr}); });
    };
    windows_.load(client.self, key, make,
                  [this, range, region = segment.region, loaded = client.loaded] {
                    if (!region->valid()) lose(HostRanges({range}));
                    loaded();
                  });
    return Readiness::loading;
  }
  if (!*window) return Readiness::failed;
  sges.push_back({as_number(&range[segment.offset]), segment.length, (*window)->mr->lkey});
  holds.push_back(*window);
  return Readiness::ready;
}

ibv_sge NicMemory::forbidden_sge() const {
  return {as_number(forbidden_->addr), max_message_size / 2, forbidden_->lkey};
}

}  // namespace verbena
