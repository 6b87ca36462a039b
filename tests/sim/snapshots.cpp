// Pauses, saves and restores in mid-traffic. None of this is a mishap, so no request may fail by
// it.

#include <sys/mman.h>

#include "tests/sim/scenario.hpp"

namespace verbena::sim {
namespace {

void set_reachable(Node& node, bool reachable) {
  std::vector<std::shared_ptr<Area>> areas{node.srq_area};
  for (End* end : node.ends) {
    if (end->area) areas.push_back(end->area);
  }
  for (const auto& area : areas) reachable ? area->thaw() : area->freeze();
  const std::span<std::byte> ram = node.guest->ram().bytes();
  require(::mprotect(ram.data(), ram.size(), reachable ? PROT_READ | PROT_WRITE : PROT_NONE) == 0,
          "mprotect failed");
  node.running = reachable;
}

}  // namespace

void Scenario::stop_vm(Node& node) {
  node.bus->set_paused(true);
  set_reachable(node, false);
}

void Scenario::start_vm(Node& node) {
  require(!node.bus->is_raised(abi::Vector::completion) &&
              !node.bus->is_raised(abi::Vector::async_event),
          "an interrupt came during a pause");
  set_reachable(node, true);
  node.bus->set_paused(false);
}

void Scenario::take_snapshot(Node& node) {
  note("pause, and perhaps save and restore", *node.ends.front());
  scheduler_.crash_next(nullptr);
  stop_vm(node);
  // At its longest, this is several times what the peers' retries last.
  scheduler_.run_for(std::chrono::microseconds(1U << dice_.below(15)));
  if (dice_.one_in(4)) return start_vm(node);

  // While a device is gone, its peers would rightly use up their retries.
  for (Node& other : nodes_) {
    if (&other != &node) stop_vm(other);
  }
  for (Node& each : nodes_) {
    if (&each != &node && dice_.one_in(2)) continue;
    const SavedBytes state = each.bus->save();
    each.bus->replace_device();
    if (dice_.one_in(8)) {
      require(!each.bus->restore(std::span(state).first(dice_.below(state.size()))),
              "a cut state was taken");
    }
    const Result<> restored = each.bus->restore(state);
    require(restored.has_value(), "{}", restored ? "" : restored.error().message);
  }
  for (Node& each : nodes_) {
    start_vm(each);
    if (dice_.one_in(4)) pause();
  }
}

}  // namespace verbena::sim
