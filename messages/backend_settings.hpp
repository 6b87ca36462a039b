#pragma once

#include <cstdint>
#include <string>

namespace verbena {

enum class BackendKind : std::uint8_t { local };

/// The settings that choose a device's backend and that the backend reads.
struct BackendSettings {
  BackendKind kind = BackendKind::local;
  std::string netdev;
};

}  // namespace verbena
