#pragma once

#include "actors/actor_runtime.hpp"
#include "messages/saved_state.hpp"
#include "tests/sim/scheduler.hpp"
#include "tools/driver/bus.hpp"

namespace verbena::sim {

/// A runtime on a scheduler. A handler that throws is a violation.
class SimulatedRuntime {
 public:
  explicit SimulatedRuntime(Scheduler& scheduler);
  /// Requires that every actor ends, and that no message is left.
  ~SimulatedRuntime();

  Scheduler& scheduler() const { return scheduler_; }
  ActorRuntime& actors() { return actors_; }

 private:
  Scheduler& scheduler_;
  ActorRuntime actors_;
};

/// One device and its VMM. Each call that waits runs the scheduler, and requires an answer within
/// the five seconds that QEMU allows.
class SimulatedBus final : public driver::Bus {
 public:
  SimulatedBus(SimulatedRuntime& runtime, DeviceSettings settings,
               std::unique_ptr<Backend> backend = nullptr);
  ~SimulatedBus() override;

  Result<> enable() override;
  Result<> set_command(std::uint16_t bits) override;
  Result<> map(const driver::Ram& ram) override;
  void unmap(const driver::Ram& ram) override;
  /// Only what is alive; `report` has the rest.
  verbena_stats stats() override;
  void write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) override;
  std::uint32_t read(std::uint32_t bar, std::uint64_t offset) override;
  bool take_interrupt(abi::Vector vector) override {
    return std::exchange(raised_.at(raw(vector)), false);
  }
  bool wait_until(const std::function<bool()>& done, std::chrono::nanoseconds patience) override {
    return scheduler_.run_until(done, patience);
  }

  Result<> map(GuestAddress address, std::span<std::byte> host, bool writable);
  Result<> unmap(GuestAddress address, std::uint64_t size);
  std::uint64_t access(PciAccess access);
  /// The VMM's reset.
  void reset();
  DeviceReport report();

  void set_paused(bool paused);
  SavedBytes save();
  Result<> restore(std::span<const std::byte> state);
  /// Ends the device, and makes a new one with the same settings and memory.
  void replace_device();
  /// Requires that what the guest has made of the device can be saved and restored.
  void pass_through_saved_state();
  /// Requires that the device holds nothing of its guest but GIDs, once all is quiet.
  void require_empty(std::uint64_t probe_bytes = 0);

  bool polls_doorbells() const { return device_->doorbell_fd() >= 0; }
  bool is_raised(abi::Vector vector) const { return raised_.at(raw(vector)); }
  const AdapterActor& adapter() const { return device_->adapter(); }
  const ActorGroup* group() const;

 private:
  template <class Request>
  auto await(Request request);
  PciSpace space_of_bar(std::uint32_t bar) const;
  void create_device(std::unique_ptr<Backend> backend);
  void destroy_device();

  SimulatedRuntime& runtime_;
  Scheduler& scheduler_ = runtime_.scheduler();
  DeviceSettings settings_;
  std::map<GuestAddress, MapMemory> mapped_;
  std::array<bool, PciLayout::max_vectors> raised_{};
  std::unique_ptr<DeviceHandle> device_;
  driver::DoorbellPages doorbell_pages_;
};

}  // namespace verbena::sim
