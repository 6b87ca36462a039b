#pragma once

#include <array>

#include "adapter/include/verbena.h"
#include "adapter/vfio_user/dma_windows.hpp"
#include "adapter/vfio_user/protocol.hpp"
#include "base/log.hpp"

namespace verbena::vfio_user {

/// Answers one VMM's messages by calls of verbena.h. It does no input or output of its own.
class Session {
 public:
  Session(verbena_device* device, Log log, Tripwire& tripwire);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  /// Leaves the device as new. The protocol would keep its state, but all of that state lies in
  /// or points into the memory of the VMM that has gone.
  ~Session();

  /// The reply, which lasts until the next call, or null if the VMM wants none.
  const Outgoing* handle(const Message& message);

  /// Leaves the device as new, and never calls it again. From now on the VMM finds a card that has
  /// been pulled out. The result holds the last of the guest's memory, which may be slow to unmap.
  MemoryFiles unplug();

  /// Whether the peer has agreed on a version, and so is a VMM.
  bool is_attached() const { return is_attached_; }

  /// All that the VMM has told it. `unpack` is for a new session, and tells the device.
  void pack(Parcel& parcel) const;
  Result<> unpack(Parcel& parcel);

 private:
  Result<> dispatch(const Message& message);
  template <class Body>
  Result<> decode(const Message& message,
                  Result<> (Session::*handler)(const Body&, const Message&));

  Result<> agree_version(const Version& request, const Message& message);
  Result<> map(const DmaMap& request, const Message& message);
  Result<> unmap(const DmaUnmap& request, const Message& message);
  Result<> describe_device(const DeviceInfo& request, const Message& message);
  Result<> describe_region(const RegionInfo& request, const Message& message);
  Result<> describe_io_fds(const RegionIoFds& request, const Message& message);
  Result<> describe_irq(const IrqInfo& request, const Message& message);
  Result<> set_irqs(const SetIrqs& request, const Message& message);
  Result<> read(const RegionAccess& request, const Message& message);
  Result<> write(const RegionAccess& request, const Message& message);

  Result<> read_unplugged(const RegionAccess& request);
  std::uint32_t vector_count(std::uint32_t irq_index) const;
  std::uint64_t region_size(std::uint32_t region) const;
  Result<> check_bounds(const RegionAccess& access) const;
  void watch_register_write(std::uint64_t offset, std::uint64_t value, bool is_posted);
  void report_private_memory();
  Result<> set_eventfd(std::uint32_t vector, int fd);
  void remove_eventfds();

  verbena_device* device_;  // null once unplugged
  std::array<verbena_bar_info, VFIO_PCI_ROM_REGION_INDEX> bars_{};
  std::uint32_t vector_count_;
  bool is_pvrdma_;
  Log log_;
  DmaWindows windows_;
  std::map<std::uint32_t, UniqueFd> eventfds_;  // by vector, for a successor
  Outgoing reply_;
  std::uint64_t shared_region_low_ = 0;
  bool is_attached_ = false;
  bool has_reported_posting_ = false;
  bool has_reported_private_memory_ = false;
};

}  // namespace verbena::vfio_user
