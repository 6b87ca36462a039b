#pragma once

// For a backend on which each of the guest's objects is made on a host NIC too.

#include <memory>
#include <optional>

#include "messages/qp.hpp"

namespace verbena {

/// The most sends that a QP shows its transport at once.
inline constexpr std::uint32_t max_started_sends = 64;

/// A region that a user's process registered, or that a fast key covers now.
struct UserRegion {
  MemoryKey key{};
  PdHandle pd{};
  AccessFlags access;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  RegionPtr pages;
};

/// Makes `send` the request that has the NIC lend `region` to the QP's peer under `remote_key`.
inline void ask_to_bind(SendRequest& send, MemoryKey remote_key, const UserRegion& region) {
  send.operation.remote_key = remote_key;
  send.operation.remote_address = region.start;
  send.operation.compare_or_add = region.access.bits();
  send.buffer.append(region.pages, region.start % page_size,
                     static_cast<std::uint32_t>(region.length), region.key);
}

/// The region of such a request.
inline UserRegion region_to_bind(const SendRequest& send, PdHandle pd) {
  const Segment& all = send.buffer.segment(0);
  const AccessFlags access =
      known_access(static_cast<std::uint32_t>(send.operation.compare_or_add));
  return {all.key, pd, access, send.operation.remote_address, all.length, all.region};
}

/// All that a QP may do with its device's `NicObjects`.
class NicKeys {
 public:
  /// The guest's requests name a fast key as its peers do. This is the device's own name for it, or
  /// 0 if it is no such key.
  virtual MemoryKey own_key(MemoryKey remote_key) const = 0;

 protected:
  ~NicKeys() = default;
};

/// An SRQ as its feed sees it.
class SrqPort {
 public:
  virtual ActorContext& self() = 0;
  /// The next receive. It keeps its place in the guest's ring until it is used.
  virtual std::optional<ReceiveRequest> fetch_receive() = 0;
  virtual void receive_used() = 0;
  virtual void fail(std::string_view cause) = 0;

 protected:
  ~SrqPort() = default;
};

/// Takes an SRQ's receives to the NIC. It is part of the SRQ actor's state.
class SrqFeed {
 public:
  virtual ~SrqFeed() = default;
  virtual void receives_posted() = 0;
  /// Holds `fence` until the NIC has each receive that was rung for.
  virtual void await_receives(const Fence& fence) = 0;
  /// Passes the report on to its QP, with the receives that it names.
  virtual void on(NicCompletions&& report) = 0;
};

/// Makes and ends the NIC's objects. Calls and replies run in the device actor's handlers.
class NicObjects : public NicKeys {
 public:
  /// `changed` hears of each change of the host's port, which is up at first.
  virtual void watch_link(std::function<void(bool is_up)> changed) = 0;

  virtual void create(PdHandle pd, const Callback<>& reply) = 0;
  /// The reply is the key by which peers name the region.
  virtual void create(const UserRegion& region, const Callback<MemoryKey>& reply) = 0;
  /// The same for a key that work requests will give its pages.
  virtual void create_fast(MemoryKey key, PdHandle pd, const Callback<MemoryKey>& reply) = 0;
  virtual void create(const SrqSpec& srq, const Callback<>& reply) = 0;
  /// The reply is the number by which peers name the QP. QP1 is not made there.
  virtual void create(const QpSpec& qp, const Callback<QpNumber>& reply) = 0;
  virtual std::unique_ptr<SrqFeed> make_feed(SrqHandle handle, SrqPort& srq) = 0;

  // Each holds `fence` until the NIC's object, if any, is gone. A queue's actor has ended before.
  virtual void destroy(PdHandle pd, const Fence& fence) = 0;
  virtual void destroy(MemoryKey region, const Fence& fence) = 0;
  virtual void destroy(SrqHandle srq, const Fence& fence) = 0;
  virtual void destroy(QpNumber qp, const Fence& fence) = 0;

  /// Holds the fence until the NIC has let go of the ranges.
  virtual void lose(const HostRanges& ranges, const Fence& fence) = 0;
  /// The guest found this CQ empty.
  virtual void poll(CqHandle cq) = 0;
  /// The last call. Holds `fence` until the backend can be destroyed without a wait.
  virtual void close(const Fence& fence) = 0;

 protected:
  ~NicObjects() = default;
};

}  // namespace verbena
