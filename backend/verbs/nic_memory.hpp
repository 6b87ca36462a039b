#pragma once

#include <unordered_map>

#include "backend/nic_objects.hpp"
#include "backend/verbs/nic_cache.hpp"
#include "backend/verbs/nic_device.hpp"

namespace verbena {

using NicPd = std::shared_ptr<ibv_pd>;
using NicMr = std::shared_ptr<ibv_mr>;

/// What must stay on the host until a work request has completed.
using Holds = Batch<std::shared_ptr<const void>>;

using Sges = Batch<ibv_sge>;

enum class Readiness : std::uint8_t { ready, loading, failed };

/// All that a QP or an SRQ may do with its device's `NicMemory`.
class SgeMaker {
 public:
  /// For whom `describe` works, and what it calls once a window has been loaded.
  struct Client {
    ActorContext& self;
    NicPd pd;
    std::function<void()> loaded;
  };

  /// Appends the SGEs of a valid buffer. Unless the answer is `ready` some may be missing.
  virtual Readiness describe(const Client& client, const Buffer& buffer, bool writable, Sges& sges,
                             Holds& holds) = 0;
  /// An SGE that no QP may use: a message that reaches it fails as the guest's bad SGE would.
  virtual ibv_sge forbidden_sge() const = 0;

 protected:
  ~SgeMaker() = default;
};

/// The NIC's regions for one guest's memory. A user's region is registered by its command. A DMA
/// key covers all of the guest's RAM, so only windows of that are registered, as they are used.
class NicMemory final : public SgeMaker {
 public:
  static constexpr std::uint64_t window_step = std::uint64_t{256} << 10;
  static constexpr std::size_t max_idle_windows = 1024;

  /// Blocks.
  static Result<std::unique_ptr<NicMemory>> create(NicDevice& nic, const Log& log);

  /// The reply, in a handler of `device`, is the host's rkey.
  void add(ActorContext& device, const NicPd& pd, const UserRegion& region,
           const Callback<MemoryKey>& reply);
  /// SGEs under the region's key are served from `mr` from now on.
  void keep_pinned(const UserRegion& region, NicMr mr);
  /// Null unless its key has these very pages on the NIC.
  ibv_mr* find_pinned(const UserRegion& region) const;
  // What these drop is gone from the host after `NicDevice::after_drops`.
  void remove(MemoryKey key) { regions_.erase(key); }
  void forget(const NicPd& pd);
  void lose(const HostRanges& ranges);

  Readiness describe(const Client& client, const Buffer& buffer, bool writable, Sges& sges,
                     Holds& holds) override;
  ibv_sge forbidden_sge() const override;

 private:
  struct Registered {
    std::shared_ptr<ibv_mr> mr;
    RegionPtr pages;
    std::uint64_t first_page_address = 0;  // as the guest names it
  };
  /// Requests hold the window, not its region, so that an unmap need not wait for them.
  struct Window {
    std::shared_ptr<ibv_mr> mr;
  };
  struct WindowKey {
    ibv_pd* pd;
    std::byte* start;
    std::uint64_t size;
    bool writable;
    auto operator<=>(const WindowKey&) const = default;
  };

  NicMemory(NicDevice& nic, const Log& log)
      : nic_(nic), windows_(max_idle_windows, nic.helper(), log) {}
  Readiness describe_registered(const Segment& segment, Sges& sges) const;
  Readiness describe_dma(const Client& client, const Segment& segment, bool writable, Sges& sges,
                         Holds& holds);

  NicDevice& nic_;
  std::unordered_map<MemoryKey, Registered> regions_;
  NicCache<WindowKey, Window> windows_;
  std::shared_ptr<ibv_mr> forbidden_;  // in a PD of its own
};

// Both block.
Result<NicPd> allocate_pd(NicDevice& nic);
Result<NicMr> pin_region(NicDevice& nic, const NicPd& pd, const UserRegion& region);

}  // namespace verbena
