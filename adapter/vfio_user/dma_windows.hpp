#pragma once

#include <map>

#include "adapter/include/verbena.h"
#include "adapter/vfio_user/memory_files.hpp"
#include "adapter/vfio_user/protocol.hpp"
#include "base/parcel.hpp"

namespace verbena::vfio_user {

/// The guest memory that one VMM has lent to a device.
class DmaWindows {
 public:
  /// The protocol's default, and the most that QEMU accepts.
  static constexpr std::size_t most_windows = 65'535;

  DmaWindows(verbena_device* device, Tripwire& tripwire)
      : device_(device), tripwire_(tripwire), files_(tripwire) {}
  DmaWindows(const DmaWindows&) = delete;
  DmaWindows& operator=(const DmaWindows&) = delete;
  ~DmaWindows() { unmap_all(); }

  /// A window with no descriptor (`fd` is -1), such as a ROM, is noted but stays out of reach.
  Result<> map(const DmaMap& request, int fd);
  /// Removes each window inside the range, which must not cut one.
  Result<> unmap(std::uint64_t address, std::uint64_t size);
  void unmap_all();
  /// Removes each window, and leaves the slow part, the end of the mappings, to the caller.
  MemoryFiles withdraw_all();

  /// Whether a word that the guest has set to other than zero does not show here, since its window
  /// has no descriptor or the VMM keeps its writes private.
  bool hides_word_at(std::uint64_t address) const;

  void pack(Parcel& parcel) const;
  Result<> unpack(Parcel& parcel);

 private:
  struct Window {
    std::uint64_t size = 0;
    std::uint64_t offset = 0;  // in its file
    std::uint32_t flags = 0;
    std::span<std::byte> host;  // empty with no descriptor
  };
  using Windows = std::map<std::uint64_t, Window>;

  Result<> share(Window& window, const DmaMap& request, int fd);
  Windows::const_iterator holding(std::uint64_t address) const;
  void take_from_device(const Windows::value_type& window) const;
  void remove(Windows::const_iterator first, Windows::const_iterator last);

  verbena_device* device_;
  Tripwire& tripwire_;
  MemoryFiles files_;
  Windows windows_;
};

}  // namespace verbena::vfio_user
