#include "actors/device/memory_objects.hpp"

#include "device/create_checks.hpp"

namespace verbena {
namespace {

// An object's entries and its charge, as the heap holds them.
constexpr std::uint64_t pd_footprint = 256;
constexpr std::uint64_t mr_footprint = 640;

}  // namespace

// Region handle 0 is left out so that key 0 is never valid.
MemoryObjects::MemoryObjects(ActorContext& self, DeviceTables& tables, NicObjects* nic)
    : self_(self),
      tables_(tables),
      nic_(nic),
      pds_("PD", "dev-caps-max-pd", 0, tables.limits.max_pd),
      mrs_("region", "dev-caps-max-mr", 1, tables.limits.max_mr) {}

Result<MemoryObjects::Context*> MemoryObjects::find(ContextHandle handle) {
  const auto found = contexts_.find(handle);
  if (found == contexts_.end()) return failure("there is no context with handle {}", raw(handle));
  return &found->second;
}

Result<> MemoryObjects::create_context(ContextHandle handle) {
  if (!contexts_.try_emplace(handle).second) return failure("context {} is in use", raw(handle));
  return {};
}

Result<> MemoryObjects::create(const CreatePd& command, const Callback<PdHandle>& reply) {
  VERBENA_TRY(find(command.context));
  auto handle = pds_.next();
  VERBENA_TRY(handle);
  auto charge = tables_.budget.charge(pd_footprint);
  VERBENA_TRY(charge);
  const auto add = [this, handle = *handle, pd = Pd{command.context, *charge},
                    reply](const Result<>& on_nic) {
    if (!on_nic) return reply(tl::unexpected(on_nic.error()));
    this->add(handle, pd);
    reply(handle);
  };
  nic_ != nullptr ? nic_->create(*handle, add) : add({});
  return {};
}

void MemoryObjects::add(PdHandle handle, const Pd& pd) {
  tables_.keys.open(handle);
  pds_.add(handle, pd);
  ++contexts_[pd.context].users;
}

Result<> MemoryObjects::destroy(PdHandle handle, const Fence& fence) {
  auto found = pds_.find(handle);
  VERBENA_TRY(found);
  const Pd& pd = **found;
  const std::uint32_t mrs = tables_.keys.count_in(handle);
  if (mrs + pd.queues > 0) {
    return failure("PD {} still has {} regions and {} queues", raw(handle), mrs, pd.queues);
  }
  --contexts_[pd.context].users;
  pds_.remove(handle);
  tables_.keys.close(handle);
  if (nic_ != nullptr) nic_->destroy(handle, fence);
  return {};
}

Result<> MemoryObjects::create(const CreateMr& command, const Callback<MrKeys>& reply) {
  auto pd = pds_.find(command.pd);
  VERBENA_TRY(pd);
  VERBENA_TRY(mrs_.next());
  auto registration = check_mr(command, (*pd)->context, tables_.limits);
  VERBENA_TRY(registration);
  auto charge = tables_.budget.charge(mr_footprint);
  VERBENA_TRY(charge);
  NewMr mr{std::move(*registration), std::move(*charge), command.pages, reply, command.tag,
           command.first_change};
  if (command.kind == MrKind::user) {
    walking_ = std::move(mr);
    resume();
  } else {
    add(std::move(mr));
  }
  return {};
}

// Other guests' messages pass between the steps. This guest's commands and unmaps wait their turn.
void MemoryObjects::resume() {
  if (!walking_) return;
  NewMr mr = std::move(*walking_);
  walking_.reset();  // so that a crash drops its reply
  Result<RegionPtr> pages;
  do {
    pages = mr.walk->step(tables_.memory, use_for(mr.registration.access));
  } while (pages && !*pages && self_.turn_lasts());
  if (pages && !*pages) {
    walking_ = std::move(mr);
    return;
  }
  if (pages) pages = tables_.budget.charge(*pages);
  if (!pages) return mr.reply(tl::unexpected(pages.error()));
  mr.registration.pages = std::move(*pages);
  add(std::move(mr));
}

void MemoryObjects::add(NewMr mr) {
  const MrHandle handle = *mrs_.next();
  Registration& asked = mr.registration;
  asked.published = false;
  const MemoryKey key = tables_.keys.add(handle, asked, mr.tag);
  mrs_.add(handle, {std::move(mr.charge), key});

  const auto respond = [this, handle, key, reply = mr.reply](const Result<MemoryKey>& rkey) {
    if (rkey) {
      tables_.keys.publish(handle);
    } else {
      destroy(handle, {});
    }
    reply(rkey.map([&](MemoryKey remote) { return MrKeys{handle, key, remote}; }));
  };
  if (nic_ != nullptr && asked.kind == MrKind::user) {
    nic_->create({key, asked.pd, asked.access, asked.start, asked.length, asked.pages}, respond);
  } else if (nic_ != nullptr && asked.kind == MrKind::fast) {
    nic_->create_fast(key, asked.pd, respond);
  } else if (mr.first_change) {
    KeyChange change = *mr.first_change;
    change.key = key;
    const auto changed = tables_.keys.change(asked.pd, {}, change);
    respond(changed ? Result<MemoryKey>(key) : failure("{}", describe(changed.error())));
  } else {
    respond(key);
  }
}

Result<> MemoryObjects::destroy(MrHandle handle, const Fence& fence) {
  auto found = mrs_.find(handle);
  VERBENA_TRY(found);
  const Registration& mr = registration(**found);
  // DMA keys share their memory, so one cannot be revoked from a request that is under way. Linux
  // destroys one only with its PD.
  if (mr.kind == MrKind::dma && pds_[mr.pd].queues > 0) {
    return failure("a DMA region cannot go while its PD has queues");
  }
  remove(handle, fence);
  self_.fence_workers(fence);
  return {};
}

void MemoryObjects::remove(MrHandle handle, const Fence& fence) {
  const Mr& mr = mrs_[handle];
  if (nic_ != nullptr) nic_->destroy(mr.key, fence);
  mrs_.remove(handle);
  tables_.keys.remove(handle);
}

void MemoryObjects::destroy_owned(Owner owner, const Fence& fence) {
  mrs_.for_each([&](MrHandle handle, const Mr& mr) {
    if (owner.owns(pds_[registration(mr).pd].context)) remove(handle, fence);
  });
  self_.fence_workers(fence);
  pds_.for_each([&](PdHandle handle, const Pd& pd) {
    if (owner.owns(pd.context)) destroy(handle, fence);
  });
  std::erase_if(contexts_, [&](const auto& context) {
    return context.first != ContextHandle::kernel && owner.owns(context.first);
  });
}

void MemoryObjects::count(DeviceReport& report) const {
  report.contexts = contexts_.size() - 1;
  report.pds = pds_.size();
  report.mrs = mrs_.size();
}

void MemoryObjects::persist(Archive& archive) {
  const bool loads = archive.loading();
  if (loads) tables_.keys.clear();
  const std::uint32_t pages = tables_.limits.max_uar;
  archive.map(contexts_, pages, "dev-caps-max-uar",
              [&](ContextHandle handle, Context& /*counted below*/) {
                archive.require(raw(handle) < pages, "a context has no doorbell page");
              });
  archive.require(!contexts_.try_emplace(ContextHandle::kernel).second,
                  "the kernel has no context");

  for (const PdHandle handle : pds_.persist(archive)) {
    ContextHandle context = loads ? ContextHandle{} : pds_[handle].context;
    archive(context);
    if (!loads) continue;
    const Result<Charge> charge = tables_.budget.charge(pd_footprint);
    if (!archive.require(find(context)) || !archive.require(charge)) break;
    add(handle, {context, *charge});
  }

  const std::vector<MrHandle> regions = mrs_.persist(archive);
  tables_.keys.persist(archive, tables_.limits);
  archive.require(tables_.keys.count() == regions.size(), "a key has no region");
  if (!loads) return;
  for (const MrHandle handle : regions) {
    const Registration* key = tables_.keys.find(key_of(handle, 0));
    const Result<Charge> charge = tables_.budget.charge(mr_footprint);
    if (!archive.require(key != nullptr && handle != MrHandle{}, "a region has no key") ||
        !archive.require(charge))
      break;
    mrs_.add(handle, {*charge, key->key});
  }
}

}  // namespace verbena
