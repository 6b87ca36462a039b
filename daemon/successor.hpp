#pragma once

// The old daemon's side of daemon/succession.hpp.

#include <deque>
#include <mutex>

#include "daemon/estate.hpp"

namespace verbena {

/// Where the control socket's thread leaves successors for the daemon's.
class Doorway {
 public:
  Result<> open();
  /// Readable while one waits.
  int fd() const { return bell_.get(); }
  void put(UniqueFd socket);
  /// Empty if none waits.
  UniqueFd take();

 private:
  UniqueFd bell_;
  std::mutex mutex_;
  std::deque<UniqueFd> sockets_;
};

/// A process that may want this daemon's devices.
class Successor {
 public:
  explicit Successor(UniqueFd socket);

  pid_t pid() const { return peer_.pid; }
  /// True if the estate is now the successor's, and false if that only looked. After a failure
  /// all runs as before.
  Result<bool> receive(const Estate& estate);
  /// Returns the length of the pause.
  std::chrono::nanoseconds await_resume() const;

 private:
  Result<> prepare(const Estate& estate) const;
  Result<> await_commit(const Estate& estate) const;

  UniqueFd socket_;
  ucred peer_;
  std::chrono::nanoseconds stopped_at_{};
};

/// Leaves the estate with systemd. After a failure all runs as before.
Result<> store_estate(const Estate& estate);

}  // namespace verbena
