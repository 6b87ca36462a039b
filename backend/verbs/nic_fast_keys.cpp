#include "backend/verbs/nic_fast_keys.hpp"

namespace verbena {
namespace {

using NicWindow = std::shared_ptr<ibv_mw>;

Result<NicWindow> allocate_window(NicDevice& nic, const NicPd& pd) {
  ibv_mw* window = ibv_alloc_mw(pd.get(), IBV_MW_TYPE_2);
  if (window == nullptr) return system_failure("ibv_alloc_mw");
  return nic.own(window, ibv_dealloc_mw, pd);
}

/// Of the region under a window.
AccessFlags access_to_bind(AccessFlags asked) {
  const bool writes =
      asked.has_any({Access::local_write, Access::remote_write, Access::remote_atomic});
  return AccessFlags::from_bits(IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0));
}

}  // namespace

void NicFastKeys::add(ActorContext& device, MemoryKey key, const NicPd& pd,
                      const Callback<MemoryKey>& reply) {
  const auto keep = [this, key, reply](const Result<NicWindow>& window) {
    if (!window) return reply(tl::unexpected(window.error()));
    const MemoryKey remote_key{(*window)->rkey};
    // The guest could not tell the two apart.
    if (keys_.contains(stem_of(remote_key))) {
      return reply(failure("the NIC has given out the rkey of a fast region that still exists"));
    }
    keys_[stem_of(remote_key)] = {key, *window, raw(remote_key)};
    windows_[stem_of(key)] = stem_of(remote_key);
    reply(remote_key);
  };
  call_blocking(
      nic_.helper(), device, [&nic = nic_, pd] { return allocate_window(nic, pd); }, keep);
}

MemoryKey NicFastKeys::own_key(MemoryKey remote_key) const {
  const auto found = keys_.find(stem_of(remote_key));
  if (found == keys_.end()) return {};
  return MemoryKey{raw(stem_of(found->second.own)) << 8 | (raw(remote_key) & 0xff)};
}

void NicFastKeys::lose(const HostRanges& ranges) {
  for (auto& [stem, key] : keys_) {
    if (key.holder && key.pages->touches(ranges)) retire(stem, key);
  }
}

void NicFastKeys::remove(MemoryKey key) {
  const auto window = windows_.extract(stem_of(key));
  if (!window) return;
  retire(window.mapped(), keys_.at(window.mapped()));
  keys_.erase(window.mapped());
}

Readiness NicFastKeys::bind(const SgeMaker::Client& client, const QpSpec& qp,
                            const SendRequest& send, ibv_send_wr& request) {
  const MemoryKey remote_key = send.operation.remote_key;
  const auto found = keys_.find(stem_of(remote_key));
  if (found == keys_.end() || !found->second.window || found->second.holder) {
    return Readiness::failed;
  }
  auto& [stem, key] = *found;
  const UserRegion region = region_to_bind(send, qp.pd);
  if (key.pages != region.pages) {
    pin(client, stem, region);
    return Readiness::loading;
  }
  ibv_mr* pinned = memory_.find_pinned(region);
  if (pinned == nullptr) return Readiness::failed;

  // A provider reads the key that the NIC has now from the window, and leaves it to us to keep.
  key.window->rkey = std::exchange(key.bound_rkey, raw(remote_key));
  key.holder = qp.number;
  held_.emplace(qp.number, stem);
  request.bind_mw = {
      key.window.get(),
      raw(remote_key),
      {pinned, region.start, region.length, region.access.without(Access::local_write).bits()}};
  return Readiness::ready;
}

void NicFastKeys::pin(const SgeMaker::Client& client, Stem stem, UserRegion region) {
  region.access = access_to_bind(region.access);
  const auto keep = [this, stem, region, loaded = client.loaded](const Result<NicMr>& mr) {
    if (!mr) log_.warn("a fast registration failed: {}", mr.error().message);
    // The pages are revoked if their key has been invalidated or destroyed meanwhile.
    if (region.pages->valid() && !keys_.at(stem).holder) {
      FastKey& key = keys_.at(stem);
      unpin(stem, key);
      key.own = region.key;
      key.pages = region.pages;
      if (mr) memory_.keep_pinned(region, *mr);
    }
    loaded();
  };
  call_blocking(
      nic_.helper(), client.self,
      [&nic = nic_, pd = client.pd, region] { return pin_region(nic, pd, region); }, keep);
}

std::optional<QpNumber> NicFastKeys::holder_of(MemoryKey remote_key) const {
  const auto found = keys_.find(stem_of(remote_key));
  return found == keys_.end() ? std::nullopt : found->second.holder;
}

void NicFastKeys::unbound(MemoryKey remote_key, QpNumber qp) {
  const auto found = keys_.find(stem_of(remote_key));
  if (found != keys_.end() && found->second.holder == qp) unpin(found->first, found->second);
}

void NicFastKeys::release(QpNumber qp) {
  for (auto next = held_.lower_bound({qp, {}}); next != held_.end() && next->first == qp;) {
    const Stem stem = (next++)->second;
    retire(stem, keys_.at(stem));
  }
}

void NicFastKeys::unpin(Stem stem, FastKey& key) {
  if (key.holder) held_.erase({*key.holder, stem});
  key.holder.reset();
  key.pages = nullptr;
  memory_.remove(key.own);
}

void NicFastKeys::retire(Stem stem, FastKey& key) {
  key.window = nullptr;
  unpin(stem, key);
}

}  // namespace verbena
