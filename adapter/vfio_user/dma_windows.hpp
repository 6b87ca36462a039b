#pragma once

#include <map>
#include <optional>

#include "adapter/verbena.h"
#include "adapter/vfio_user/protocol.hpp"
#include "adapter/vfio_user/truncation.hpp"
#include "messages/mapping.hpp"

namespace verbena::vfio_user {

/// The guest memory that one VMM has lent to a device.
class DmaWindows {
 public:
  // So that one VMM cannot use up the mappings or the address space of the process.
  static constexpr std::size_t most_windows = 1024;
  static constexpr std::uint64_t most_bytes = std::uint64_t{4} << 40;

  DmaWindows(verbena_device* device, Tripwire& tripwire) : device_(device), tripwire_(tripwire) {}
  DmaWindows(const DmaWindows&) = delete;
  DmaWindows& operator=(const DmaWindows&) = delete;
  ~DmaWindows() { unmap_all(); }

  /// A window with no descriptor (`fd` is -1), such as a ROM, is noted but stays out of reach.
  Result<> map(const DmaMap& request, int fd);
  /// Removes each window inside the range, which must not cut one.
  Result<> unmap(std::uint64_t address, std::uint64_t size);
  void unmap_all();

  /// Whether a word that the guest has set to other than zero does not show here, since its window
  /// has no descriptor or the VMM keeps its writes private.
  bool hides_word_at(std::uint64_t address) const;

 private:
  struct Window {
    std::uint64_t size = 0;
    Mapping mapping;
    std::optional<WatchedRange> watch;
  };
  using Windows = std::map<std::uint64_t, Window>;

  Result<> share(Window& window, const DmaMap& request, int fd);
  Windows::const_iterator holding(std::uint64_t address) const;
  void remove(Windows::const_iterator first, Windows::const_iterator last);

  verbena_device* device_;
  Tripwire& tripwire_;
  Windows windows_;
  std::uint64_t mapped_bytes_ = 0;
};

}  // namespace verbena::vfio_user
