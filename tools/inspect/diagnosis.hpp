#pragma once

// Why a queue is stuck or has failed, in words.

#include "tools/inspect/network.hpp"

namespace verbena::inspect {

struct Problem {
  std::string_view kind;  // for programs; docs/inspector.md lists them
  std::string text;
};
using Problems = std::vector<Problem>;

/// "QP 7 on b" within this process, and otherwise "QP 7 at 10.0.0.2".
std::string peer_name(const QpReport& qp, const Peer& peer);

Problems diagnose(const QpReport& qp, const control::DeviceSnapshot& device,
                  const Network& network);
Problems diagnose(const CqReport& cq);
Problems diagnose(const SrqReport& srq);
Problems diagnose(const control::DeviceSnapshot& device, const control::Snapshot& snapshot);

}  // namespace verbena::inspect
