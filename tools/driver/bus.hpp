#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>

#include "adapter/include/verbena.h"
#include "device/pvrdma/abi.hpp"
#include "tools/driver/ram.hpp"

namespace verbena::driver {

/// How long the stock driver waits for a response.
inline constexpr std::chrono::seconds default_patience{10};

/// All that the driver needs of the machine between it and the device.
class Bus {
 public:
  virtual ~Bus() = default;

  /// Sets up the interrupts and the doorbell pages.
  virtual Result<> enable() = 0;
  /// Writes PCI's command register.
  virtual Result<> set_command(std::uint16_t bits) = 0;
  virtual Result<> map(const Ram& ram) = 0;
  virtual void unmap(const Ram& ram) = 0;
  virtual verbena_stats stats() = 0;

  /// A register access has finished when it returns. Any thread may ring a doorbell.
  virtual void write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) = 0;
  virtual std::uint32_t read(std::uint32_t bar, std::uint64_t offset) = 0;

  /// Whether `vector` was raised since the last call. Both drivers use PVRDMA's numbers.
  virtual bool take_interrupt(abi::Vector vector) = 0;

  /// Lets the device work until `done` holds; false if it did not in time. This one polls, ever
  /// more slowly. A simulation runs its actors here.
  virtual bool wait_until(const std::function<bool()>& done, std::chrono::nanoseconds patience);
};

/// The part of a BAR that is shared memory in `poll` mode.
class DoorbellPages {
 public:
  Result<> map(int fd, std::uint32_t bar, std::uint64_t first, std::uint64_t end);
  /// False if that place is not mapped, so that the write must trap.
  bool write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) const;

 private:
  Mapping pages_;
  std::uint32_t bar_ = 0;
  std::uint64_t first_ = 0;
};

/// A device of verbena.h, which stays its creator's. Interrupts come by eventfd.
class ApiBus : public Bus {
 public:
  explicit ApiBus(verbena_device* device) : device_(device) {}

  Result<> enable() override;
  Result<> set_command(std::uint16_t bits) override;
  Result<> map(const Ram& ram) override;
  void unmap(const Ram& ram) override;
  verbena_stats stats() override;
  void write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) override;
  std::uint32_t read(std::uint32_t bar, std::uint64_t offset) override;
  bool take_interrupt(abi::Vector vector) override;

  /// The guest goes on with another device, whose memory the caller has mapped.
  Result<> move_to(verbena_device* device);

 protected:
  verbena_device* device() const { return device_; }

 private:
  verbena_device* device_;
  std::array<UniqueFd, abi::vector_count> interrupts_;
  DoorbellPages doorbells_;
};

/// For a daemon's device: shares RAM by its descriptor, and lets a guest outlive its connection.
class SocketBus : public ApiBus {
 public:
  using ApiBus::ApiBus;

  Result<> map(const Ram& ram) override;
  void unmap(const Ram& ram) override;
  void write(std::uint32_t bar, std::uint64_t offset, std::uint32_t value) override;
};

}  // namespace verbena::driver
