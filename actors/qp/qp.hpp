#pragma once

#include <memory>
#include <optional>

#include "actors/device_shared.hpp"
#include "actors/qp/completion_outbox.hpp"
#include "actors/qp/receive_queue.hpp"
#include "actors/qp/recent_failures.hpp"
#include "actors/qp/send_queue.hpp"
#include "actors/runtime/promise.hpp"
#include "backend/backend.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

/// What a QP is made of.
struct QpParts {
  QpSpec spec;
  std::unique_ptr<SendSource> sends;
  std::unique_ptr<ReceiveSource> receives;
  CqShortcut send_cq;
  CqShortcut receive_cq;
  SrqShortcut srq;
};

/// A queue pair: alone owns its state, the device's end of its rings and all its pending work.
/// This is a QP's side of verbs, the same on every backend; its transport only moves the data.
class Qp : public QpShortcut::Handlers, public QpPort {
 public:
  using Interface = QpActor;

  Qp(ActorContext& self, DeviceSharedPtr shared, QpParts parts, Backend& backend);

  void on(ModifyQp&& modify, const Promise<>& promise);
  void on(QueryQp&& query, const Promise<QpReport>& promise);
  void on(InspectQueue&& inspect, const Promise<QpReport>& promise);
  void on(Doorbell&& doorbell) override;
  void on(AwaitDoorbell&& awaited);
  void on(ReceiveGrant&& grant) override;
  void on(FailQp&& failed) { fail(failed.fault, AsyncEvent::qp_fatal); }
  void on(WrapTransport&& order) { order.wrap(*this, transport_); }
  void on(XrcSrqEnds&& ending);
  void on(MemoryLost&& lost);
  void on(Suspend&& suspend);
  void on(SaveQueue&& save);
  void on(Destroy&& destroy);

  // For its transport.
  void on(LocalRequests&& requests) override { transport_->on(std::move(requests)); }
  void on(LocalReply&& reply) override { transport_->on(reply); }
  void on(RetryNow&& retry) { transport_->on(retry); }
  void on(WirePackets&& packets) override { transport_->on(std::move(packets)); }
  void on(NicCompletions&& report) override;
  void on(Wake&& wake) override {
    if (!attributes_.suspended) transport_->on(wake);
    if (looks_for_receives_ < UINT8_MAX) ++looks_for_receives_;
  }
  void on(Resume&& resume) override { transport_->on(resume); }
  void on(Readable&& readable) override { transport_->on(std::move(readable)); }

  void after_message() override;
  void crashed(std::string_view cause) override;

  /// All but what it is made from. A load comes before its first message.
  void persist(Archive& archive);

  ActorContext& self() override { return self_; }
  const Log& log() const override { return shared_->log; }
  bool holds(const Gid& gid) const override { return shared_->tables->holds(gid); }
  const EndlessRetriers& endless_retriers() const override { return shared_->endless_retriers; }
  std::optional<TimePoint> paused_at() const override { return shared_->tables->paused_at; }
  void complete_sends(std::size_t count) override {
    sends_ended(count);
    sends_.complete(count);
  }
  void fail_send(Fault fault) override;
  ReceiveSupply fetch_receive() override;
  void adopt_receive(ReceiveRequest receive) override { receives_.adopt(std::move(receive)); }
  const Buffer& short_message_buffer() override { return receives_.short_message_buffer(); }
  bool choose_srq(SrqHandle srq) override;
  void complete_receive(const Arrival& arrival) override;
  void fail_receive(Fault fault) override;
  Checked<Buffer> remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                Access access) const override;
  Checked<> invalidate(MemoryKey key) override;
  void peer_heard() override;
  void refusing(const Refusal& refusal) override;
  void fail(Fault fault, AsyncEvent event) override;

 protected:
  Transport& transport() { return *transport_; }
  ReceiveQueue& receive_queue() { return receives_; }

 private:
  SendChecks send_checks() const { return {spec_, attributes_, *shared_->tables, shared_->log}; }
  QpReport report() const;
  void raise(AsyncEvent event) const { shared_->raise(event, queue_id(spec_.handle)); }
  /// Once the CQs have written the completions so far.
  void raise_after_completions(AsyncEvent event);

  void refresh(WorkSource& ring);
  void advance_sends();
  void run_in_qp(const HeldSend& send);
  MemoryKey own_key(MemoryKey key) const { return nic_ != nullptr ? nic_->own_key(key) : key; }
  Checked<> change_key(const KeyChange& change);
  void pass_to_nic(const HeldSend& send);
  Checked<> fence_if_lent(Checked<bool> still_lent);
  void show_progress();
  Fence hold_completions();

  /// `held` is null for a request that the transport has failed.
  void explain_send(const SendRequest& send, Fault fault, const HeldSend* held = nullptr);
  void record(Failure failure);
  void count_send_error(Fault fault);
  void count_receive_error(Fault fault);

  void end_sending(Fault fault);
  void enter_error(Fault fault, Stop what);
  void stop_transport(Stop what);
  void flush(std::uint32_t budget);
  void look_for_receives_later();
  void drop_all_work(const Fence& fence);

  ActorContext& self_;
  DeviceSharedPtr shared_;
  const NicKeys* nic_;  // null unless the QP is on a host NIC too
  QpSpec spec_;
  QpAttributes attributes_;
  CompletionOutbox outbox_;
  SendQueue sends_;
  ReceiveQueue receives_;
  PdHandle responder_pd_ = spec_.pd;  // for XRC, that of the SRQ in hand
  SrqHandle xrc_srq_{};               // in hand, if `receives_` has one
  std::uint8_t looks_for_receives_ = 0;
  std::optional<Stop> stop_due_;  // a transport is not stopped from inside one of its own calls
  bool established_ = false;
  bool last_wqe_event_due_ = false;
  Fault last_fault_ = Fault::none;
  bool explained_ = false;                 // the failure that is under way has been recorded
  std::optional<NicVerdict> nic_verdict_;  // on that failure
  RecentFailures failures_;
  Traffic traffic_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace verbena
