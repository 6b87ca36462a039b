#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backend/capture/capture.hpp"

namespace verbena::control {

struct CaptureOptions {
  std::string socket;  // that of the one running daemon if empty
  std::string file;    // "-" is standard output
  std::string device;  // any if empty
  std::optional<std::uint32_t> qp;
  std::uint32_t snap_length = capture::Capture::most_snap_length;
  std::uint64_t count = UINT64_MAX;  // of packets
};

/// `verbena capture`. It ends at SIGINT or SIGTERM, or when the daemon does.
Result<> run_capture(const CaptureOptions& options);

}  // namespace verbena::control
