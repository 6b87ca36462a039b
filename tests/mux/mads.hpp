#pragma once

// CM MADs laid out by hand, from the offsets of the InfiniBand specification.

#include <cstring>

#include "mux/cm.hpp"

namespace verbena::mux {

inline Gid gid(std::string_view text) { return Gid::parse(text).value(); }

inline Mad cm_mad(CmAttribute attribute, std::uint32_t first_id, std::uint32_t second_id = 0) {
  Mad mad{std::byte{1}, std::byte{7}, std::byte{2}, std::byte{3}};
  mad[17] = static_cast<std::byte>(attribute);
  for (unsigned i = 0; i < 4; ++i) {
    mad[27 - i] = static_cast<std::byte>(first_id >> 8 * i);
    mad[31 - i] = static_cast<std::byte>(second_id >> 8 * i);
  }
  return mad;
}

inline Mad req_mad(std::uint32_t id, const Gid& destination) {
  Mad mad = cm_mad(CmAttribute::req, id);
  std::memcpy(&mad[96], destination.bytes.data(), 16);
  return mad;
}

}  // namespace verbena::mux
