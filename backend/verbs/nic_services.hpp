#pragma once

#include "backend/verbs/nic_fast_keys.hpp"
#include "backend/verbs/nic_queues.hpp"

namespace verbena {

/// What tells one address handle from another.
struct AddressKey {
  const ibv_pd* pd;
  Gid source;
  Gid destination;
  std::uint32_t flow_label;
  std::uint8_t hop_limit;
  std::uint8_t traffic_class;
  auto operator<=>(const AddressKey&) const = default;
};

using AddressHandles = NicCache<AddressKey, ibv_ah>;

/// The parts of the backend that its transports use.
struct NicServices {
  NicDevice& device;
  SgeMaker& memory;
  KeyBinder& fast_keys;
  CompletionRoute& queues;
  AddressHandles& address_handles;
};

}  // namespace verbena
