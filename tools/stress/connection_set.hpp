#pragma once

#include <atomic>
#include <list>
#include <set>
#include <unordered_map>

#include "tools/stress/ledger.hpp"
#include "tools/stress/transfer.hpp"

namespace verbena::stress {

/// What one thread has done so far. Any thread may read it.
struct Tally {
  using Count = std::atomic<std::uint64_t>;
  Count requests, bytes, flushed, created, modified, destroyed, deregistered;
};

struct ConnectionOptions {
  std::size_t connections = 1;
  driver::Privilege privilege = driver::Privilege::user;
  bool datagrams = true;  // only where none is ever lost
  Naming naming = Naming::as_guest;
};

struct Endpoint {
  std::unique_ptr<driver::Srq> srq;
  std::unique_ptr<driver::Qp> qp;
  Ledger sends, receives;
  bool silenced = false;  // destroyed or reset
};

struct Connection {
  AtBothEnds<Endpoint> ends;
  std::list<Transfer> transfers;
  std::uint32_t qkey = 0;  // of a pair of UD QPs
  bool disturbed = false;  // errors are now expected, and nothing more is posted
  bool paused = false;     // in SQD
};

/// Connections between two guests, with their memory. It builds them, breaks them under their
/// traffic, and builds them again.
class ConnectionSet {
 public:
  ConnectionSet(const AtBothEnds<driver::Guest*>& guests, const ConnectionOptions& options,
                SeededRandom& random, Tally& tally);
  ConnectionSet(const ConnectionSet&) = delete;
  ConnectionSet& operator=(const ConnectionSet&) = delete;

  const driver::Process& process(End end) const { return processes_[end]; }
  Connection& any() { return random_.among(connections_); }
  Arena& any_arena();
  Connection& owner_of(End end, std::uint64_t qp_handle) const;

  /// The connections that have transfers open.
  const std::set<Connection*>& busy() const { return busy_; }
  void mark_busy(Connection& connection) { busy_.insert(&connection); }
  void mark_idle(Connection& connection) { busy_.erase(&connection); }

  /// Destroys, resets, fails, pauses or modifies one of its QPs.
  void disturb(Connection& connection);
  /// Deregisters a region that transfers may be using.
  void deregister();
  /// Takes the connection that has been out of order for longest one step back toward use.
  void attend_to_oldest();
  std::size_t out_of_order() const { return to_attend_.size(); }

  /// Destroys all QPs after the reset of one guest.
  void abandon();
  void expect_clean_memory() const;

 private:
  void build(Connection& connection);
  void link(Connection& connection);
  void expect_errors(Connection& connection);
  void silence(Connection& connection, End end, bool destroy);
  void renew(Connection& connection);

  bool datagrams_;
  SeededRandom& random_;
  Tally& tally_;
  AtBothEnds<driver::Process> processes_;
  std::deque<Arena> arenas_;
  std::deque<Connection> connections_;
  AtBothEnds<std::unordered_map<std::uint64_t, Connection*>> by_handle_;
  std::set<Connection*> busy_;
  std::deque<Connection*> to_attend_;  // disturbed or paused
  std::size_t srq_count_ = 0;
};

}  // namespace verbena::stress
