#pragma once

#include <unordered_map>

#include "actors/device_shared.hpp"
#include "actors/runtime/promise.hpp"
#include "backend/nic_objects.hpp"
#include "base/fifo.hpp"
#include "device/model/queues.hpp"
#include "messages/saved_state.hpp"
#include "messages/srq.hpp"

namespace verbena {

/// A shared receive queue. It lends each QP one receive at a time and keeps it until the QP has
/// used it, so none is lost when a QP ends. If a NIC has the SRQ, a feed takes the receives there.
class Srq final : public SrqShortcut::Handlers, private SrqPort {
 public:
  using Interface = SrqActor;

  Srq(ActorContext& self, DeviceSharedPtr shared, const SrqSpec& spec,
      std::unique_ptr<ReceiveSource> ring, NicObjects* nic)
      : self_(self),
        shared_(std::move(shared)),
        spec_(spec),
        ring_(std::move(ring)),
        feed_(nic != nullptr ? nic->make_feed(spec.handle, *this) : nullptr) {}

  void on(WantReceive&& want) override;
  void on(Doorbell&& doorbell) override;
  void on(AwaitDoorbell&& awaited);
  void on(NicCompletions&& report) override { feed_->on(std::move(report)); }
  void on(WithdrawFromSrq&& withdraw);
  void on(ArmSrq&& arm, const Promise<>& promise);
  void on(MemoryLost&& lost);
  void on(Suspend&& suspend);
  void on(SaveQueue&& save);
  void on(InspectQueue&& inspect, const Promise<SrqReport>& promise);
  void on(Destroy&& destroy);
  using Handles::on;

  void after_message() override;
  void crashed(std::string_view cause) override { fail(cause); }

  /// All but what it is made from. A load comes before its first message.
  void persist(Archive& archive);

 private:
  ActorContext& self() override { return self_; }
  std::optional<ReceiveRequest> fetch_receive() override;
  void receive_used() override;
  void fail(std::string_view cause) override;

  std::optional<ReceiveRequest> take();
  std::uint32_t posted() const { return ring_->outstanding() + returned_.size(); }
  void refresh();
  void check_limit();
  void wake_refused();

  ActorContext& self_;
  DeviceSharedPtr shared_;
  SrqSpec spec_;
  std::uint32_t limit_ = 0;
  bool failed_ = false;
  bool suspended_ = false;
  std::unique_ptr<ReceiveSource> ring_;
  Fifo<ReceiveRequest> returned_;
  std::unordered_map<QpHandle, ReceiveGrant> lent_;
  std::unordered_map<QpHandle, QpShortcut> refused_;  // found it empty when they last asked
  std::unique_ptr<SrqFeed> feed_;
};

}  // namespace verbena
