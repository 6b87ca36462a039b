#pragma once

#include <atomic>
#include <cstring>
#include <map>
#include <span>
#include <vector>

#include "base/mapping.hpp"
#include "base/result.hpp"
#include "messages/types/ids.hpp"
#include "messages/types/region.hpp"

namespace verbena {

/// Copies a value out of guest memory. The barrier keeps the compiler from going back to the
/// original, which the guest may change between a check and a use.
template <class T>
T read_once(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  asm volatile("" : "+m"(value));
  return value;
}

/// The memory that the VMM has lent, by guest address.
class GuestMemory {
 public:
  static constexpr std::size_t max_windows = 65'535;  // virtio-mem lends each block alone

  struct Window {
    GuestAddress address{};
    std::span<std::byte> host;
    bool writable = true;
    Mapping owned;
    RegionPtr region;  // all of it, for DMA keys
  };

  Result<> map(GuestAddress address, std::span<std::byte> host, bool writable, Mapping owned);
  /// Removes the windows inside the range and revokes their regions. The caller keeps them until
  /// nothing can be copying.
  Result<std::vector<Window>> unmap(GuestAddress address, std::uint64_t size);

  const std::map<GuestAddress, Window>& windows() const { return windows_; }
  const Window* window_at(GuestAddress address, Use use) const;
  /// Null unless one window holds all of it.
  std::byte* host_address(GuestAddress address, std::uint64_t size, Use use) const;

 private:
  std::map<GuestAddress, Window> windows_;
};

}  // namespace verbena
