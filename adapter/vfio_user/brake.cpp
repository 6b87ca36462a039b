#include "adapter/vfio_user/brake.hpp"

#include <csignal>

namespace verbena::vfio_user {
namespace {

using namespace std::chrono_literals;

constexpr int interrupting_signal = SIGURG;  // which does nothing by default either

}  // namespace

void Brake::enrol() {
  struct sigaction action {};  // with no SA_RESTART
  action.sa_handler = [](int) {};
  ::sigaction(interrupting_signal, &action, nullptr);
  sigaddset(&action.sa_mask, interrupting_signal);
  ::pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, nullptr);
  const std::lock_guard lock(mutex_);
  thread_ = ::pthread_self();
}

void Brake::become(State state) {
  const std::lock_guard lock(mutex_);
  state_ = state;
  changed_.notify_all();
}

void Brake::go_on() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !is_on_; });
  state_ = State::working;
}

void Brake::apply() {
  const std::lock_guard lock(mutex_);
  is_on_ = true;
  interrupt();
}

bool Brake::await_rest() {
  constexpr auto period = 500us;
  constexpr int most_periods = 500ms / period;
  std::unique_lock lock(mutex_);
  int periods = 0;
  while (!changed_.wait_for(lock, period, [this] { return state_ == State::resting; })) {
    if (state_ == State::examining && ++periods == most_periods) {
      state_ = State::resting;
      return false;
    }
    interrupt();  // the last signal may have come just before the call that sleeps
  }
  return true;
}

void Brake::release() {
  const std::lock_guard lock(mutex_);
  is_on_ = false;
  changed_.notify_all();
}

void Brake::interrupt() const {
  if (thread_ && state_ == State::working) ::pthread_kill(*thread_, interrupting_signal);
}

}  // namespace verbena::vfio_user
