#include "daemon/signals.hpp"

#include <sys/signalfd.h>

#include <csignal>

#include "adapter/vfio_user/truncation.hpp"

namespace verbena {
namespace {

void on_bus_error(int, siginfo_t* info, void*) {
  const int saved = errno;
  const bool is_fault = info->si_code > 0;  // and not a signal that someone sent
  if (!is_fault || !vfio_user::absorb_bus_error(info->si_addr)) {
    std::signal(SIGBUS, SIG_DFL);
    std::raise(SIGBUS);
  }
  errno = saved;
}

}  // namespace

Result<Signals> Signals::take_over() {
  std::signal(SIGPIPE, SIG_IGN);
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);

  sigset_t orders;
  sigemptyset(&orders);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&orders, number);
  ::pthread_sigmask(SIG_BLOCK, &orders, nullptr);
  UniqueFd fd(::signalfd(-1, &orders, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) return system_failure("cannot watch signals");
  return Signals(std::move(fd));
}

std::optional<Order> Signals::next() const {
  signalfd_siginfo info{};
  if (::read(fd(), &info, sizeof info) != sizeof info) return std::nullopt;
  if (info.ssi_signo == SIGHUP) return Order::reload;
  if (info.ssi_signo == SIGUSR2) return Order::restart;
  return info.ssi_signo == SIGUSR1 ? Order::report : Order::stop;
}

}  // namespace verbena
