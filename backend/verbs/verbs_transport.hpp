#pragma once

#include <future>

#include "backend/verbs/nic_requester.hpp"
#include "backend/verbs/nic_responder.hpp"

namespace verbena {

/// Gives an RC or UD QP's work to its QP on the NIC.
class VerbsTransport final : public Transport {
 public:
  /// `shape` is what the NIC's QP was made with.
  VerbsTransport(QpPort& qp, const NicServices& nic, const NicPd& pd, const QpSpec& shape);

  void modified(QpFields changed, Callback<> reply) override;
  void sends_posted() override { requester_.transmit(); }
  void receives_posted() override { responder_.replenish(); }
  void await_receives(const Fence& fence) override { responder_.await_receives(fence); }
  void stop(Stop what, const Fence& fence) override;
  void suspend(const Fence& fence) override;
  void refresh(const Fence& fence) override;
  TransportStatus status() const override { return status_; }
  void on(NicCompletions&& report) override;
  void on(Wake wake) override;
  using Transport::on;

 private:
  void expect_last_receive();
  void finish_change(QpState state);
  void fail(NicQueue queue, Fault fault);
  /// Holds `fence` until the QP has failed too.
  void await_cause(const Fence& fence);
  void take_event(AsyncEvent event);
  /// Runs `rest` once all that the host has completed so far has been heard.
  void after_completions(std::function<void()> rest);

  QpPort& qp_;
  NicServices nic_;
  std::shared_ptr<ibv_qp> nic_qp_;
  QpState nic_state_ = QpState::reset;  // as far as its changes and failures tell
  TransportStatus status_;
  std::shared_future<void> last_receive_;  // only the helper thread waits for it
  std::optional<TimePoint> cause_due_;
  std::vector<Fence> awaiting_cause_;
  NicRequester requester_;
  NicResponder responder_;
};

}  // namespace verbena
