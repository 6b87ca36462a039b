#pragma once

#include "device/mlx5/queue_memory.hpp"

namespace verbena::mlx5 {

class SendRing final : public CountedRing<SendSource> {
 public:
  SendRing(WorkRing ring, KeyReach reach) : CountedRing(std::move(ring)), reach_(reach) {}

  std::optional<SendVerdict> take(std::uint32_t count, const SendChecks& checks,
                                  Fifo<SendRequest>& sends) override;

  void put_back(const SendRequest& send) override;
  void persist(Archive& archive) override;

 private:
  KeyReach reach_;
};

/// A send queue of the Ethernet port.
class FrameRing final : public CountedRing<FrameSource> {
 public:
  FrameRing(WorkRing ring, PdHandle pd) : CountedRing(std::move(ring)), pd_(pd) {}

  FrameRequest take(const MemoryKeyTable& keys) override;

  void persist(Archive& archive) override;

 private:
  PdHandle pd_;
};

}  // namespace verbena::mlx5
