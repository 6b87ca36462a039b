#pragma once

#include <unordered_map>
#include <vector>

#include "device/memory/key_change.hpp"
#include "device/memory/memory_budget.hpp"
#include "device/memory/region_builder.hpp"
#include "device/model/page_walk.hpp"
#include "messages/types/buffer.hpp"
#include "messages/types/failure.hpp"
#include "messages/types/limits.hpp"
#include "messages/types/verbs.hpp"

namespace verbena {

class Archive;

/// What a key grants.
struct Registration {
  MrKind kind = MrKind::none;
  bool published = true;  // a guest can guess a key, so it must not work before the backend has it
  bool peer_may_invalidate = false;
  bool writable = false;  // the memory behind a key that work requests have loaded
  PdHandle pd{};
  AccessFlags access;
  MemoryKey key{};
  std::uint64_t start = 0;  // the address that names its first byte
  std::uint64_t length = 0;
  std::uint64_t offset = 0;    // of that byte in `pages`, or its address in `base`
  RegionPtr pages;             // none for a DMA key or a free one; for a window, only a lease
  MemoryKey base{};            // of a window: the key that it looks into
  QpNumber only_qp{};          // of a window that is bound to one QP
  std::uint32_t capacity = 0;  // in extents, of a key that work requests load
};

enum class KeyEnd : std::uint8_t { deregistered, invalidated };

/// Turns keys and addresses into checked memory. A key is a region's handle and a low byte, its
/// tag. That changes with each use of the handle, unless the guest chooses it.
class MemoryKeyTable {
 public:
  /// The most pieces of host memory that one request may add to a key.
  static constexpr std::size_t max_pieces_in_change = 262'144;

  MemoryKeyTable(const GuestMemory& memory, const MemoryBudget& budget)
      : memory_(memory), budget_(budget) {}

  MemoryKey add(MrHandle handle, Registration registration, std::optional<std::uint8_t> tag = {});
  void publish(MrHandle handle) { slots_[raw(handle)].published = true; }
  /// Also revokes the region.
  void remove(MrHandle handle);
  /// Revokes each region in the ranges. Their keys fail from then on.
  void lose(const HostRanges& ranges);

  /// A key can be moved only to a PD that is open.
  void open(PdHandle pd) { entry_of(pd).open = true; }
  void close(PdHandle pd) { entry_of(pd).open = false; }
  std::uint32_t count_in(PdHandle pd) const { return pds_.at(raw(pd)).keys; }
  /// Null unless the key's handle is in use.
  const Registration* find(MemoryKey key) const;

  /// Appends a non-empty range to `buffer`. `access` is empty for a local read, and `responder` is
  /// the QP through which a peer asks.
  Checked<> resolve(Buffer& buffer, PdHandle pd, MemoryKey key, std::uint64_t address,
                    std::uint32_t length, AccessFlags access, QpNumber responder = {}) const;

  /// The same for a guest address, as a DMA key gives it.
  [[gnu::noinline]] Checked<> resolve_dma(Buffer& buffer, GuestAddress address,
                                          std::uint32_t length, Use use) const;

  /// What there is to say of a use that failed this check.
  KeyRefusal explain(Fault check, const KeyUse& use) const;
  /// The SGE that became this segment, while its key still tells.
  std::optional<KeyUse> locate(const Segment& segment) const;
  /// `listener` is called as each key loses its region.
  void tell_of_ends(std::function<void(const Registration&, KeyEnd)> listener) {
    end_listener_ = std::move(listener);
  }

  // For a QP of this PD and number. Each says whether another worker may still be copying what the
  // key covered before.
  Checked<bool> change(PdHandle pd, QpNumber qp, const KeyChange& request);
  Checked<bool> invalidate(PdHandle pd, QpNumber qp, MemoryKey key);

  /// Before a load, which needs the PDs open: forgets all keys and PDs.
  void clear();
  void persist(Archive& archive, const Limits& limits);
  std::size_t count() const;
  /// `lose` is to revoke these too. Saved state may give a request a region that no key has.
  void watch(std::vector<std::weak_ptr<const Region>> regions) { watched_ = std::move(regions); }

 private:
  struct Pd {
    bool open = false;
    std::uint32_t keys = 0;
  };

  /// The part of a key's list that has come so far.
  struct Load {
    RegionBuilder pages;
    Charge charge;
    std::uint64_t extents = 0;
    std::optional<Extent> window;
  };

  [[gnu::noinline]] Checked<> resolve_window(Buffer& buffer, const Registration& window,
                                             std::uint64_t offset, std::uint32_t length, Use use,
                                             QpNumber responder) const;
  Checked<> resolve_base(Buffer& buffer, PdHandle pd, const Extent& extent, Use use) const;

  void persist_slot(Archive& archive, MrHandle handle, const Limits& limits);
  void persist_load(Archive& archive, MrHandle handle, Load& load);

  Pd& entry_of(PdHandle pd);
  void note_end(const Registration& slot, KeyEnd how) const;
  Registration* changeable(MemoryKey key);
  bool may_change(const Registration& slot, PdHandle pd, QpNumber qp,
                  const KeyChange& request) const;
  Checked<> read_list(const Registration& slot, const ExtentList& list, Load& load) const;
  Checked<> take_extent(const Registration& slot, const Extent& extent, Load& load) const;
  Checked<> finish_load(Registration& slot, Load& load) const;

  const GuestMemory& memory_;
  const MemoryBudget& budget_;
  std::vector<Registration> slots_;
  std::vector<Pd> pds_;
  std::unordered_map<MrHandle, Load> loads_;
  std::vector<std::weak_ptr<const Region>> watched_;
  std::function<void(const Registration&, KeyEnd)> end_listener_;
};

constexpr MrHandle handle_of(MemoryKey key) { return MrHandle{raw(key) >> 8}; }
constexpr MemoryKey key_of(MrHandle handle, std::uint8_t tag) {
  return MemoryKey{raw(handle) << 8 | tag};
}

/// All that a QP may change in its device's key table: fast and indirect keys. The next request
/// needs the change at once, so this is no message; both run on one worker.
class FastRegions {
 public:
  explicit FastRegions(std::shared_ptr<MemoryKeyTable> keys) : keys_(std::move(keys)) {}

  Checked<bool> change(PdHandle pd, QpNumber qp, const KeyChange& request) const {
    return keys_->change(pd, qp, request);
  }
  Checked<bool> invalidate(PdHandle pd, QpNumber qp, MemoryKey key) const {
    return keys_->invalidate(pd, qp, key);
  }

 private:
  std::shared_ptr<MemoryKeyTable> keys_;
};

constexpr Use use_for(AccessFlags access) {
  return access.has_any({Access::local_write, Access::remote_write, Access::remote_atomic})
             ? Use::write
             : Use::read;
}

}  // namespace verbena
