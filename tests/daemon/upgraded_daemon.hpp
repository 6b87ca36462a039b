#pragma once

#include <atomic>
#include <future>

#include "tests/daemon/attached_guest.hpp"
#include "tests/daemon/daemon_process.hpp"

namespace verbena::test {

/// A daemon with the config v.toml, and those that replace it.
struct UpgradedDaemon {
  explicit UpgradedDaemon(const std::string& config, const std::function<void()>& before_exec = {});

  std::unique_ptr<Verbena> start_successor(const std::function<void()>& before_exec = {}) const;
  void take_over();
  /// Returns why, and checks that the old daemon runs on.
  std::string refused_take_over() const;
  /// Starts a successor, and stops it as it is about to send or receive for the `step`th time.
  /// That stays the last step once it is the commit. The caller is then its tracer.
  std::unique_ptr<Verbena> successor_stopped_at(int step, bool& is_commit) const;
  /// Kills a successor at each step in turn, and calls `check` after each.
  void kill_successors(const std::function<void()>& check) const;

  Scratch folder;
  std::unique_ptr<Verbena> daemon;
};

/// Two guests on the devices a and b, between which a thread keeps sends, writes and atomics going.
/// It checks every byte, completion and interrupt.
class BusyGuests {
 public:
  BusyGuests(const Scratch& folder, const std::string& model);
  ~BusyGuests();

  /// Waits until some more rounds have been checked.
  void check_progress();

 private:
  void run_round(std::uint64_t round);

  const verbena_setting model_;
  AttachedGuest a_;
  AttachedGuest b_;
  std::unique_ptr<driver::Mr> source_;
  std::unique_ptr<driver::Mr> target_;
  std::atomic<std::uint64_t> rounds_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::future<void> thread_;
};

}  // namespace verbena::test
