#include "device/pci/interrupts.hpp"

#include <linux/pci_regs.h>

namespace verbena {

Interrupts::Interrupts(const PciLayout& layout, InterruptWiring wiring)
    : wiring_(std::move(wiring)),
      pending_offset_(layout.msix_pending_offset),
      eventfds_(layout.vector_count) {
  reset_table();
}

void Interrupts::raise(std::uint32_t vector) {
  pending_ |= 1U << vector;
  send_pending();
}

void Interrupts::set_eventfd(std::uint32_t vector, std::shared_ptr<const InterruptFd> fd) {
  eventfds_.at(vector) = std::move(fd);
  send_pending();
}

void Interrupts::set_mask(std::uint32_t mask) {
  mask_ = mask;
  send_pending();
}

void Interrupts::follow(const PciConfig& config) {
  function_open_ = config.msix_open();
  bus_master_ = config.bus_master();
  send_pending();
}

std::uint64_t Interrupts::read_bar(std::uint32_t offset, std::uint32_t size) const {
  if (offset == pending_offset_) return pending_;
  return offset + size <= table_size() ? table_.read(offset, size) : 0;
}

void Interrupts::write_bar(std::uint32_t offset, std::uint32_t size, std::uint64_t value) {
  if (offset + size <= table_size()) table_.write(offset, size, value);
  send_pending();
}

void Interrupts::reset_table() {
  for (std::uint32_t entry = 0; entry < table_size(); entry += entry_size) {
    table_.define(entry + PCI_MSIX_ENTRY_LOWER_ADDR, 8, 0, ~std::uint64_t{3});
    table_.define(entry + PCI_MSIX_ENTRY_DATA, 4, 0, ~0U);
    table_.define(entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 4, PCI_MSIX_ENTRY_CTRL_MASKBIT,
                  PCI_MSIX_ENTRY_CTRL_MASKBIT);
  }
}

void Interrupts::set_paused(bool paused) {
  paused_ = paused;
  send_pending();
}

void Interrupts::persist(Archive& archive) {
  table_.persist(archive, table_size());
  archive.at_most(pending_, (std::uint64_t{1} << eventfds_.size()) - 1,
                  "the set of pending vectors");
  archive(mask_, sent_);
}

void Interrupts::send_pending() {
  if (!bus_master_ || paused_) return;
  for (std::uint32_t vector = 0; vector < eventfds_.size(); ++vector) {
    if (((pending_ & ~mask_) >> vector & 1) == 0 || !send(vector)) continue;
    pending_ &= ~(1U << vector);
    ++sent_;
  }
}

bool Interrupts::send(std::uint32_t vector) const {
  std::uint64_t address = 0;
  std::uint32_t data = 0;
  if (wiring_.device_owns_table) {
    const std::uint32_t entry = vector * entry_size;
    if (!function_open_ || table_.read(entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 4) != 0) return false;
    address = table_.read(entry + PCI_MSIX_ENTRY_LOWER_ADDR, 8);
    data = static_cast<std::uint32_t>(table_.read(entry + PCI_MSIX_ENTRY_DATA, 4));
  }
  if (eventfds_[vector]) {
    eventfds_[vector]->raise();
    return true;
  }
  if (!wiring_.callback) return false;
  wiring_.callback(vector, address, data);
  return true;
}

}  // namespace verbena
