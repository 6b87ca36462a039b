#include "tests/sim/scenario.hpp"

#include "config/keys.hpp"
#include "tests/sim/violation.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;
using driver::must;

constexpr int actions_per_run = 120;
constexpr std::uint32_t scenario_qkey = 0x51;
constexpr std::size_t small_slot = 256;
constexpr std::size_t sliced_slot = 136 * 1024;  // more than a responder copies in one turn
constexpr std::uint32_t roomy_cq = 64;
constexpr driver::Link quick_link{.timeout = 8, .retry_count = 3, .min_rnr_timer = 10};

Scheduler make_scheduler(SeededRandom& dice) {
  constexpr std::array stall_rates{0U, 16U, 64U, 256U};
  return {1 + dice.below(3), dice.roll(), dice.among(stall_rates)};
}

}  // namespace

Scenario::Scenario(std::uint64_t seed, bool tracing)
    : dice_(seed),
      scheduler_(make_scheduler(dice_)),
      runtime_(scheduler_),
      slot_size_(dice_.one_in(64) ? sliced_slot : small_slot),
      mishap_one_in_(4U << dice_.below(4)) {
  scheduler_.tracing = tracing;
}

Outcome Scenario::run() {
  for (std::uint8_t index = dice_.one_in(4) ? 3 : 2; index > 0; --index) add_node(index);
  for (std::uint32_t count = 1 + dice_.below(3); count > 0; --count) add_connection();
  scheduler_.after_step = [this] {
    for (Node& node : nodes_) node.observe(successes_);
  };
  for (Connection& connection : connections_) connect(connection);
  for (int count = 0; count < actions_per_run; ++count) act();
  await_sends();
  finish();
  return {scheduler_.steps(), successes_, scheduler_.digest()};
}

void Scenario::add_node(std::uint8_t index) {
  Node& node = nodes_.emplace_back();
  DeviceSettings settings;
  settings.limits.max_gids = 1;
  if (dice_.one_in(2)) must(apply_setting(settings, "model", "mlx5"));
  const driver::GuestOptions options{.model = settings.model, .ram_size = std::size_t{1} << 20};
  settings.doorbells = dice_.one_in(4) ? DoorbellMode::poll : DoorbellMode::trap;
  settings.backend.faults = {.seed = dice_.roll(), .delay = dice_.one_in(8) ? 0.3 : 0};
  node.has_faulty_backend = dice_.one_in(6);
  if (node.has_faulty_backend) {
    settings.backend.faults.drop = 0.2;
    settings.backend.faults.fail = 0.1;
  }
  node.gid = must(Gid::parse(fmt::format("10.0.0.{}", index)));
  node.cq_entries = dice_.one_in(32) ? 2 : roomy_cq;
  node.bus = std::make_unique<SimulatedBus>(runtime_, std::move(settings));
  node.guest = must(driver::Guest::boot(*node.bus, options));
  node.buffers = must(driver::Ram::create(std::uint64_t{1} << 40, std::size_t{256} << 20));
  must(node.bus->map(*node.buffers));
  boot(node);
}

void Scenario::boot(Node& node) {
  must(node.guest->add_gid(0, node.gid));
  const auto privilege = dice_.one_in(2) ? driver::Privilege::user : driver::Privilege::kernel;
  const driver::Process& process =
      node.process.emplace(must(driver::Process::start(*node.guest, node.cq_entries, privilege)));
  node.srq = must(driver::Srq::create(*process.pd, Area::slot_count, 1));
  node.srq_area = std::make_shared<Area>(scheduler_, *process.pd, *node.buffers, slot_size_);
  node.armed = node.owed_notice = false;
  node.damaged = node.cq_entries < roomy_cq;
  node.running = true;
}

void Scenario::add_connection() {
  Connection& connection = connections_.emplace_back();
  connection.type = dice_.one_in(4) ? QpType::ud : QpType::rc;
  for (std::size_t side = 0; side < 2; ++side) {
    End& end = connection.ends[side];
    end.connection = &connection;
    end.peer = &connection.ends[1 - side];
    end.node = &dice_.among(nodes_);
    end.uses_srq = dice_.one_in(3);
    if (dice_.one_in(2)) end.depth = 1U << dice_.below(3);
    end.node->ends.push_back(&end);
  }
}

void Scenario::register_area(End& end, Area::Kind kind) {
  end.area = std::make_shared<Area>(scheduler_, *end.node->process.value().pd, *end.node->buffers,
                                    slot_size_, kind);
}

// Letters of the QPs' earlier lives may still be on their way, and must do no harm.
void Scenario::connect(Connection& connection) {
  note("connect", connection.ends[0]);
  for (End& end : connection.ends) reset_qp(end);
  for (End& end : connection.ends) {
    const bool can_be_fast =
        connection.type == QpType::rc && end.node->is_kernel() && slot_size_ == small_slot;
    if (!end.area || end.area->is_lost() || end.area->key_in_doubt) {
      replace_area(end, can_be_fast && dice_.one_in(2) ? Area::Kind::fast : Area::Kind::ordinary);
      end.area->key_in_doubt = end.area->registration.has_value();
    }
    if (end.qp) continue;
    end.qp = must(
        end.node->process.value().create_qp({.type = connection.type,
                                             .send_depth = end.depth,
                                             .receive_depth = end.depth,
                                             .srq = end.uses_srq ? end.node->srq.get() : nullptr}));
    end.number = end.qp->number();
  }
  for (End& end : connection.ends) open(end);
  for (End& end : connection.ends) {
    if (!end.area->key_in_doubt) continue;
    post_key_change(end, *end.area->registration, *end.area);
    scheduler_.run_until([&] { return end.sends.empty(); }, 50ms);
  }
  connection.disturbed = std::any_of(connection.ends.begin(), connection.ends.end(), [](End& end) {
    return end.node->damaged || end.node->has_faulty_backend || end.area->key_in_doubt;
  });
}

void Scenario::open(End& end) {
  end.area->lend_to_peer();
  // A peer that was not reset may retry a request whose key has gone, which fails the QP in RTR.
  const bool is_under_fire = !end.peer->sends.empty();
  const Result<> opened =
      end.connection->type == QpType::rc
          ? driver::connect(*end.qp, {end.peer->node->gid}, end.peer->number, quick_link)
          : driver::open_datagrams(*end.qp, scenario_qkey);
  require(opened || end.node->damaged ||
              (is_under_fire && must(end.qp->query()).state == raw(QpState::error)),
          "a sound QP cannot be connected");
  end.open = opened.has_value();
}

void Scenario::act() {
  Connection& connection = dice_.among(connections_);
  End& end = dice_.among(connection.ends);
  if (dice_.one_in(mishap_one_in_)) return have_mishap(end);
  if (dice_.one_in(64)) return take_snapshot(*end.node);
  if ((!end.open || end.send_failed) && dice_.one_in(2)) return connect(connection);
  switch (dice_.below(8)) {
    case 0:
      if (!std::exchange(end.node->armed, true)) end.node->process.value().cq->arm();
      return;
    case 1:
    case 2: return pause();
    case 3:
    case 4: return post_receive(end);
    default: return post_send(end);
  }
}

void Scenario::pause() { scheduler_.run_for(1us * (1U << dice_.below(10))); }

void Scenario::post_send(End& end) {
  if (!end.open || !end.peer->area || end.sends.size() == end.depth) return;
  constexpr std::array opcodes{Opcode::send, Opcode::send, Opcode::write, Opcode::read,
                               Opcode::fetch_add};
  const bool connected = end.connection->type == QpType::rc;
  const std::size_t room = connected ? slot_size_ : small_slot - network_header_size;
  Pending send{.id = ++last_id_,
               .area = end.area,
               .slot = Area::sends + end.sends_posted++ % Area::depth,
               .opcode = connected ? dice_.among(opcodes) : Opcode::send,
               .length = static_cast<std::uint32_t>(room - 8 * dice_.below(24)),
               .signalled = end.sends.size() + 1 == end.depth || !dice_.one_in(4),
               .remote = end.peer->area};
  if (is_atomic(send.opcode)) send.length = sizeof(std::uint64_t);
  (*send.area)[send.slot].fill(send.id, send.length);
  send.area->lend(send.slot);

  const abi::Sge sge = send.area->sge(send.slot, send.length);
  driver::SendWr wr = driver::send_wr(send.id, {sge}).with_immediate(send.length);
  if (send.opcode == Opcode::write) {
    wr = driver::write_wr(send.id, {sge}, send.remote->remote(Area::written_by_peer + send.slot));
  } else if (send.opcode == Opcode::read) {
    wr = driver::read_wr(send.id, {sge}, send.remote->remote(Area::read_by_peer));
  } else if (send.opcode == Opcode::fetch_add) {
    wr = driver::fetch_add_wr(send.id, sge, send.remote->remote(Area::counter), 1);
    ++send.remote->additions_posted;
  }
  if (!connected) wr.to({end.peer->node->gid}, end.peer->number, scenario_qkey);
  if (!send.signalled) wr.unsignalled();
  if (dice_.one_in(8)) wr.with_flags(abi::send_fence);
  note("post a send", end);
  end.sends.push_back(std::move(send));
  require(end.qp->post(wr), "a send's slot is not free after its completion");
}

void Scenario::post_key_change(End& end, driver::SendWr wr, Area& area) {
  if (!end.open || end.sends.size() == end.depth) return;
  note("post a change of a key", end);
  area.key_in_doubt = true;
  wr.wqe.wr_id = ++last_id_;
  end.sends.push_back({.id = last_id_,
                       .area = end.area,
                       .slot = Area::sends + end.sends_posted++ % Area::depth,
                       .opcode = static_cast<Opcode>(wr.wqe.opcode),
                       .remote = end.peer->area});
  require(end.qp->post(wr), "a send's slot is not free after its completion");
}

void Scenario::post_receive(End& end) {
  if (end.uses_srq) {
    Node& node = *end.node;
    const std::size_t slot = dice_.below(Area::slot_count);
    const auto takes_slot = [&](const auto& entry) { return entry.second.slot == slot; };
    if (std::any_of(node.srq_receives.begin(), node.srq_receives.end(), takes_slot)) return;
    node.srq_area->lend(slot);
    node.srq_receives[last_id_ + 1] = {last_id_ + 1, node.srq_area, slot};
    require(node.srq->post({++last_id_, {node.srq_area->sge(slot, slot_size_)}}),
            "the SRQ is full");
    return;
  }
  if (!end.open || end.receives.size() == end.depth) return;
  const std::size_t slot = Area::receives + end.receives_posted++ % Area::depth;
  end.area->lend(slot);
  end.receives.push_back({++last_id_, end.area, slot});
  require(end.qp->post(driver::ReceiveWr{last_id_, {end.area->sge(slot, slot_size_)}}),
          "a receive's slot is not free after its completion");
}

// Given receives and time, every send ends one way or the other, and every arm is answered.
void Scenario::await_sends() {
  scheduler_.crash_next(nullptr);
  const TimePoint deadline = scheduler_.now() + 10s;
  for (Node& node : nodes_) {
    for (End* end : node.ends) {
      if (end->open && must(end->qp->query()).state == raw(QpState::sqd)) {
        (void)end->qp->move_to(QpState::rts);
      }
      while (end->awaits_send() && !node.cq_has_failed()) {
        require(scheduler_.now() < deadline, "a send of QP {} never completes", end->number);
        post_receive(*end->peer);
        scheduler_.run_for(2ms);
      }
    }
    require(scheduler_.run_until([&] { return !node.owed_notice; }, 1s),
            "an armed CQ never notifies");
  }
}

void Scenario::finish() {
  for (Connection& connection : connections_) {
    for (End& end : connection.ends) {
      if (dice_.one_in(2)) flush_qp(end);
      destroy_qp(end);
      if (end.area) std::exchange(end.area, nullptr)->deregister();
    }
  }
  for (Node& node : nodes_) {
    node.running = false;
    node.srq.reset();
    node.srq_receives.clear();
    node.srq_area.reset();
    node.process.reset();
    node.bus->require_empty(node.guest->probe_bytes());
    node.bus->unmap(*node.buffers);
  }
  scheduler_.after_step = nullptr;
}

void Scenario::note(std::string_view action, const End& end) const {
  if (!scheduler_.tracing) return;
  fmt::print("{}: QP {} of {}, after request {}\n", action, end.number, to_string(end.node->gid),
             last_id_);
}

}  // namespace verbena::sim
