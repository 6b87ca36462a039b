// What a scenario does to its guests in mid-traffic.

#include <sys/mman.h>

#include "tests/sim/scenario.hpp"
#include "tests/sim/violation.hpp"

namespace verbena::sim {
namespace {

void protect(const driver::Ram& ram, int protection) {
  require(::mprotect(ram.bytes().data(), ram.bytes().size(), protection) == 0, "mprotect failed");
}

}  // namespace

void Scenario::have_mishap(End& end) {
  Node& node = *end.node;
  switch (dice_.below(19)) {
    case 0: return reset_qp(end);
    case 1: return destroy_qp(end);
    case 2: return flush_qp(end);
    case 3: return at_both_ends(end, &Scenario::destroy_qp);
    case 4: return at_both_ends(end, &Scenario::flush_qp);
    case 5:
      // Datagrams that lose their region take their QP to SQE, which this may leave unawares.
      for (std::uint32_t count = dice_.below(4); count > 0; --count) post_send(end);
      replace_area(end);
      if (end.open) (void)end.qp->move_to(QpState::rts);
      return;
    case 6: return dice_.one_in(2) ? unmap_buffers(node) : reboot(node);
    case 7:
      note("crash an actor", end);
      damage(node);
      return scheduler_.crash_next(node.bus->group());
    case 8:
    case 9:
    case 10:
      note("drain or resume", end);
      if (end.open) (void)end.qp->move_to(dice_.one_in(4) ? QpState::sqd : QpState::rts);
      return;
    case 11:
      // One end starts again, and the other does not know.
      reset_qp(end);
      if (end.qp) open(end);
      return post_send(end);
    case 12: return toggle_bus_master(node);
    case 13:
    case 14: return invalidate_area(end);
    default: connect(*end.connection); return post_send(end);
  }
}

void Scenario::reset_qp(End& end) {
  if (!end.qp) return;
  note("reset", end);
  end.connection->disturbed = true;
  driver::must(end.qp->move_to(QpState::reset));
  end.forget_work();
}

void Scenario::destroy_qp(End& end) {
  if (!end.qp) return;
  note("destroy", end);
  end.connection->disturbed = true;
  driver::must(end.qp->destroy());
  end.forget_work();
  end.qp.reset();
}

void Scenario::flush_qp(End& end) {
  if (!end.open) return;
  note("flush", end);
  end.connection->disturbed = true;
  driver::must(end.qp->move_to(QpState::error));
  require((!end.awaits_send() && end.receives.empty()) || end.node->cq_has_failed(),
          "the error state left requests unflushed");
}

void Scenario::at_both_ends(End& end, void (Scenario::*action)(End&)) {
  if (end.peer->node != end.node) scheduler_.meanwhile = [&] { (this->*action)(*end.peer); };
  (this->*action)(end);
  scheduler_.meanwhile = nullptr;
}

void Scenario::replace_area(End& end, Area::Kind kind) {
  note("replace the region", end);
  end.connection->disturbed = true;
  if (end.area) end.area->deregister();
  register_area(end, kind);
  if (end.open) end.area->lend_to_peer();
}

void Scenario::invalidate_area(End& end) {
  if (!end.area || !end.area->registration || !end.peer->area) return;
  end.connection->disturbed = true;
  post_send(end);
  const std::uint32_t key = end.area->remote(0).key;
  if (dice_.one_in(2)) return post_key_change(end, driver::invalidate_wr(0, key), *end.area);
  post_receive(end);
  post_key_change(*end.peer, driver::send_wr(0).invalidating(key), *end.area);
}

void Scenario::toggle_bus_master(Node& node) {
  note("turn Bus Master off and on", *node.ends.front());
  std::vector<std::shared_ptr<Area>> areas{node.srq_area};
  for (End* end : node.ends) {
    end->connection->disturbed = true;
    if (end->area) areas.push_back(end->area);
  }
  driver::must(node.guest->set_bus_master(false));
  for (const auto& area : areas) area->freeze();
  node.running = false;
  protect(node.guest->ram(), PROT_NONE);
  pause();
  protect(node.guest->ram(), PROT_READ | PROT_WRITE);
  require(!node.bus->is_raised(abi::Vector::completion) &&
              !node.bus->is_raised(abi::Vector::async_event),
          "an interrupt came while Bus Master was off");
  node.running = true;
  for (const auto& area : areas) area->thaw();
  driver::must(node.guest->set_bus_master(true));
}

void Scenario::damage(Node& node) {
  node.damaged = true;
  for (End* end : node.ends) end->connection->disturbed = true;
}

void Scenario::unmap_buffers(Node& node) {
  note("unmap the buffers", *node.ends.front());
  damage(node);
  node.bus->unmap(*node.buffers);
  node.srq_area->lose();
  for (End* end : node.ends) {
    if (end->area) end->area->lose();
  }
  pause();
  driver::must(node.bus->map(*node.buffers));
}

// The rings are out of reach for a while, so a late touch of one is a crash.
void Scenario::reboot(Node& node) {
  note("reboot", *node.ends.front());
  damage(node);
  const driver::Ram& ram = node.guest->ram();
  const bool by_unmap = dice_.one_in(3);
  if (by_unmap) {
    node.bus->unmap(ram);
    node.running = false;
  } else {
    dice_.one_in(2) ? node.bus->reset() : node.guest->reset_device();
    forget_objects(node);
  }
  protect(ram, PROT_NONE);
  pause();
  protect(ram, PROT_READ | PROT_WRITE);
  if (by_unmap) driver::must(node.bus->map(ram));
  driver::must(node.guest->probe());
  if (by_unmap) forget_objects(node);
  scheduler_.crash_next(nullptr);
  boot(node);
}

void Scenario::forget_objects(Node& node) {
  node.running = false;
  node.guest->forget_objects();
  for (End* end : node.ends) {
    end->forget_work();
    end->qp.reset();
    if (end->area) std::exchange(end->area, nullptr)->lose();
  }
  std::exchange(node.srq_area, nullptr)->lose();
  node.srq_receives.clear();
  node.srq.reset();
  node.process.reset();
  node.bus->take_interrupt(abi::Vector::completion);
}

}  // namespace verbena::sim
