#pragma once

#include <memory>
#include <optional>

#include "backend/faults/fault_plan.hpp"
#include "backend/transport_wrapper.hpp"

namespace verbena {

/// Stands between a QP and its transport, and shows the transport each send request only once it
/// has met its fate.
class FaultyTransport final : public TransportLayer {
 public:
  /// The QP may be at work already. `place` is its number for `fate_of`. `presence` is held for its
  /// life.
  FaultyTransport(QpPort& qp, std::unique_ptr<Transport>&& inner,
                  std::shared_ptr<const FaultSettings> settings, std::uint64_t place,
                  std::shared_ptr<void> presence);

  void modified(QpFields changed, Callback<> reply) override;
  void sends_posted() override { release(); }
  void stop(Stop what, const Fence& fence) override;

 private:
  /// The fate of the first request that is not released, in this QP's terms.
  struct Sentence {
    TimePoint due;
    Fault fault = Fault::none;
    bool vanishes = false;
    std::uint8_t retries = 0;
  };

  void after_inner() override { release(); }
  void release();
  bool release_next();
  Sentence sentence_for(const Fate& fate) const;

  QpPort& qp_;
  std::shared_ptr<const FaultSettings> settings_;
  std::uint64_t place_;
  std::shared_ptr<void> presence_;
  std::uint64_t requests_ = 0;  // that have had their fate
  Fifo<SendRequest> released_;  // copies of the QP's oldest
  std::optional<Sentence> held_;
};

}  // namespace verbena
