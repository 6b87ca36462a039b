#pragma once

#include <functional>
#include <vector>

#include "device/pci/interrupt_fd.hpp"
#include "device/pci/pci_config.hpp"

namespace verbena {

struct InterruptWiring {
  /// Otherwise the VMM emulates the table and its masks.
  bool device_owns_table = false;
  /// For a vector with no eventfd. May be empty.
  std::function<void(std::uint32_t vector, std::uint64_t address, std::uint32_t data)> callback;
};

/// The function's vectors. One that is raised while anything masks it, or while it leads nowhere,
/// stays pending and is sent as soon as it can be.
class Interrupts {
 public:
  Interrupts(const PciLayout& layout, InterruptWiring wiring);

  void raise(std::uint32_t vector);
  void set_eventfd(std::uint32_t vector, std::shared_ptr<const InterruptFd> fd);

  /// A mask of the model's own, besides that of MSI-X: a bit for each vector.
  std::uint32_t mask() const { return mask_; }
  void set_mask(std::uint32_t mask);

  /// Config space has changed.
  void follow(const PciConfig& config);
  std::uint64_t read_bar(std::uint32_t offset, std::uint32_t size) const;
  void write_bar(std::uint32_t offset, std::uint32_t size, std::uint64_t value);

  /// While the device is paused, vectors stay pending.
  void set_paused(bool paused);
  /// `follow` comes after a load.
  void persist(Archive& archive);

  void drop_pending() { pending_ = 0; }
  void reset_table();

  std::uint64_t sent() const { return sent_; }

 private:
  static constexpr std::uint32_t entry_size = 16;

  std::size_t table_size() const { return entry_size * eventfds_.size(); }
  void send_pending();
  bool send(std::uint32_t vector) const;

  InterruptWiring wiring_;
  std::uint32_t pending_offset_;
  std::vector<std::shared_ptr<const InterruptFd>> eventfds_;  // by vector
  MaskedBytes<std::size_t{entry_size} * PciLayout::max_vectors> table_;
  std::uint32_t mask_ = 0;
  std::uint32_t pending_ = 0;
  bool function_open_ = false;
  bool bus_master_ = true;
  bool paused_ = false;
  std::uint64_t sent_ = 0;
};

}  // namespace verbena
