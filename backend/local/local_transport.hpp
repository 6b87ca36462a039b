#pragma once

#include "backend/local/local_requester.hpp"
#include "backend/local/local_responder.hpp"

namespace verbena {

/// Between QPs of one process: the requester lends its buffers, and the responder copies once.
class LocalTransport final : public Transport {
 public:
  LocalTransport(QpPort& qp, const DeviceView& view)
      : qp_(qp), requester_(qp, view), responder_(qp) {}

  void modified(QpFields changed, Callback<> reply) override {
    if (changed.has(QpField::send_psn)) requester_.start_at(qp_.attributes().send_psn);
    if (changed.has(QpField::receive_psn)) responder_.start_at(qp_.attributes().receive_psn);
    reply({});
  }

  void sends_posted() override { requester_.transmit(); }
  void receives_posted() override { responder_.receives_posted(); }
  void suspend(const Fence& fence) override {
    requester_.suspend(fence);
    responder_.suspend();
  }
  void persist(Archive& archive) override { archive(requester_, responder_); }

  void stop(Stop what, const Fence& /*fence*/) override {
    requester_.stop();
    if (what == Stop::all) responder_.stop();
  }

  TransportStatus status() const override {
    return {requester_.psn(), responder_.psn(), requester_.stall()};
  }

  void on(LocalRequests&& requests) override { responder_.accept(std::move(requests)); }
  void on(const LocalReply& reply) override { requester_.on_reply(reply); }
  void on(RetryNow /*retry*/) override { requester_.retry_now(); }
  void on(Wake /*wake*/) override { requester_.wake(); }
  void on(Resume /*resume*/) override { responder_.resume(); }
  using Transport::on;

 private:
  QpPort& qp_;
  LocalRequester requester_;
  LocalResponder responder_;
};

}  // namespace verbena
