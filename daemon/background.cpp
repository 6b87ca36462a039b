#include "daemon/background.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <utility>

namespace verbena {

Result<Background> Background::enter() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("cannot make a pipe");
  const pid_t child = ::fork();
  if (child < 0) return system_failure("cannot go into the background");
  if (child > 0) {
    ::close(ends[1]);
    ::waitpid(child, nullptr, 0);
    char ready = 0;
    ::_exit(::read(ends[0], &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  ::close(ends[0]);
  ::setsid();

  // systemd waits for a daemon to stop only if it was the parent when it learnt of that daemon.
  const pid_t between = ::getpid();
  const pid_t daemon = ::fork();
  if (daemon < 0) return system_failure("cannot go into the background");
  if (daemon > 0) ::_exit(EXIT_SUCCESS);
  while (::getppid() == between) ::poll(nullptr, 0, 1);

  Background made;
  made.to_parent_ = ends[1];
  return made;
}

void Background::let_parent_go() {
  if (to_parent_ < 0) return;
  std::ignore = ::write(to_parent_, "", 1);
  ::close(std::exchange(to_parent_, -1));
}

}  // namespace verbena
