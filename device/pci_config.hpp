#pragma once

#include "device/masked_bytes.hpp"
#include "messages/limits.hpp"

namespace verbena {

inline constexpr std::uint32_t pci_config_size = 256;

/// The size of each BAR: MSI-X, registers and doorbells.
std::array<std::uint64_t, 3> bar_sizes(const Limits& limits);

/// The function's configuration space, as after a reset. It has MSI-X and no other interrupt.
class PciConfig : public MaskedBytes<pci_config_size> {
 public:
  explicit PciConfig(const Limits& limits);

  /// MSI-X is enabled, and the function is not masked.
  bool msix_open() const;
};

}  // namespace verbena
