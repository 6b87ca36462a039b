#pragma once

#include <optional>

#include "backend/roce/netdev/tap_detour.hpp"
#include "base/parcel.hpp"
#include "messages/types/backend_settings.hpp"

namespace verbena::roce {

/// A device's place on the host's network: a packet socket that sees the guest's RoCEv2 frames, and
/// the rules that keep them from every IP stack. Only `open` needs privileges.
struct Attachment {
  /// `parcel` is as in `Holdings`.
  static Result<Attachment> open(const BackendSettings& settings, Parcel& parcel);

  Mtu largest_mtu{};
  std::optional<MacAddress> mac;  // to send from; empty if the guest is to tell
  std::unique_ptr<TapDetour> detour;
  UniqueFd drop_rule;
  UniqueFd socket;
  UniqueFd socket_again;      // epoll takes one watch for each descriptor
  bool is_inherited = false;  // then its frames are the predecessor's until the device resumes
};

}  // namespace verbena::roce
