#include "daemon/background.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

namespace verbena {

Result<Background> Background::enter() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("cannot make a pipe");
  const UniqueFd from_child(ends[0]);
  Background made;
  made.to_parent_ = UniqueFd(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) return system_failure("cannot go into the background");
  if (child == 0) {
    ::setsid();
    return made;
  }
  made.to_parent_ = {};
  if (char ready = 0; ::read(from_child.get(), &ready, 1) == 1) ::_exit(EXIT_SUCCESS);
  int status = 0;
  const bool has_exited = ::waitpid(child, &status, 0) == child && WIFEXITED(status);
  ::_exit(has_exited ? WEXITSTATUS(status) : EXIT_FAILURE);
}

void Background::let_parent_go() {
  if (const UniqueFd pipe = std::move(to_parent_)) std::ignore = ::write(pipe.get(), "", 1);
}

}  // namespace verbena
