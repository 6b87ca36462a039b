#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace verbena {

/// Stands before a transport, and passes every call of its QP on. A feature overrides the calls
/// that concern it.
class TransportLayer : public Transport {
 public:
  void modified(QpFields changed, Callback<> reply) override {
    inner_->modified(changed, std::move(reply));
  }
  void sends_posted() override { inner_->sends_posted(); }
  void receives_posted() override {
    inner_->receives_posted();
    after_inner();
  }
  void await_receives(const Fence& fence) override { inner_->await_receives(fence); }
  void stop(Stop what, const Fence& fence) override { inner_->stop(what, fence); }
  void suspend(const Fence& fence) override { inner_->suspend(fence); }
  void unsuspend() override {
    inner_->unsuspend();
    after_inner();
  }
  void persist(Archive& archive) override { inner_->persist(archive); }
  void refresh(const Fence& fence) override { inner_->refresh(fence); }
  TransportStatus status() const override { return inner_->status(); }
  void register_gid(const Gid& gid, const Callback<>& reply) override {
    inner_->register_gid(gid, reply);
  }
  void unregister_gid(const Gid& gid, const Fence& fence) override {
    inner_->unregister_gid(gid, fence);
  }

  void on(LocalRequests&& requests) override { pass(std::move(requests)); }
  void on(const LocalReply& reply) override { pass(reply); }
  void on(RetryNow retry) override { pass(retry); }
  void on(WirePackets&& packets) override { pass(std::move(packets)); }
  void on(NicCompletions&& report) override { pass(std::move(report)); }
  void on(Wake wake) override { pass(wake); }
  void on(Resume resume) override { pass(resume); }
  void on(Readable readable) override { pass(std::move(readable)); }

 protected:
  /// The transport has handled a message, and may have made progress.
  virtual void after_inner() {}

  std::unique_ptr<Transport> inner_;

 private:
  template <class Message>
  void pass(Message&& message) {
    inner_->on(std::forward<Message>(message));
    after_inner();
  }
};

/// A layer that also sees the calls in the other direction, and so must be there from the start.
class TransportWrapper : public TransportLayer, protected QpPort {
 protected:
  explicit TransportWrapper(QpPort& qp) : qp_(qp) {}

  /// Makes the transport, which is shown `sends` in the place of the QP's.
  void wrap(Backend& backend, const Fifo<SendRequest>& sends) {
    show(qp_, sends);
    inner_ = backend.make_transport(*this);
  }

  // The QP, as the transport sees it.
  ActorContext& self() override { return qp_.self(); }
  const Log& log() const override { return qp_.log(); }
  bool holds(const Gid& gid) const override { return qp_.holds(gid); }
  const EndlessRetriers& endless_retriers() const override { return qp_.endless_retriers(); }
  std::optional<TimePoint> paused_at() const override { return qp_.paused_at(); }
  void complete_sends(std::size_t count) override { qp_.complete_sends(count); }
  void fail_send(Fault fault) override { qp_.fail_send(fault); }
  ReceiveSupply fetch_receive() override { return qp_.fetch_receive(); }
  void adopt_receive(ReceiveRequest receive) override { qp_.adopt_receive(std::move(receive)); }
  const Buffer& short_message_buffer() override { return qp_.short_message_buffer(); }
  bool choose_srq(SrqHandle srq) override { return qp_.choose_srq(srq); }
  void complete_receive(const Arrival& arrival) override { qp_.complete_receive(arrival); }
  void fail_receive(Fault fault) override { qp_.fail_receive(fault); }
  Checked<Buffer> remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                Access access) const override {
    return qp_.remote_buffer(key, address, length, access);
  }
  Checked<> invalidate(MemoryKey key) override { return qp_.invalidate(key); }
  void peer_heard() override { qp_.peer_heard(); }
  void refusing(const Refusal& refusal) override { qp_.refusing(refusal); }
  void fail(Fault fault, AsyncEvent event) override { qp_.fail(fault, event); }

  QpPort& qp_;
};

}  // namespace verbena
