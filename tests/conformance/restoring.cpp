#include "tests/conformance/restoring.hpp"

#include <set>
#include <shared_mutex>

namespace verbena::conformance {
namespace {

using namespace driver;

class RestoringBus final : public ApiBus {
 public:
  explicit RestoringBus(verbena_device* device) : ApiBus(device), device_(device) {
    const std::unique_lock stopped(vcpus_);
    devices_.insert(device_);
  }
  ~RestoringBus() override {
    const std::unique_lock stopped(vcpus_);
    devices_.erase(device_);
  }

  void write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) override {
    {
      const std::shared_lock running(vcpus_);
      ApiBus::write(bar, offset, value);
    }
    restore_all();
  }
  std::uint32_t read(std::uint32_t bar, std::uint64_t offset) override {
    const std::shared_lock running(vcpus_);
    return ApiBus::read(bar, offset);
  }
  verbena_stats stats() override {
    const std::shared_lock running(vcpus_);
    return ApiBus::stats();
  }

 private:
  /// It leaves the case two thirds of the time, so that a big one still gets on.
  static void restore_all() {
    const std::unique_lock stopped(vcpus_);
    const auto start = std::chrono::steady_clock::now();
    if (start < due_) return;
    for (verbena_device* device : devices_) must(outcome(verbena_device_pause(device)));
    for (verbena_device* device : devices_) {
      const std::vector<std::byte> state = must(save_state(device));
      must(outcome(verbena_device_reset(device)));
      must(restore_state(device, state));
    }
    for (verbena_device* device : devices_) must(outcome(verbena_device_resume(device)));
    due_ = start + 3 * (std::chrono::steady_clock::now() - start);
  }

  static inline std::shared_mutex vcpus_;
  static inline std::set<verbena_device*> devices_;
  static inline std::chrono::steady_clock::time_point due_;
  verbena_device* device_;
};

}  // namespace

std::unique_ptr<Machine> boot_here(verbena_runtime* runtime, const MachineOptions& options) {
  if (std::getenv("VERBENA_TEST_RESTORES") == nullptr) return must(Machine::boot(runtime, options));
  Device device = must(create_device(runtime, options.settings, options.callbacks));
  auto machine = must(Machine::boot(std::make_unique<RestoringBus>(device.get()), options));
  machine->device = std::move(device);
  return machine;
}

}  // namespace verbena::conformance
