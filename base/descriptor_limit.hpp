#pragma once

#include <sys/resource.h>

namespace verbena {

/// Each device takes some descriptors, and the usual soft limit is only 1024.
inline void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace verbena
