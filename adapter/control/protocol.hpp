#pragma once

// What `verbena inspect` and the control socket say to each other: one request, ended by a
// shutdown, and one snapshot, ended by a close. Both begin with a line that names the version.
// Version 2 adds details after all that version 1 has. An answer has its request's version.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "messages/types/reports.hpp"
#include "messages/types/trace.hpp"

namespace verbena::control {

inline constexpr std::size_t max_request_size = 4096;
inline constexpr std::uint32_t max_patience_ms = 600'000;

struct Request {
  std::uint32_t patience_ms = 1000;  // for the actors' answers
  std::optional<TraceScope> trace;   // asks for traces in the place of reports
  std::string traced_device;         // all if empty
  bool detailed = false;             // version 2
};

struct TracedMessage {
  std::uint64_t unix_ns = 0;
  ActorName actor;
  std::string message;
  std::uint32_t mailbox_depth = 0;
};

struct Trace {
  bool scope_changed = false;
  std::vector<TracedMessage> messages;
};

/// What is known of a device without asking it.
struct DeviceLabel {
  std::string name;
  std::string backend;
  std::string fabric;
  WorkerId worker{};
};

/// A device that did not answer in time has neither a report nor a trace.
struct DeviceSnapshot {
  DeviceLabel label;
  std::shared_ptr<DeviceReport> report;
  std::optional<Trace> trace;
};

struct WorkerSnapshot {
  bool answered = false;
};

struct Snapshot {
  std::uint32_t pid = 0;
  std::uint64_t uptime_ns = 0;
  std::vector<WorkerSnapshot> workers;
  std::vector<DeviceSnapshot> devices;
  bool detailed = false;  // with Ethernet ports, the failures of QPs, and findings
};

std::string encode(Request request);
std::string encode(Snapshot snapshot);
Result<Request> decode_request(std::string_view bytes);
Result<Snapshot> decode_snapshot(std::string_view bytes);

/// The answer to a request that cannot be read. It tells a client of another version so.
std::string_view version_line();

}  // namespace verbena::control
