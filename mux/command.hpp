#pragma once

#include <cstdint>
#include <string>

#include "mux/protocol.hpp"

namespace verbena {

struct MuxOptions {
  std::string device;
  std::uint32_t port = 1;
  std::string socket_prefix{mux::default_socket_prefix};
};

/// `verbena mux`. Serves until SIGINT or SIGTERM, and returns the exit status.
int run_mux(const MuxOptions& options);

}  // namespace verbena
