#include "tools/driver/bus.hpp"

#include <linux/pci_regs.h>
#include <sys/eventfd.h>

#include <thread>

#include "tools/driver/api_handles.hpp"

namespace verbena::driver {

bool Bus::wait_until(const std::function<bool()>& done, std::chrono::nanoseconds patience) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited > patience) return done();
    if (waited > 20us) {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 4, 1ms));
    }
  }
  return true;
}

Result<> DoorbellPages::map(int fd, std::uint32_t bar, std::uint64_t first, std::uint64_t end) {
  bar_ = bar;
  first_ = first;
  return Mapping::of_file(fd, 0, end, true).map([this](Mapping all) { pages_ = std::move(all); });
}

bool DoorbellPages::write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) const {
  if (bar != bar_ || offset < first_ || offset >= pages_.bytes().size()) return false;
  auto* word = reinterpret_cast<std::uint32_t*>(&pages_.bytes()[offset]);
  std::atomic_ref(*word).store(value, std::memory_order_release);
  return true;
}

Result<> ApiBus::enable() {
  const int fd = verbena_doorbell_fd(device_);
  for (std::uint32_t bar = 0; fd >= 0 && bar < PCI_STD_NUM_BARS; ++bar) {
    verbena_bar_info info{.size = sizeof info};
    VERBENA_TRY(outcome(verbena_bar_describe(device_, bar, &info)));
    if (info.mappable_size == 0) continue;
    VERBENA_TRY(doorbells_.map(fd, bar, info.mappable_offset, info.bar_size));
  }
  for (std::uint32_t vector = 0; vector < interrupts_.size(); ++vector) {
    UniqueFd& event = interrupts_[vector];
    if (!event) event = UniqueFd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!event) return system_failure("eventfd");
    VERBENA_TRY(outcome(verbena_interrupt_set_eventfd(device_, vector, event.get())));
  }
  return {};
}

Result<> ApiBus::move_to(verbena_device* device) {
  device_ = device;
  return enable();
}

Result<> ApiBus::set_command(std::uint16_t bits) {
  return outcome(verbena_config_write(device_, PCI_COMMAND, sizeof bits, bits));
}

Result<> ApiBus::map(const Ram& ram) {
  // By pointer, so that ThreadSanitizer sees both sides use one address.
  return outcome(
      verbena_memory_map(device_, ram.address(), ram.bytes().size(), ram.bytes().data(), 0));
}

void ApiBus::unmap(const Ram& ram) {
  must(outcome(verbena_memory_unmap(device_, ram.address(), ram.bytes().size())));
}

verbena_stats ApiBus::stats() {
  verbena_stats stats{.size = sizeof stats};
  must(outcome(verbena_device_stats(device_, &stats)));
  return stats;
}

void ApiBus::write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) {
  if (doorbells_.write(bar, offset, value)) return;
  const verbena_status status = verbena_bar_write(device_, bar, offset, sizeof value, value);
  if (status != VERBENA_OK) must(outcome(status));
}

std::uint32_t ApiBus::read(std::uint32_t bar, std::uint64_t offset) {
  std::uint64_t value = 0;
  must(outcome(verbena_bar_read(device_, bar, offset, sizeof(std::uint32_t), &value)));
  return static_cast<std::uint32_t>(value);
}

bool ApiBus::take_interrupt(abi::Vector vector) {
  eventfd_t count = 0;
  return ::eventfd_read(interrupts_[raw(vector)].get(), &count) == 0;
}

Result<> SocketBus::map(const Ram& ram) {
  return outcome(
      verbena_memory_map_fd(device(), ram.address(), ram.bytes().size(), ram.fd(), 0, 0));
}

void SocketBus::unmap(const Ram& ram) {
  verbena_memory_unmap(device(), ram.address(), ram.bytes().size());
}

void SocketBus::write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) {
  if (bar == VERBENA_BAR_DOORBELLS) return ApiBus::write(bar, offset, value);
  verbena_bar_write(device(), bar, offset, sizeof value, value);
}

}  // namespace verbena::driver
