#pragma once

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <filesystem>

namespace verbena::test {

/// How many descriptors a process has open, for the tests that look for leaks.
inline std::size_t open_descriptors(pid_t process) {
  std::size_t count = 0;
  for (const auto& fd : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", process))) {
    struct stat status {};
    if (::stat(fd.path().c_str(), &status) != 0) continue;  // closed since it was listed
#ifdef VERBENA_SANITIZED
    // UBSan opens a pipe for a moment, on any thread, to probe memory.
    if (S_ISFIFO(status.st_mode)) continue;
#endif
    ++count;
  }
  return count;
}

}  // namespace verbena::test
