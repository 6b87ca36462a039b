#pragma once

#include "device/mlx5/queue_memory.hpp"

namespace verbena::mlx5 {

/// The device's end of a CQ.
class CompletionRing final : public CompletionSink, private ArmRecord {
 public:
  struct Entries {
    RegionPtr pages;
    std::uint32_t count = 0;   // a power of two
    std::uint32_t stride = 0;  // 64, or 128 with the CQE in the second half
  };

  struct Record {
    std::shared_ptr<RecordWord> consumed;
    std::shared_ptr<RecordWord> arm;
    bool is_polled = false;
  };

  CompletionRing(Entries entries, Record record, bool ignores_overrun, const DeviceTables& tables);
  /// For `persist` to load into.
  CompletionRing(const DeviceTables& tables, bool maps_doorbells)
      : record_{.is_polled = maps_doorbells}, tables_(tables) {}

  Checked<std::uint32_t> write(const CompletionBatch& completions) override;
  Checked<std::uint32_t> depth() const override;
  bool lose(const HostRanges& ranges) override;
  void persist(Archive& archive) override;
  ArmRecord* arm_record() override { return this; }
  std::shared_ptr<TailWatch> watch() const override {
    return record_.is_polled ? record_.arm : nullptr;
  }

  /// Tells the guest by a last CQE in the present entries, and goes on in the new ones.
  Result<> move_to(Entries entries);

 private:
  using Cqe = std::array<std::byte, 64>;

  std::optional<Wish> read_arm() override;
  void event_sent() override { ++events_; }

  Checked<std::uint32_t> room_for(std::uint32_t wanted);
  std::byte* cqe_at(std::uint32_t count) const;
  void publish(Cqe cqe);

  Entries entries_;
  Record record_;
  const DeviceTables& tables_;
  bool ignores_overrun_ = false;
  std::uint32_t produced_ = 0;
  std::uint32_t room_ = 0;  // when the guest's count was last read, less what was written since
  std::uint32_t events_ = 0;
};

}  // namespace verbena::mlx5
