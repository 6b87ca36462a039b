#pragma once
// The device's end of the rings of a QP or an SRQ.

#include <array>

#include "device/model/queues.hpp"
#include "device/pvrdma/ring.hpp"

namespace verbena::pvrdma {

/// The guest's tails as the device last read them, whether a queue did or the watcher of polled
/// doorbells. The guest cannot get more than one ring ahead of that, so a tail that has moved
/// always differs from it, although indices wrap.
class RingTails final : public TailWatch {
 public:
  enum class Which : std::uint8_t { send, receive };

  explicit RingTails(RegionPtr pages)
      : pages_(std::move(pages)),
        states_(reinterpret_cast<abi::RingState*>(pages_->runs()[0].start)) {}

  Doorbell look() override { return {moved(Which::send), moved(Which::receive)}; }
  bool touches(const HostRanges& ranges) const override { return pages_->touches(ranges); }

  void saw(Which ring, std::uint32_t tail) { seen_[raw(ring)] = tail; }

 private:
  bool moved(Which ring) {
    const std::atomic_ref shared(states_[raw(ring)].producer_tail);
    const std::uint32_t tail = shared.load(std::memory_order_relaxed);
    return std::exchange(seen_[raw(ring)], tail) != tail;
  }

  RegionPtr pages_;
  abi::RingState* states_;
  std::array<std::uint32_t, 2> seen_{};
};

template <class Source, RingTails::Which Which>
class ConsumerRing : public Source {
 public:
  /// `tails` is null unless its doorbells are polled.
  ConsumerRing(Ring ring, std::shared_ptr<RingTails> tails)
      : ring_(std::move(ring)), tails_(std::move(tails)) {}

  Checked<> refresh() final {
    if (!ring_ || broken_) return {};
    SlotRow(ring_, next(), 1).prefetch<Intent::read>();  // its miss then overlaps that of the tail
    const std::uint32_t tail = ring_.tail().load(std::memory_order_acquire);
    if (tails_) tails_->saw(Which, tail);
    const auto posted = ring_.distance(ring_.wrap(counts_.released), tail);
    broken_ = !posted || *posted < this->outstanding();
    counts_.ready = broken_ ? 0 : *posted - counts_.taken;
    if (broken_) return refused(Fault::bad_ring_index);
    return {};
  }

  void rewind() final {
    counts_ = {};
    row_ = {};
    broken_ = false;
  }

  bool lose(const HostRanges& ranges) final {
    if (!ring_.touches(ranges)) return false;
    ring_ = {};
    counts_.ready = 0;
    return true;
  }

  void persist(Archive& archive) final {
    ring_.persist(archive, Which == RingTails::Which::send ? abi::send_state_offset
                                                           : abi::other_state_offset);
    archive.at_most(counts_.ready, ring_.entries(), "a ring's count of requests");
    archive(counts_.taken, counts_.released, counts_.published, broken_);
  }

  // For a ring that has been loaded.
  const RegionPtr& pages() const { return ring_.pages(); }
  void tell(std::shared_ptr<RingTails> tails) { tails_ = std::move(tails); }

 protected:
  void return_slot() {
    row_ = {};
    ++counts_.ready;
    --counts_.taken;
  }

  const std::byte* take_slot() {
    if (row_.empty()) {
      row_ = {ring_, next(), std::min(counts_.ready, look_ahead)};
      row_.prefetch<Intent::read>();
    }
    --counts_.ready;
    ++counts_.taken;
    return row_.take();
  }

 private:
  static constexpr std::uint32_t look_ahead = 32;
  using Source::counts_;

  std::uint32_t next() const { return counts_.released + counts_.taken; }

  void show_released() final {
    if (ring_) ring_.head().store(ring_.wrap(counts_.released), std::memory_order_release);
  }

  Ring ring_;
  std::shared_ptr<RingTails> tails_;
  SlotRow row_;  // the next to take
  bool broken_ = false;
};

class SendRing final : public ConsumerRing<SendSource, RingTails::Which::send> {
 public:
  using ConsumerRing::ConsumerRing;

  std::optional<SendVerdict> take(std::uint32_t count, const SendChecks& checks,
                                  Fifo<SendRequest>& sends) override;

  void put_back(const SendRequest& /*send*/) override { return_slot(); }

 private:
  bool warned_of_inline_ = false;
};

class ReceiveRing final : public ConsumerRing<ReceiveSource, RingTails::Which::receive> {
 public:
  ReceiveRing(Ring ring, std::shared_ptr<RingTails> tails, PdHandle pd, std::uint32_t max_sges)
      : ConsumerRing(std::move(ring), std::move(tails)), pd_(pd), max_sges_(max_sges) {}

  ReceiveRequest take(const MemoryKeyTable& keys) override;

 private:
  PdHandle pd_;
  std::uint32_t max_sges_;
};

}  // namespace verbena::pvrdma
