#pragma once

#include "actors/adapter/command_faults.hpp"
#include "actors/adapter/doorbell_router.hpp"
#include "actors/runtime/typed_context.hpp"
#include "base/fifo.hpp"
#include "config/key.hpp"
#include "device/pci/interrupts.hpp"
#include "device/pci/pci_config.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

struct SavingRules {
  Result<> may_pause;
  /// Those that a guest can tell apart, and which a restored device must therefore have too.
  std::vector<Setting> fixed_settings;
};

/// The PCI function, as the VMM and the guest see it: alone owns its config space, its interrupts
/// and its model's registers.
///
/// The VMM's requests are jobs, done one at a time and in order; a job that needs the device actor
/// ends only with its answer. Doorbells, events and inspections neither wait for a job nor hold
/// one up.
class Adapter final : public AdapterShortcut::Handlers, private AdapterPort {
 public:
  using Interface = AdapterActor;

  Adapter(TypedContext<Interface>& self, DeviceSharedPtr shared, const Model& model,
          const CardIdentity& identity, InterruptWiring interrupts, Duration spin,
          SavingRules saving);

  void on(PciAccess&& access, const Promise<std::uint64_t>& promise);
  void on(MapMemory&& map, const Promise<>& promise);
  void on(UnmapMemory&& unmap, const Promise<>& promise);
  void on(SetInterruptFd&& set, const Promise<>& promise);
  void on(Reset&& reset, const Promise<>& promise);
  void on(InjectFault&& fault, const Promise<>& promise);
  void on(SetPaused&& set, const Promise<>& promise);
  void on(SaveDevice&& request, const Promise<>& promise);
  void on(RestoreDevice&& request, const Promise<>& promise);
  void on(Destroy&& destroy);
  void on(const caf::down_msg& /*device*/) { self_.quit(); }

  void on(InspectDevice&& inspect, const Promise<DeviceReport>& promise);
  void on(Retrace&& retrace, const Promise<TraceReport>& promise);

  void on(DoorbellsRung&& /*rung*/) override {
    paused_ ? void(was_rung_ = true) : router_.take_pending();
  }
  void on(AwaitDoorbell&& awaited) { router_.await_doorbell(awaited); }
  void on(AttachQueue&& attach) { router_.attach(std::move(attach)); }
  void on(DetachQueue&& detach);
  void on(NotifyCq&& notify) override;
  void on(RaiseEvent&& raised);
  void on(MemoryLost&& lost);
  void on(Wake&& wake) override;
  void on(Resume&& resume) override;
  using Handles::on;

  void after_message() override;
  void crashed(std::string_view cause) override;

 private:
  /// The next job waits while a copy of this lives.
  using Turn = std::shared_ptr<const void>;
  using Job = std::function<void(const Turn&)>;

  const Log& log() const override { return shared_->log; }
  const DeviceTables& tables() const override { return *shared_->tables; }
  Interrupts& interrupts() override { return interrupts_; }
  bool bus_master() const override { return bus_master_; }
  TimePoint now() const override { return self_.now(); }
  bool maps_doorbells() const override { return shared_->mapped_doorbells != nullptr; }
  std::atomic<std::uint32_t>& events_taken(std::uint32_t event_queue) override {
    return shared_->doorbells->events_taken(event_queue);
  }
  void deliver_events() override;
  void run(GuestCommand command) override;
  void reset_device(std::function<void()> then) override;

  template <class Request>
  void pass_to_device(Request request, const Promise<>& promise);
  std::uint64_t read(const PciAccess& access);
  void write(const PciAccess& access, const Fence& done);
  void follow_config(const Fence& done);
  void show_fault(const fault::Action& action, bool was_plugged, const Fence& done);

  // In saving.cpp. Each is a step of a job, which `then` holds.
  using Then = std::function<void()>;
  void pause(const Then& then);
  void resume(const Then& then);
  /// Passes on the doorbells that were rung, and waits until no actor has anything under way.
  void come_to_rest(const Then& then);
  void save(const Callback<SavedBytes>& then);
  void load(std::span<const std::byte> state, const Callback<>& then);
  void persist_settings(Archive& archive) const;
  void persist_table(const Transcript& transcript, const Then& then);
  void persist_state(const Transcript& transcript, const Then& then);

  Fence destroyed_;  // first, so that it passes when all the rest is gone
  TypedContext<Interface>& self_;
  DeviceSharedPtr shared_;
  DoorbellRouter router_;
  CommandFaults& command_faults_ = *shared_->command_faults;
  Fifo<Job> jobs_;
  std::weak_ptr<const void> turn_;
  Turn last_turn_;  // that of `Destroy`
  bool bus_master_ = true;
  bool paused_ = false;
  bool was_rung_ = false;  // during the pause
  Then at_rest_;
  SavingRules saving_;
  Duration event_retry_{};
  PciConfig config_;
  Interrupts interrupts_;
  std::unique_ptr<RegisterFile> registers_;
};

}  // namespace verbena
