#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace verbena::vfio_user {

/// Brings a VMM's thread to rest between two steps. The thread sleeps in its socket, where only a
/// signal reaches it; to poll first would cost each doorbell a system call.
class Brake {
 public:
  enum class State : std::uint8_t {
    working,
    examining,  // in a call on a VMM's descriptor, with its message not yet answered
    resting     // what it owns is in order, and it will leave that alone while the brake is on
  };

  // For the thread. It is `resting` when it ends.
  void enrol();
  void become(State state);
  /// Goes from `resting` to `working`, once the brake is off.
  void go_on();
  void yield() {
    if (!is_on_) return;
    become(State::resting);
    go_on();
  }

  // For one other thread.
  void apply();
  /// False if the thread is stuck in `examining`, and is given up.
  bool await_rest();
  void release();

 private:
  void interrupt() const;

  std::atomic<bool> is_on_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  State state_ = State::working;
  std::optional<pthread_t> thread_;
};

}  // namespace verbena::vfio_user
