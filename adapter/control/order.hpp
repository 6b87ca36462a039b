#pragma once

// What `verbena fault` and `verbena capture` say to the control socket: a line that names the kind,
// and then a fixed number of fields, each ended by a zero byte. The answer is one line, which is
// `order_done` or the cause of a refusal. A capture's pcapng follows that line, until the client
// shuts down its side.

#include <optional>
#include <string>
#include <vector>

namespace verbena::control {

struct OrderKind {
  std::string_view line;
  std::size_t field_count;
};

/// The device, and the action.
inline constexpr OrderKind fault_order{"verbena fault 1\n", 2};
/// The device and the QP, either of which may be empty, and the snap length.
inline constexpr OrderKind capture_order{"verbena capture 1\n", 3};

/// Not an order: after this line the client talks to the daemon itself, as daemon/succession.hpp
/// says.
inline constexpr std::string_view take_over_line = "verbena take-over\n";

inline constexpr std::string_view order_done = "done";

inline std::string encode_order(const OrderKind& kind, const std::vector<std::string>& fields) {
  std::string bytes(kind.line);
  for (const std::string& field : fields) bytes.append(field).push_back('\0');
  return bytes;
}

/// Empty unless `bytes` hold a whole order of this kind.
inline std::optional<std::vector<std::string>> decode_order(const OrderKind& kind,
                                                            std::string_view bytes) {
  if (!bytes.starts_with(kind.line)) return std::nullopt;
  bytes.remove_prefix(kind.line.size());
  std::vector<std::string> fields;
  while (fields.size() < kind.field_count) {
    const std::size_t end = bytes.find('\0');
    if (end == std::string_view::npos) return std::nullopt;
    fields.emplace_back(bytes.substr(0, end));
    bytes.remove_prefix(end + 1);
  }
  return fields;
}

}  // namespace verbena::control
