#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/estate.hpp"
#include "daemon/predecessor.hpp"
#include "daemon/reporter.hpp"
#include "daemon/signals.hpp"
#include "daemon/successor.hpp"

namespace verbena {

/// A runtime and its endpoints. One thread owns it.
class Daemon {
 public:
  using ConfigSource = std::function<Result<DaemonConfig>()>;

  explicit Daemon(DaemonConfig config);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  /// Once this has succeeded, every socket listens.
  Result<> start();
  /// In place of `start`. It calls `confine` before the pause. A failure ends the process.
  void succeed(Predecessor predecessor, const std::function<Result<>()>& confine);
  void report_ready();
  /// Serves until it is told to stop. Having handed over, it ends the process.
  void run(const Signals& signals, const ConfigSource& read_config);

 private:
  Result<> start_runtime();
  Result<> start_control();
  Result<> inherit(Predecessor& predecessor, const std::function<Result<>()>& confine);
  void hand_over(UniqueFd socket);
  /// Returns false if it has lost nothing by failing, and is to serve on.
  bool store_for_restart();
  /// With no destructor run, since another process uses what those would tidy away.
  [[noreturn]] void leave(int status);
  DaemonServices services() { return {runtime_, reporter_, log_}; }

  /// Makes the endpoints those of `wanted`, or else changes nothing.
  Result<> change_to(const DaemonConfig& wanted, bool is_start);
  void reload(const ConfigSource& read_config);
  /// Returns the status for systemd.
  std::string report_refusal(const Error& cause);
  /// Returns once there is a signal or a successor.
  void accept_until_called(const Signals& signals);

  const DaemonConfig first_config_;
  Reporter reporter_;
  Log log_;
  verbena_runtime* runtime_ = nullptr;
  std::string control_path_;  // empty for none
  std::string first_status_;
  Doorway doorway_;
  Estate estate_;
};

}  // namespace verbena
