#pragma once

#include "backend/transport.hpp"
#include "backend/verbs/nic_receives.hpp"
#include "backend/verbs/nic_services.hpp"

namespace verbena {

/// Posts a QP's receives to the NIC, and completes them. The host does the rest of a responder's
/// work.
class NicResponder {
 public:
  NicResponder(QpPort& qp, const NicServices& nic, const NicPd& pd, ibv_qp* nic_qp,
               std::uint32_t max_sges);

  /// Nothing is posted while it is paused, as it is at first.
  void pause() { paused_ = true; }
  void resume();
  void replenish();
  void await_receives(const Fence& fence) { loading_.hold(fence); }
  /// Completes the oldest receive, or else returns its fault.
  Fault on_reply(NicCompletion& completion);
  /// Completions of what was posted so far are ignored from now on.
  void forget();

 private:
  NetworkType network_of_oldest() const;

  QpPort& qp_;
  SgeMaker& memory_;
  KeyBinder& fast_keys_;
  ibv_qp* nic_qp_;
  std::uint32_t max_sges_;
  SgeMaker::Client client_;
  bool paused_ = true;
  ReceiveLoading loading_;
  Fifo<Holds> posted_;  // one for each of the QP's oldest receives
  std::uint64_t oldest_ticket_ = 0;
};

}  // namespace verbena
