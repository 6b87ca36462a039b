#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "messages/types/backend_settings.hpp"
#include "messages/types/finding.hpp"
#include "messages/types/gid.hpp"
#include "messages/types/limits.hpp"

namespace verbena {

struct RuntimeSettings {
  std::uint32_t workers = 1;
  std::vector<std::uint32_t> worker_cpus;  // worker N runs on entry N modulo the size
  std::chrono::microseconds spin{50};      // how long a worker looks for more work before it sleeps
  LogLevel log_level = LogLevel::info;
  std::string control_socket;  // none if empty
  bool allow_capture = false;
};

enum class DoorbellMode : std::uint8_t { trap, poll };

struct DeviceSettings {
  std::string name;  // empty gives device0, device1, …
  ModelKind model = ModelKind::pvrdma;
  std::string fabric = "default";
  std::optional<std::uint64_t> node_guid;    // random if empty
  std::optional<std::uint32_t> worker;       // in turn if empty
  std::vector<GidPrefix> allowed_addresses;  // any if empty
  DoorbellMode doorbells = DoorbellMode::trap;
  Limits limits;
  BackendSettings backend;
  bool log_keys = false;
  SanitizerSettings sanitizer;
  std::set<std::string, std::less<>> given;  // the keys that do not follow the model's defaults
};

}  // namespace verbena
