#pragma once

#include "device/pci/masked_bytes.hpp"
#include "device/pci/pci_layout.hpp"

namespace verbena {

inline constexpr std::uint32_t pci_config_size = 256;

/// What a read gives that no device answers.
constexpr std::uint64_t unclaimed_read(std::uint32_t size) { return ~0ULL >> (64 - 8 * size); }

/// The function's configuration space, as after a reset. It has MSI-X and no other interrupt.
///
/// Bus Master and Memory Space count as on until a write first sets them, since a VMM that keeps
/// the command register to itself never does. For Memory Space, which guards no guest's memory and
/// which the VMM's own decoding obeys too, that begins again at each reset.
class PciConfig {
 public:
  explicit PciConfig(const PciLayout& layout);

  std::uint64_t read(std::uint32_t offset, std::uint32_t size) const {
    return bytes_.read(offset, size);
  }
  void write(std::uint32_t offset, std::uint32_t size, std::uint64_t value);
  void reset();
  void persist(Archive& archive) {
    bytes_.persist(archive);
    archive(commands_ever_set_, msix_withdrawn_);
  }

  /// It may touch guest memory and raise interrupts.
  bool bus_master() const;
  /// It answers accesses to its BARs.
  bool memory_space() const;
  /// MSI-X is enabled, and the function is not masked.
  bool msix_open() const;
  /// MSI-X was enabled and is no longer, as when another kernel has enumerated the bus.
  bool msix_withdrawn() const { return msix_withdrawn_; }

 private:
  bool command_allows(std::uint16_t bit) const;
  std::uint64_t msix_control() const;

  MaskedBytes<pci_config_size> bytes_;
  MaskedBytes<pci_config_size> after_reset_;
  std::uint16_t commands_ever_set_ = 0;
  bool msix_withdrawn_ = false;
};

}  // namespace verbena
