#include "actors/adapter/adapter.hpp"

#include <algorithm>

namespace verbena {
namespace {

using namespace std::chrono_literals;

// The guest does not say when it has made room for events.
constexpr Duration first_event_retry = 100us;
constexpr Duration slowest_event_retry = 50ms;

}  // namespace

Adapter::Adapter(TypedContext<Interface>& self, DeviceSharedPtr shared, const Model& model,
                 const CardIdentity& identity, InterruptWiring interrupts, Duration spin,
                 SavingRules saving)
    : self_(self),
      shared_(std::move(shared)),
      router_(self, *shared_, spin),
      saving_(std::move(saving)),
      config_(model.pci_layout(shared_->tables->limits)),
      interrupts_(model.pci_layout(shared_->tables->limits), std::move(interrupts)),
      registers_(model.make_registers(*this, identity)) {}

// ---- Jobs ----

void Adapter::after_message() {
  while (!jobs_.empty() && turn_.expired()) {
    const Turn turn = std::make_shared<char>();
    turn_ = turn;
    jobs_.take_front()(turn);
  }
}

void Adapter::on(PciAccess&& access, const Promise<std::uint64_t>& promise) {
  jobs_.push_back([this, access, promise](const Turn& turn) {
    if (access.space != PciSpace::config && !config_.memory_space()) {
      return promise(unclaimed_read(access.size));
    }
    if (!access.written) return promise(read(access));
    if (paused_) return promise(failure("the device is paused, and takes no write"));
    write(access, Fence([promise, turn] { promise(0); }));
  });
}

std::uint64_t Adapter::read(const PciAccess& access) {
  switch (access.space) {
    case PciSpace::config: return config_.read(access.offset, access.size);
    case PciSpace::msix: return interrupts_.read_bar(access.offset, access.size);
    case PciSpace::registers: return registers_->read(access.offset, access.size);
  }
  return 0;
}

void Adapter::write(const PciAccess& access, const Fence& done) {
  const std::uint64_t value = access.written.value_or(0);
  switch (access.space) {
    case PciSpace::config:
      config_.write(access.offset, access.size, value);
      return follow_config(done);
    case PciSpace::msix: return interrupts_.write_bar(access.offset, access.size, value);
    case PciSpace::registers: return registers_->write(access.offset, access.size, value, done);
  }
}

void Adapter::follow_config(const Fence& done) {
  shared_->doorbells->set_listening(config_.memory_space());
  if (config_.bus_master() && !bus_master_ && config_.msix_withdrawn() &&
      registers_->has_driver()) {
    // After a kexec the new kernel turns Bus Master on before its driver resets the device, and
    // the old kernel's queues lie in memory that is now in use for other things.
    return reset_device([this, done] { follow_config(done); });
  }
  interrupts_.follow(config_);
  if (bus_master_ == config_.bus_master()) return;
  bus_master_ = config_.bus_master();
  self_.ask(shared_->device.handle(), SetActivity{bus_master_, paused_},
            [this, done](const Result<>& /*set*/) { on(Wake{}); });
}

void Adapter::run(GuestCommand command) {
  std::visit(
      [this](auto& asked) {
        const Result<> admitted = command_faults_.admit(asked.request);
        if (!admitted) return asked.then(tl::unexpected(admitted.error()));
        self_.ask(shared_->device.handle(), std::move(asked.request), std::move(asked.then));
      },
      command);
}

void Adapter::reset_device(std::function<void()> then) {
  registers_->reset();
  command_faults_.set_broken(false);
  self_.ask(shared_->device.handle(), Reset{},
            [then = std::move(then)](const Result<>& /*reset*/) { then(); });
}

template <class Request>
void Adapter::pass_to_device(Request request, const Promise<>& promise) {
  jobs_.push_back([this, request = std::move(request), promise](const Turn& turn) {
    self_.ask(shared_->device.handle(), request,
              [promise, turn](Result<> outcome) { promise(std::move(outcome)); });
  });
}

void Adapter::on(MapMemory&& map, const Promise<>& promise) {
  pass_to_device(std::move(map), promise);
}

void Adapter::on(UnmapMemory&& unmap, const Promise<>& promise) { pass_to_device(unmap, promise); }

void Adapter::on(SetInterruptFd&& set, const Promise<>& promise) {
  jobs_.push_back([this, set = std::move(set), promise](const Turn& /*turn*/) mutable {
    interrupts_.set_eventfd(set.vector, std::move(set.fd));
    promise({});
  });
}

void Adapter::on(Reset&& /*reset*/, const Promise<>& promise) {
  jobs_.push_back([this, promise](const Turn& turn) {
    reset_device([this, done = Fence([promise, turn] { promise({}); })] {
      config_.reset();
      interrupts_.reset_table();
      follow_config(done);
    });
  });
}

void Adapter::on(Destroy&& destroy) {
  destroyed_ = std::move(destroy.fence);
  // If this failed half way, the VMM would wait for ever.
  jobs_.push_back([this](const Turn& turn) noexcept {
    last_turn_ = turn;
    registers_->reset();
    self_.monitor(shared_->device.handle());
    caf::anon_send(shared_->device.handle(), Destroy{});
  });
}

// ---- Faults ----

void Adapter::on(InjectFault&& fault, const Promise<>& promise) {
  jobs_.push_back([this, fault = std::move(fault), promise](const Turn& turn) {
    const bool was_plugged = tables().cable_plugged;
    self_.ask(shared_->device.handle(), fault, [=, this](const Result<>& outcome) {
      if (!outcome) return promise(outcome);
      if (!fault.words.empty()) log().info("fault: {}", fault.words);
      show_fault(fault.action, was_plugged, Fence([promise, turn] { promise({}); }));
    });
  });
}

// The device actor has done its part.
void Adapter::show_fault(const fault::Action& action, bool was_plugged, const Fence& done) {
  if (const auto* order = std::get_if<fault::FailNext>(&action)) command_faults_.fail_next(*order);
  if (tables().cable_plugged != was_plugged) {
    on(RaiseEvent{was_plugged ? AsyncEvent::port_error : AsyncEvent::port_active, card_port});
  }
  if (std::holds_alternative<fault::DeviceFatal>(action)) {
    command_faults_.set_broken(true);
    registers_->break_down(done);
  }
  deliver_events();
}

// ---- Inspection ----

void Adapter::on(InspectDevice&& inspect, const Promise<DeviceReport>& promise) {
  AdapterReport own{.actor = self_.report(),
                    .interrupts = interrupts_.sent(),
                    .guest_polls = shared_->doorbells->polls()};
  registers_->report(own);
  self_.ask(shared_->device.handle(), std::move(inspect),
            [own, promise](Result<DeviceReport> report) {
              if (report) report->adapter = own;
              promise(std::move(report));
            });
}

void Adapter::on(Retrace&& retrace, const Promise<TraceReport>& promise) {
  promise(self_.group()->trace.retrace(retrace.scope));
}

// ---- Events ----

void Adapter::on(DetachQueue&& detach) {
  registers_->forget_events(detach.queue);
  router_.detach(detach.queue);
}

void Adapter::on(NotifyCq&& notify) {
  registers_->notify(notify.cq);
  deliver_events();
}

void Adapter::on(RaiseEvent&& raised) {
  // In a backlog, only the port's latest state may wait.
  if (raised.queue == card_port) registers_->forget_events(card_port);
  registers_->raise(raised.event, raised.queue);
  deliver_events();
}

void Adapter::on(MemoryLost&& lost) {
  router_.lose(*lost.ranges);
  registers_->lose(*lost.ranges);
}

void Adapter::on(Wake&& /*wake*/) {
  event_retry_ = std::min(2 * event_retry_, slowest_event_retry);
  deliver_events();
  on(Resume{});
}

void Adapter::on(Resume&& /*resume*/) {
  if (bus_master_ && !paused_) router_.scan();
  if (!at_rest_) return;
  self_.device_is_at_rest() ? std::exchange(at_rest_, {})() : self_.resume_later();
}

void Adapter::deliver_events() {
  if (!bus_master_ || paused_) return;
  const RegisterFile::Delivery delivery = registers_->deliver_events();
  if (delivery.any) event_retry_ = {};
  if (!delivery.more) return;
  event_retry_ = std::max(event_retry_, first_event_retry);
  self_.wake_at(self_.now() + event_retry_);
}

void Adapter::crashed(std::string_view cause) { log().error("the adapter crashed: {}", cause); }

}  // namespace verbena
