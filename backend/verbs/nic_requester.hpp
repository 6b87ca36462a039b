#pragma once

#include "backend/transport.hpp"
#include "backend/verbs/nic_services.hpp"

namespace verbena {

/// Posts a QP's sends to the NIC, and matches the host's completions to them.
class NicRequester {
 public:
  NicRequester(QpPort& qp, const NicServices& nic, const NicPd& pd, ibv_qp* nic_qp,
               std::uint32_t max_sges);

  /// Nothing is posted while it is paused, as it is at first.
  void pause() { paused_ = true; }
  void resume();
  void transmit();
  /// Completes the sends that succeeded, and returns the fault of the next one if that did not.
  Fault on_reply(const NicCompletion& completion);
  /// Completions of what was posted so far are ignored from now on.
  void forget();

 private:
  /// Why a send cannot be posted.
  struct Obstacle {
    bool loading = false;
    Fault fault = Fault::none;  // none for a datagram that is dropped, or a key that is free
  };

  std::optional<Obstacle> post_some();
  std::optional<Obstacle> describe(const SendRequest& send, ibv_send_wr& request, Sges& sges,
                                   Holds& holds);
  std::optional<Obstacle> describe_key_change(const SendRequest& send, ibv_send_wr& request);
  std::optional<Obstacle> address(const DatagramTarget& target, ibv_send_wr& request, Holds& holds);

  QpPort& qp_;
  NicServices nic_;
  ibv_qp* nic_qp_;
  std::uint32_t max_sges_;
  SgeMaker::Client client_;
  bool paused_ = true;
  bool loading_ = false;
  Fifo<Holds> posted_;  // one for each of the QP's oldest sends
  std::uint64_t oldest_ticket_ = 0;
};

}  // namespace verbena
