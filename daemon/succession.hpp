#pragma once

// How a daemon hands over. The successor connects to the control socket and sends
// `control::take_over_line`. Then the two take turns with parcels, each of which names its step:
//
//   greeting    The predecessor's sockets. A client that only looks for a daemon stops here.
//   request     The successor wants the devices.
//   inventory   What does not change while they run: `Estate::inventory`.
//   prepared    The successor has made its devices, and they touch nothing.
//   state       The predecessor has paused: `Estate::stop_and_pack`.
//
// Then the successor sends `commit`, and from that moment the devices are its own. It resumes them,
// and closes the socket. Either may send `refusal` in place of a step. For a restart, the inventory
// and the state wait in a socket that systemd keeps.

#include "daemon/parcel_post.hpp"

namespace verbena::succession {

/// In the inventory. It rises only if an older successor would misread the parcels, and each
/// release reads all earlier ones.
inline constexpr std::uint64_t version = 1;

/// Not a parcel, which the predecessor could fail to receive after it had been sent.
inline constexpr char commit = '!';

/// For a step for which no guest waits.
inline constexpr std::chrono::seconds patience{20};

inline Result<> send(int socket, const std::string& step, Parcel parcel = {}) {
  parcel.put("step", step);
  return send_parcel(socket, parcel);
}

inline void refuse(int socket, const Error& cause) {
  std::ignore = send(socket, "refusal", {.values = {{"cause", cause.message}}});
}

inline Result<Parcel> expect(int socket, std::string_view step,
                             std::chrono::nanoseconds wait = patience) {
  auto parcel = receive_parcel(socket, wait);
  if (!parcel || parcel->text("step") == step) return parcel;
  if (parcel->text("step") == "refusal") return failure("{}", parcel->text("cause"));
  return failure("the other daemon sent another step than {}", step);
}

/// The same clock in every process.
inline std::chrono::nanoseconds now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

}  // namespace verbena::succession
