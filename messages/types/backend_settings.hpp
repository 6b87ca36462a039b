#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "messages/types/fault.hpp"
#include "messages/types/gid.hpp"

namespace verbena {

enum class ModelKind : std::uint8_t { pvrdma, mlx5 };
constexpr const char* name_of(ModelKind model) {
  return model == ModelKind::mlx5 ? "mlx5" : "pvrdma";
}

enum class BackendKind : std::uint8_t { local, roce, verbs };

/// What the guest's work requests suffer on purpose. Each share lies between 0 and 1.
struct FaultSettings {
  std::uint64_t seed = 0;
  std::uint32_t spared = 0;  // requests at the start of each QP
  double drop = 0;
  double delay = 0;
  double fail = 0;
  std::chrono::microseconds longest_delay{1000};
  Fault error = Fault::injected;
};

/// The settings that choose a device's backend and that the backend reads.
struct BackendSettings {
  BackendKind kind = BackendKind::local;
  std::string netdev;
  FaultSettings faults;
  std::optional<bool> fast_registration;  // if empty, offered where it is safe

  std::optional<MacAddress> mac;  // of the guest's NIC

  // The way out for the frames of a card with an Ethernet port: at most one is set.
  std::string ethernet_tap;
  std::string ethernet_socket;

  // roce
  std::uint64_t socket_buffer = std::uint64_t{4} << 20;
  bool segmentation_offload = true;

  // verbs
  std::string ibdev;  // the first device if empty
  std::uint8_t ibport = 1;
  std::string mux_socket;  // where `verbena mux` listens by default, if empty
  bool manage_addresses = false;
};

}  // namespace verbena
