#pragma once

#include <map>
#include <set>

#include "backend/verbs/nic_memory.hpp"

namespace verbena {

/// All that a QP may do with its device's `NicFastKeys`.
class KeyBinder {
 public:
  /// Fills in the NIC's request for a fast registration, which must then be posted.
  virtual Readiness bind(const SgeMaker::Client& client, const QpSpec& qp, const SendRequest& send,
                         ibv_send_wr& request) = 0;
  /// The QP on which the NIC may have this key bound.
  virtual std::optional<QpNumber> holder_of(MemoryKey remote_key) const = 0;
  /// The key has been invalidated through this QP.
  virtual void unbound(MemoryKey remote_key, QpNumber qp) = 0;
  /// The QP has stopped. Nothing could unbind its keys now, so they leave the NIC for good.
  virtual void release(QpNumber qp) = 0;

 protected:
  ~KeyBinder() = default;
};

/// Fast registration, which libibverbs lacks. Each fast key is a memory window of type 2, whose
/// rkey peers see. A registration pins the pages as an ordinary region with no remote access, and
/// binds the window to that.
class NicFastKeys final : public KeyBinder {
 public:
  NicFastKeys(NicDevice& nic, NicMemory& memory, Log log)
      : nic_(nic), memory_(memory), log_(std::move(log)) {}

  /// The reply, in a handler of `device`, is the window's rkey.
  void add(ActorContext& device, MemoryKey key, const NicPd& pd, const Callback<MemoryKey>& reply);
  MemoryKey own_key(MemoryKey remote_key) const;
  /// Call it before the memory's own `lose`: a region cannot go before its window.
  void lose(const HostRanges& ranges);
  /// Any key of that handle. Does nothing unless it is a fast one.
  void remove(MemoryKey key);

  Readiness bind(const SgeMaker::Client& client, const QpSpec& qp, const SendRequest& send,
                 ibv_send_wr& request) override;
  std::optional<QpNumber> holder_of(MemoryKey remote_key) const override;
  void unbound(MemoryKey remote_key, QpNumber qp) override;
  void release(QpNumber qp) override;

 private:
  /// A key without the low byte, which the guest chooses.
  enum class Stem : std::uint32_t {};
  static Stem stem_of(MemoryKey key) { return Stem{raw(key) >> 8}; }

  struct FastKey {
    MemoryKey own{};                 // with the low byte under which it was last pinned
    std::shared_ptr<ibv_mw> window;  // null once it has left the NIC
    std::uint32_t bound_rkey = 0;
    std::optional<QpNumber> holder;
    RegionPtr pages;  // that were last pinned, or could not be
  };

  void pin(const SgeMaker::Client& client, Stem stem, UserRegion region);
  void unpin(Stem stem, FastKey& key);
  void retire(Stem stem, FastKey& key);

  NicDevice& nic_;
  NicMemory& memory_;
  Log log_;
  std::unordered_map<Stem, FastKey> keys_;  // by the window's
  std::unordered_map<Stem, Stem> windows_;  // by the device's own
  std::set<std::pair<QpNumber, Stem>> held_;
};

}  // namespace verbena
