#pragma once

#include "device/model/queues.hpp"
#include "device/pvrdma/cqe.hpp"
#include "device/pvrdma/ring.hpp"

namespace verbena::pvrdma {

class CompletionRing final : public CompletionSink {
 public:
  CompletionRing(Ring ring, ContextHandle owner) : ring_(std::move(ring)), owner_(owner) {}

  [[gnu::flatten]] Checked<std::uint32_t> write(const CompletionBatch& written) override {
    const std::span<const Completion> completions = written.batch;
    const auto wanted = static_cast<std::uint32_t>(completions.size());
    ring_.prefetch(wanted);
    const Checked<std::uint32_t> room = ring_.room_for(wanted);
    if (room.value_or(0) == 0) return room;
    ring_.push(*room, [this, qp = written.qp, next = completions.begin()]() mutable {
      return encode_completion(*next++, qp, owner_);
    });
    ring_.publish();
    ring_.prefetch(1);
    return room;
  }

  Checked<std::uint32_t> depth() const override { return ring_.depth(); }

  bool lose(const HostRanges& ranges) override {
    if (!ring_.ring().touches(ranges)) return false;
    ring_ = {};
    return true;
  }

  void persist(Archive& archive) override { ring_.persist(archive); }

 private:
  ProducerRing ring_;
  ContextHandle owner_;
};

}  // namespace verbena::pvrdma
