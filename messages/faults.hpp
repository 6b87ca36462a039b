// The faults that a device can be given while it runs. docs/faults.md describes each.
#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "messages/types/backend_settings.hpp"

namespace verbena::fault {

struct SetCable {
  bool plugged = false;
};

struct CutOff {
  std::variant<DeviceId, GidPrefix> peer;
};

struct Heal {
  std::optional<DeviceId> only;
};

struct QpError {
  QpNumber qp{};
};

struct CqError {
  CqHandle cq{};
};

struct DeviceFatal {};

/// None of them frees anything: a driver gives the memory away whatever a destroy answers.
enum class Command : std::uint8_t {
  alloc_pd,
  reg_mr,
  create_cq,
  resize_cq,
  create_srq,
  modify_srq,
  query_srq,
  create_qp,
  modify_qp,
  query_qp,
  attach_mcast,
  add_gid,
};

constexpr bool is_known(Command command) { return command <= Command::add_gid; }

struct FailNext {
  Command command{};
  std::uint32_t count = 1;
};

struct ChangeSettings {
  std::function<void(FaultSettings&)> change;
};

using Action =
    std::variant<SetCable, CutOff, Heal, QpError, CqError, DeviceFatal, FailNext, ChangeSettings>;

}  // namespace verbena::fault

namespace verbena::msg {

/// To the adapter, which passes it on to the device. Answered once the fault is in force.
struct InjectFault {
  fault::Action action;
  std::string words;  // for the log; empty if it need not be logged
};

}  // namespace verbena::msg
