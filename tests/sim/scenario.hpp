#pragma once

#include "tests/sim/model.hpp"

namespace verbena::sim {

struct Outcome {
  std::uint64_t steps = 0;
  std::uint64_t successes = 0;  // completions
  std::uint64_t digest = 0;
};

/// One seed's run: a few guests, their traffic and their mishaps, then an orderly end.
/// scenario.cpp has its course and its traffic, and fault_injection.cpp the rest.
class Scenario {
 public:
  Scenario(std::uint64_t seed, bool tracing);
  Outcome run();

 private:
  void add_node(std::uint8_t index);
  void add_connection();
  void boot(Node& node);
  void register_area(End& end, Area::Kind kind);
  void connect(Connection& connection);
  void open(End& end);

  void act();
  void pause();
  void post_send(End& end);
  /// A request that carries no data, and changes the key of `area`.
  void post_key_change(End& end, driver::SendWr wr, Area& area);
  void post_receive(End& end);
  void await_sends();
  void finish();

  void have_mishap(End& end);
  void reset_qp(End& end);
  void destroy_qp(End& end);
  void flush_qp(End& end);
  void at_both_ends(End& end, void (Scenario::*action)(End&));
  void replace_area(End& end, Area::Kind kind = Area::Kind::ordinary);
  void invalidate_area(End& end);
  void toggle_bus_master(Node& node);
  void take_snapshot(Node& node);
  void stop_vm(Node& node);
  void start_vm(Node& node);
  void damage(Node& node);
  void unmap_buffers(Node& node);
  void reboot(Node& node);
  void forget_objects(Node& node);

  void note(std::string_view action, const End& end) const;

  SeededRandom dice_;
  Scheduler scheduler_;
  SimulatedRuntime runtime_;
  std::size_t slot_size_;
  std::uint32_t mishap_one_in_;
  std::deque<Node> nodes_;
  std::deque<Connection> connections_;
  std::uint64_t last_id_ = 0;
  std::uint64_t successes_ = 0;
};

}  // namespace verbena::sim
