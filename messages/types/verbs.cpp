#include "messages/types/verbs.hpp"

#include <array>

namespace verbena {

std::string_view to_string(QpType type) {
  switch (type) {
    case QpType::gsi: return "GSI";
    case QpType::rc: return "RC";
    case QpType::uc: return "UC";
    case QpType::ud: return "UD";
    case QpType::xrc_send: return "XRC_SEND";
    case QpType::xrc_receive: return "XRC_RECV";
    case QpType::key_loader: return "UMR";
  }
  return "unknown";
}

std::string_view to_string(QpState state) {
  constexpr std::array names{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERROR"};
  return names.at(raw(state));
}

std::string_view to_string(Opcode opcode) {
  switch (opcode) {
    case Opcode::write: return "write";
    case Opcode::write_with_immediate: return "write with immediate";
    case Opcode::send: return "send";
    case Opcode::send_with_immediate: return "send with immediate";
    case Opcode::read: return "read";
    case Opcode::compare_swap: return "compare-and-swap";
    case Opcode::fetch_add: return "fetch-and-add";
    case Opcode::send_with_invalidate: return "send with invalidate";
    case Opcode::local_invalidate: return "local invalidate";
    case Opcode::change_key: return "registration or bind";
    case Opcode::no_operation: return "no-op";
  }
  return "unknown";
}

std::string_view to_string(Status status) {
  switch (status) {
    case Status::success: return "success";
    case Status::local_length: return "local_length";
    case Status::local_qp_operation: return "local_qp_operation";
    case Status::local_protection: return "local_protection";
    case Status::flushed: return "flushed";
    case Status::memory_management: return "memory_management";
    case Status::bad_response: return "bad_response";
    case Status::local_access: return "local_access";
    case Status::remote_invalid_request: return "remote_invalid_request";
    case Status::remote_access: return "remote_access";
    case Status::remote_operation: return "remote_operation";
    case Status::retries_exceeded: return "retries_exceeded";
    case Status::rnr_retries_exceeded: return "rnr_retries_exceeded";
    case Status::fatal: return "fatal";
    case Status::general: return "general";
  }
  return "unknown";
}

}  // namespace verbena
