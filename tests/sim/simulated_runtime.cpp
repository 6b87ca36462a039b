#include "tests/sim/simulated_runtime.hpp"

#include <linux/pci_regs.h>

#include "actors/runtime/outside_request.hpp"
#include "tests/sim/violation.hpp"
#include "tools/driver/api_handles.hpp"

namespace verbena::sim {
namespace {

constexpr std::chrono::seconds vmm_patience{5};

void judge_error_line(LogLevel /*level*/, const std::string& line) {
  require(line.find("crashed") == std::string::npos || line.ends_with(Scheduler::injected_crash),
          "{}", line);
}

void run_until_idle(Scheduler& scheduler) {
  require(scheduler.run_until([&] { return scheduler.idle(); }, vmm_patience),
          "the actors never fall idle");
}

}  // namespace

SimulatedRuntime::SimulatedRuntime(Scheduler& scheduler)
    : scheduler_(scheduler),
      actors_(scheduler.executors(), Log(LogLevel::error, judge_error_line)) {}

SimulatedRuntime::~SimulatedRuntime() {
  bool ended = false;
  actors_.shut_down(Fence([&] { ended = true; }));
  run_until_idle(scheduler_);
  require(ended, "the runtime does not end");
  for (const Executor* executor : scheduler_.executors()) {
    require(!executor->next_timer(), "a timer outlives its actor");
  }
}

SimulatedBus::SimulatedBus(SimulatedRuntime& runtime, DeviceSettings settings,
                           std::unique_ptr<Backend> backend)
    : runtime_(runtime), settings_(std::move(settings)) {
  create_device(std::move(backend));
  settings_.name = device_->name();
}

SimulatedBus::~SimulatedBus() { destroy_device(); }

void SimulatedBus::create_device(std::unique_ptr<Backend> backend) {
  DeviceWiring wiring{.backend = std::move(backend)};
  wiring.interrupts.callback = [this](std::uint32_t vector, std::uint64_t, std::uint32_t) {
    raised_.at(vector) = true;
  };
  device_ = driver::must(runtime_.actors().create_device(settings_, std::move(wiring)));
  // A real worker has one inbox, in which the device's first message stands before any of the
  // VMM's.
  scheduler_.run_until([&] { return !scheduler_.carries(typeid(StartDevice)); }, vmm_patience);
}

void SimulatedBus::destroy_device() {
  scheduler_.run_until([&] { return !scheduler_.carries(typeid(DoorbellsRung)); }, vmm_patience);
  bool ended = false;
  caf::anon_send(adapter(), Destroy{Fence([&] { ended = true; })});
  require(scheduler_.run_until([&] { return ended; }, vmm_patience), "the device does not end");
  require(group()->live_actors == 0, "actors outlive their device");
}

template <class Request>
auto SimulatedBus::await(Request request) {
  std::optional<Result<AnswerTo<AdapterActor, Request>>> answer;
  ask(adapter(), std::move(request), [&](auto given) { answer.emplace(std::move(given)); });
  require(scheduler_.run_until([&] { return answer.has_value(); }, vmm_patience),
          "the device gives the VMM no answer");
  return std::move(answer).value();
}

Result<> SimulatedBus::map(GuestAddress address, std::span<std::byte> host, bool writable) {
  const MapMemory range{address, host, writable};
  return await(range).map([&] { mapped_.emplace(address, range); });
}

Result<> SimulatedBus::unmap(GuestAddress address, std::uint64_t size) {
  return await(UnmapMemory{address, size}).map([&] {
    std::erase_if(mapped_,
                  [&](const auto& range) { return raw(range.first) - raw(address) < size; });
  });
}

void SimulatedBus::set_paused(bool paused) { driver::must(await(SetPaused{paused})); }

SavedBytes SimulatedBus::save() {
  const auto state = std::make_shared<SavedBytes>();
  const Result<> saved = await(SaveDevice{state});
  require(saved.has_value(), "{}", saved ? "" : saved.error().message);
  return std::move(*state);
}

Result<> SimulatedBus::restore(std::span<const std::byte> state) {
  return await(RestoreDevice{state});
}

void SimulatedBus::replace_device() {
  destroy_device();
  create_device(nullptr);
  for (const auto& [address, range] : mapped_) driver::must(await(range));
  driver::must(enable());
}

void SimulatedBus::pass_through_saved_state() {
  set_paused(true);
  const SavedBytes state = save();
  reset();
  const Result<> restored = restore(state);
  require(restored.has_value(), "{}", restored ? "" : restored.error().message);
  set_paused(false);
}

Result<> SimulatedBus::enable() {
  if (!polls_doorbells()) return {};
  const PciLayout& layout = device_->layout();
  return doorbell_pages_.map(device_->doorbell_fd(), layout.doorbell_bar, layout.first_mappable,
                             layout.bars.at(layout.doorbell_bar).size);
}

Result<> SimulatedBus::set_command(std::uint16_t bits) {
  access({PciSpace::config, PCI_COMMAND, sizeof bits, bits});
  return {};
}

Result<> SimulatedBus::map(const driver::Ram& ram) {
  return map(GuestAddress{ram.address()}, ram.bytes(), true);
}

void SimulatedBus::unmap(const driver::Ram& ram) {
  driver::must(unmap(GuestAddress{ram.address()}, ram.bytes().size()));
}

PciSpace SimulatedBus::space_of_bar(std::uint32_t bar) const {
  return bar == device_->layout().msix_bar ? PciSpace::msix : PciSpace::registers;
}

std::uint64_t SimulatedBus::access(PciAccess access) { return driver::must(await(access)); }

void SimulatedBus::write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) {
  const PciLayout& layout = device_->layout();
  if (doorbell_pages_.write(bar, offset, value)) return;
  if (bar == layout.doorbell_bar && offset >= layout.first_doorbell) {
    return device_->ring(device_->model().decode_doorbell(offset, sizeof value, value));
  }
  access({space_of_bar(bar), static_cast<std::uint32_t>(offset), sizeof value, value});
}

std::uint32_t SimulatedBus::read(std::uint32_t bar, std::uint64_t offset) {
  return access({space_of_bar(bar), static_cast<std::uint32_t>(offset), sizeof(std::uint32_t)});
}

void SimulatedBus::reset() { driver::must(await(Reset{})); }

DeviceReport SimulatedBus::report() { return driver::must(await(InspectDevice{})); }

verbena_stats SimulatedBus::stats() {
  const DeviceReport alive = report();
  return {.size = sizeof(verbena_stats),
          .contexts = alive.contexts,
          .pds = alive.pds,
          .mrs = alive.mrs,
          .cqs = alive.cqs.size(),
          .srqs = alive.srqs.size(),
          .qps = alive.qps.size(),
          .gids = alive.gids.size(),
          .actors = alive.actors,
          .host_memory_bytes = alive.host_memory_bytes};
}

void SimulatedBus::require_empty(std::uint64_t probe_bytes) {
  run_until_idle(scheduler_);
  const verbena_stats left = stats();
  const std::uint64_t objects =
      left.contexts + left.pds + left.mrs + left.cqs + left.srqs + left.qps;
  require(objects + left.actors == 0 && left.host_memory_bytes == probe_bytes,
          "{} objects, {} actors and {} bytes have leaked", objects, left.actors,
          left.host_memory_bytes);
}

const ActorGroup* SimulatedBus::group() const {
  return static_cast<const ActorSlot&>(device_->adapter_context()).group().get();
}

}  // namespace verbena::sim
