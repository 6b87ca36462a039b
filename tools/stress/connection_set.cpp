#include "tools/stress/connection_set.hpp"

namespace verbena::stress {
namespace {

using driver::must;

constexpr std::uint32_t cq_entries = 4096;  // more than the slots can have open
constexpr std::uint32_t queue_depth = 16;
constexpr std::size_t most_srqs = 16;

}  // namespace

ConnectionSet::ConnectionSet(const AtBothEnds<driver::Guest*>& guests,
                             const ConnectionOptions& options, SeededRandom& random, Tally& tally)
    : datagrams_(options.datagrams),
      random_(random),
      tally_(tally),
      connections_(options.connections) {
  for (const End end : {0, 1}) {
    processes_[end] = must(driver::Process::start(*guests[end], cq_entries, options.privilege));
  }
  for (int i = 0; i < 4; ++i) arenas_.emplace_back(processes_, 512, 32, options.naming);
  for (int i = 0; i < 3; ++i) arenas_.emplace_back(processes_, 9000, 16, options.naming);
  arenas_.emplace_back(processes_, 300'000, 2, options.naming);
  for (Connection& connection : connections_) build(connection);
}

Arena& ConnectionSet::any_arena() {
  // The last arena has the long slots, which would take most of the time if drawn as often.
  return arenas_[random_.below(arenas_.size() - (random_.one_in(16) ? 0 : 1))];
}

Connection& ConnectionSet::owner_of(End end, std::uint64_t qp_handle) const {
  const auto found = by_handle_[end].find(qp_handle);
  if (found == by_handle_[end].end())
    violation("a completion names QP {}, which is gone", qp_handle);
  return *found->second;
}

void ConnectionSet::build(Connection& connection) {
  const bool datagrams = datagrams_ && random_.one_in(8);
  connection.qkey = datagrams ? 1 + random_.below(1U << 30) : 0;
  for (const End end : {0, 1}) {
    Endpoint& point = connection.ends[end];
    if (srq_count_ < most_srqs && random_.one_in(8)) {
      point.srq = must(driver::Srq::create(*processes_[end].pd, queue_depth));
      ++srq_count_;
    }
    point.qp = must(processes_[end].create_qp({.type = datagrams ? QpType::ud : QpType::rc,
                                               .send_depth = queue_depth,
                                               .receive_depth = queue_depth,
                                               .srq = point.srq.get()}));
    if (!by_handle_[end].emplace(point.qp->handle(), &connection).second) {
      violation("two QPs have the handle {}", point.qp->handle());
    }
    ++tally_.created;
  }
  link(connection);
}

void ConnectionSet::link(Connection& connection) {
  if (connection.qkey != 0) {
    ++connection.qkey;  // so that no datagram of its last life is taken
    for (Endpoint& point : connection.ends) must(open_datagrams(*point.qp, connection.qkey));
    return;
  }
  must(connect(*connection.ends[0].qp, *connection.ends[1].qp,
               {.mtu = static_cast<Mtu>(1 + random_.below(3)),
                .timeout = 17,
                .psn = random_.below(mask_24_bits)}));
}

void ConnectionSet::disturb(Connection& connection) {
  const End end = random_.below(2);
  driver::Qp& qp = *connection.ends[end].qp;
  switch (random_.below(5)) {
    case 0: return silence(connection, end, true);
    case 1: return silence(connection, end, false);
    case 2:
      expect_errors(connection);
      must(qp.move_to(QpState::error));
      break;
    case 3:
      if (connection.paused || !qp.guest().features().drains) return;
      connection.paused = true;
      to_attend_.push_back(&connection);
      must(qp.move_to(QpState::sqd));
      break;
    default:
      if (connection.paused || connection.qkey != 0) return;
      must(qp.modify(QpField::min_rnr_timer,
                     {.min_rnr_timer = static_cast<std::uint8_t>(1 + random_.below(8))}));
  }
  ++tally_.modified;
}

void ConnectionSet::expect_errors(Connection& connection) {
  if (!connection.disturbed && !connection.paused) to_attend_.push_back(&connection);
  connection.disturbed = true;
}

void ConnectionSet::silence(Connection& connection, End end, bool destroy) {
  expect_errors(connection);
  Endpoint& point = connection.ends[end];
  if (destroy && point.qp) {
    must(point.qp->destroy());
    by_handle_[end].erase(point.qp->handle());
    point.qp.reset();
    ++tally_.destroyed;
  } else if (!point.silenced) {
    must(point.qp->move_to(QpState::reset));
    ++tally_.modified;
  }
  point.silenced = true;
  point.sends.clear();
  point.receives.clear();
  for (Transfer& transfer : connection.transfers) transfer.withdraw(end);
}

void ConnectionSet::deregister() {
  Arena& arena = arenas_[random_.below(arenas_.size())];
  const End end = random_.below(2);
  arena.deregister(end);
  ++tally_.deregistered;
  for (Connection* connection : busy_) {
    for (Transfer& transfer : connection->transfers) {
      if (&transfer.arena() != &arena) continue;
      transfer.withdraw(end);
      expect_errors(*connection);
    }
  }
}

void ConnectionSet::attend_to_oldest() {
  if (to_attend_.empty()) return;
  Connection& connection = *to_attend_.front();
  to_attend_.pop_front();
  const QpState wanted = connection.disturbed ? QpState::error : QpState::rts;
  bool ended = true;
  for (Endpoint& point : connection.ends) {
    if (point.silenced) continue;
    must(point.qp->move_to(wanted));
    // An SRQ keeps the receives that its QP did not take.
    ended = ended && point.sends.size() == 0 && (point.srq || point.receives.size() == 0);
  }
  if (!connection.disturbed) {
    connection.paused = false;
  } else if (ended) {
    renew(connection);
  } else {
    to_attend_.push_back(&connection);
  }
}

void ConnectionSet::renew(Connection& connection) {
  const auto reusable = [](const Endpoint& point) { return point.qp && !point.srq; };
  const bool reuse =
      reusable(connection.ends[0]) && reusable(connection.ends[1]) && random_.one_in(2);
  for (const End end : {0, 1}) silence(connection, end, !reuse);
  for (Transfer& transfer : connection.transfers) transfer.release();
  connection.transfers.clear();
  busy_.erase(&connection);
  for (Endpoint& point : connection.ends) {
    point.silenced = false;
    if (std::exchange(point.srq, nullptr)) --srq_count_;
  }
  connection.disturbed = connection.paused = false;
  reuse ? link(connection) : build(connection);
}

void ConnectionSet::abandon() {
  const End lost = processes_[0].pd->alive() ? 1 : 0;
  for (const End end : {lost, other(lost)}) {
    for (Connection& connection : connections_) silence(connection, end, true);
  }
  expect_clean_memory();
}

void ConnectionSet::expect_clean_memory() const {
  for (const Arena& arena : arenas_) arena.expect_clean();
}

}  // namespace verbena::stress
