#include "adapter/vfio_user/session.hpp"

#include <fcntl.h>
#include <linux/pci_regs.h>

#include <algorithm>

#include "adapter/vfio_user/api_result.hpp"

namespace verbena::vfio_user {
namespace {

// The registers through which a PVRDMA guest names its shared region.
constexpr std::uint64_t shared_region_low_register = 0x04;
constexpr std::uint64_t shared_region_high_register = 0x08;

/// How much of a long access goes to the device at once. VMMs read config space whole.
std::uint32_t access_step(std::uint32_t region, std::uint64_t offset, std::size_t left) {
  std::uint32_t step = region == VFIO_PCI_CONFIG_REGION_INDEX ? 4 : 8;
  while (step > left || offset % step != 0) step /= 2;
  return step;
}

template <class Body>
Result<> check_room(const Body& request) {
  if (request.argsz >= sizeof request) return {};
  return failure("argsz is {}, and the reply needs {}", request.argsz, sizeof request);
}

Result<> check_index(std::string_view kind, std::uint32_t index, std::uint32_t count) {
  if (index < count) return {};
  return failure("there is no {} {}", kind, index);
}

}  // namespace

Session::Session(verbena_device* device, Log log, Tripwire& tripwire)
    : device_(device),
      vector_count_(verbena_vector_count(device)),
      is_pvrdma_(verbena_device_model(device) == std::string_view("pvrdma")),
      log_(std::move(log)),
      windows_(device, tripwire) {
  for (std::uint32_t bar = 0; bar < bars_.size(); ++bar) {
    bars_[bar].size = sizeof(verbena_bar_info);
    verbena_bar_describe(device, bar, &bars_[bar]);
  }
}

Session::~Session() { unplug(); }

MemoryFiles Session::unplug() {
  if (is_attached_ && device_ != nullptr) {
    remove_eventfds();
    verbena_device_reset(device_);
  }
  device_ = nullptr;
  return windows_.withdraw_all();
}

void Session::pack(Parcel& parcel) const {
  parcel.put("attached", is_attached_);
  parcel.put("shared-region-low", shared_region_low_);
  parcel.put("vector-count", vector_count_);
  for (const verbena_bar_info& bar : bars_) parcel.add("bars").put("size", bar.bar_size);
  for (const auto& [vector, fd] : eventfds_) {
    Parcel& entry = parcel.add("interrupts");
    entry.put("vector", vector);
    entry.lend("eventfd", fd.get());
  }
  windows_.pack(parcel);
}

Result<> Session::unpack(Parcel& parcel) {
  is_attached_ = parcel.number("attached") != 0;
  shared_region_low_ = parcel.number("shared-region-low");
  if (device_ == nullptr) {
    vector_count_ = parcel.number("vector-count");
    std::vector<Parcel>& bars = parcel.lists["bars"];
    bars.resize(bars_.size());
    for (std::size_t bar = 0; bar < bars.size(); ++bar)
      bars_[bar].bar_size = bars[bar].number("size");
    return {};
  }
  for (const Parcel& entry : parcel.lists["interrupts"]) {
    VERBENA_TRY(set_eventfd(entry.number("vector"), entry.fd("eventfd")));
  }
  return windows_.unpack(parcel);
}

const Outgoing* Session::handle(const Message& message) {
  const Header& header = message.header;
  if ((header.flags & type_mask) != type_command) {
    log_.warn("the VMM sent a reply, but was asked nothing");
    return nullptr;
  }
  reply_.begin({header.id, header.command, 0, type_reply, 0});
  if (const auto handled = dispatch(message); !handled) {
    log_.warn("refused vfio-user command {}: {}", static_cast<int>(header.command),
              handled.error().message);
    const int code = handled.error().system_code != 0 ? handled.error().system_code : EINVAL;
    reply_.begin(
        {header.id, header.command, 0, type_reply | flag_error, static_cast<std::uint32_t>(code)});
  }
  return (header.flags & flag_no_reply) != 0 ? nullptr : &reply_;
}

Result<> Session::dispatch(const Message& message) {
  if (!is_attached_ && message.header.command != Command::version) {
    return failure("the version must be agreed first");
  }
  switch (message.header.command) {
    case Command::version: return decode(message, &Session::agree_version);
    case Command::dma_map: return decode(message, &Session::map);
    case Command::dma_unmap: return decode(message, &Session::unmap);
    case Command::device_info: return decode(message, &Session::describe_device);
    case Command::region_info: return decode(message, &Session::describe_region);
    case Command::region_io_fds: return decode(message, &Session::describe_io_fds);
    case Command::irq_info: return decode(message, &Session::describe_irq);
    case Command::set_irqs: return decode(message, &Session::set_irqs);
    case Command::region_read: return decode(message, &Session::read);
    case Command::region_write: return decode(message, &Session::write);
    case Command::reset:
      return device_ == nullptr ? Result<>() : api_result(verbena_device_reset(device_));
  }
  return system_failure("this server does not have it", ENOTSUP);
}

template <class Body>
Result<> Session::decode(const Message& message,
                         Result<> (Session::*handler)(const Body&, const Message&)) {
  auto body = message.body<Body>();
  VERBENA_TRY(body);
  return (this->*handler)(*body, message);
}

Result<> Session::agree_version(const Version& request, const Message&) {
  if (is_attached_) return failure("the version is already agreed");
  if (request.major != 0) {
    return system_failure(fmt::format("version {}.{}", request.major, request.minor), ENOTSUP);
  }
  is_attached_ = true;
  reply_.add(Version{0, 0});
  const std::string capabilities =
      fmt::format(R"({{"capabilities":{{"max_dma_maps":{}}}}})", DmaWindows::most_windows);
  reply_.add_bytes(std::as_bytes(std::span(capabilities.c_str(), capabilities.size() + 1)));
  return {};
}

Result<> Session::map(const DmaMap& request, const Message& message) {
  if (device_ == nullptr) return {};
  if (message.fds.size() > 1) return failure("it brought {} descriptors", message.fds.size());
  const int fd = message.fds.empty() ? -1 : message.fds[0].get();
  // ROMs and video memory come without a descriptor too, but not at address 0.
  if (fd < 0 && request.address == 0 && (request.flags & VFIO_DMA_MAP_FLAG_WRITE) != 0) {
    report_private_memory();
  }
  return windows_.map(request, fd);
}

Result<> Session::unmap(const DmaUnmap& request, const Message&) {
  if (request.flags == VFIO_DMA_UNMAP_FLAG_ALL) {
    windows_.unmap_all();
  } else if (request.flags == 0) {
    VERBENA_TRY(windows_.unmap(request.address, request.size));
  } else {
    return system_failure(fmt::format("flags {:#x}", request.flags), ENOTSUP);
  }
  reply_.add(request);
  return {};
}

Result<> Session::describe_device(const DeviceInfo& request, const Message&) {
  VERBENA_TRY(check_room(request));
  reply_.add(DeviceInfo{sizeof request, VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                        VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS});
  return {};
}

Result<> Session::describe_region(const RegionInfo& request, const Message&) {
  VERBENA_TRY(check_room(request));
  VERBENA_TRY(check_index("region", request.index, VFIO_PCI_NUM_REGIONS));
  RegionInfo info{.argsz = sizeof info, .index = request.index, .size = region_size(request.index)};
  if (info.size > 0) info.flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
  const bool is_mappable = request.index < bars_.size() && bars_[request.index].mappable_size > 0;
  const int file = is_mappable ? verbena_doorbell_fd(device_) : -1;
  if (file >= 0) info.argsz += sizeof(SparseMmap);
  // A VMM with no room for the capability asks again. Until then it must not think that it may
  // map the whole BAR, and QEMU refuses the capability's flag without the capability.
  if (file < 0 || request.argsz < info.argsz) {
    reply_.add(info);
    return {};
  }
  info.flags |= VFIO_REGION_INFO_FLAG_MMAP | VFIO_REGION_INFO_FLAG_CAPS;
  info.cap_offset = sizeof info;
  reply_.add(info);
  const verbena_bar_info& bar = bars_[request.index];
  reply_.add(SparseMmap{.offset = bar.mappable_offset, .size = bar.mappable_size});
  reply_.fd = file;
  return {};
}

Result<> Session::describe_io_fds(const RegionIoFds& request, const Message&) {
  VERBENA_TRY(check_room(request));
  VERBENA_TRY(check_index("region", request.index, VFIO_PCI_NUM_REGIONS));
  // None: an eventfd would lose the value of a doorbell.
  reply_.add(RegionIoFds{.argsz = sizeof request, .index = request.index});
  return {};
}

Result<> Session::describe_irq(const IrqInfo& request, const Message&) {
  VERBENA_TRY(check_room(request));
  VERBENA_TRY(check_index("interrupt type", request.index, VFIO_PCI_NUM_IRQS));
  const std::uint32_t count = vector_count(request.index);
  reply_.add(IrqInfo{sizeof request, count > 0 ? VFIO_IRQ_INFO_EVENTFD : 0U, request.index, count});
  return {};
}

Result<> Session::set_irqs(const SetIrqs& request, const Message& message) {
  if (device_ == nullptr) return {};
  VERBENA_TRY(check_index("interrupt type", request.index, VFIO_PCI_NUM_IRQS));
  const std::uint32_t count = vector_count(request.index);
  if (request.start > count || request.count > count - request.start) {
    return failure("{} vectors from {} are not among {}", request.count, request.start, count);
  }
  if (request.flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) &&
      request.count == 0) {
    if (request.index == VFIO_PCI_MSIX_IRQ_INDEX) remove_eventfds();
    return {};
  }
  if (request.flags != (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD)) {
    return system_failure(fmt::format("flags {:#x}", request.flags), ENOTSUP);
  }
  if (!message.fds.empty() && message.fds.size() != request.count) {
    return failure("it brought {} descriptors for {} vectors", message.fds.size(), request.count);
  }
  if (request.index != VFIO_PCI_MSIX_IRQ_INDEX) return {};
  for (std::uint32_t index = 0; index < request.count; ++index) {
    const int fd = message.fds.empty() ? -1 : message.fds[index].get();
    VERBENA_TRY(set_eventfd(request.start + index, fd));
  }
  return {};
}

Result<> Session::read(const RegionAccess& request, const Message&) {
  VERBENA_TRY(check_bounds(request));
  reply_.add(request);
  if (device_ == nullptr) return read_unplugged(request);
  if (request.region == stats_region) {
    verbena_stats stats{.size = sizeof stats};
    VERBENA_TRY(api_result(verbena_device_stats(device_, &stats)));
    reply_.add_bytes(std::as_bytes(std::span(&stats, 1)).subspan(request.offset, request.count));
    return {};
  }
  for (std::uint64_t at = request.offset, end = at + request.count; at < end;) {
    const std::uint32_t step = access_step(request.region, at, end - at);
    std::uint64_t value = 0;
    VERBENA_TRY(api_result(request.region == VFIO_PCI_CONFIG_REGION_INDEX
                               ? verbena_config_read(device_, at, step, &value)
                               : verbena_bar_read(device_, request.region, at, step, &value)));
    reply_.add_bytes(std::as_bytes(std::span(&value, 1)).first(step));
    at += step;
  }
  return {};
}

Result<> Session::write(const RegionAccess& request, const Message& message) {
  VERBENA_TRY(check_bounds(request));
  std::span<const std::byte> data = message.payload.subspan(sizeof request);
  if (data.size() != request.count) {
    return failure("it writes {} bytes, and brought {}", request.count, data.size());
  }
  for (std::uint64_t at = request.offset; device_ != nullptr && !data.empty();) {
    const std::uint32_t step = access_step(request.region, at, data.size());
    std::uint64_t value = 0;
    std::memcpy(&value, data.data(), step);
    if (is_pvrdma_ && request.region == VERBENA_BAR_REGISTERS) {
      watch_register_write(at, value, (message.header.flags & flag_no_reply) != 0);
    }
    VERBENA_TRY(api_result(request.region == VFIO_PCI_CONFIG_REGION_INDEX
                               ? verbena_config_write(device_, at, step, value)
                               : verbena_bar_write(device_, request.region, at, step, value)));
    at += step;
    data = data.subspan(step);
  }
  reply_.add(request);
  return {};
}

Result<> Session::read_unplugged(const RegionAccess& request) {
  if (request.region == stats_region) return system_failure("the device was removed", ENODEV);
  std::vector<std::byte> bytes(request.count, std::byte{0xff});
  // QEMU reads the interrupt pin at each reset, and takes 255 for an error.
  const std::uint64_t pin = PCI_INTERRUPT_PIN - request.offset;
  if (request.region == VFIO_PCI_CONFIG_REGION_INDEX && pin < bytes.size()) bytes[pin] = {};
  reply_.add_bytes(bytes);
  return {};
}

std::uint32_t Session::vector_count(std::uint32_t irq_index) const {
  // QEMU warns of a device with no error interrupt. This one has no error to raise it for.
  if (irq_index == VFIO_PCI_ERR_IRQ_INDEX) return 1;
  return irq_index == VFIO_PCI_MSIX_IRQ_INDEX ? vector_count_ : 0;
}

std::uint64_t Session::region_size(std::uint32_t region) const {
  if (region == VFIO_PCI_CONFIG_REGION_INDEX) return VERBENA_CONFIG_SPACE_SIZE;
  if (region == stats_region) return sizeof(verbena_stats);
  return region < bars_.size() ? bars_[region].bar_size : 0;
}

Result<> Session::check_bounds(const RegionAccess& access) const {
  // A longer access would be thousands of calls, and no guest can cause one.
  constexpr std::uint32_t longest_access = 4096;
  const std::uint64_t size = region_size(access.region);
  if (access.offset >= size || access.count > size - access.offset) {
    return failure("{} bytes at {:#x} are outside region {}, which has {}", access.count,
                   access.offset, access.region, size);
  }
  if (access.count == 0 || access.count > longest_access) {
    return failure("an access has 1 to {} bytes, not {}", longest_access, access.count);
  }
  return {};
}

void Session::watch_register_write(std::uint64_t offset, std::uint64_t value, bool is_posted) {
  if (is_posted && !std::exchange(has_reported_posting_, true)) {
    log_.error(
        "the VMM posts its register writes, so the guest's driver will often fail to load; add "
        "\"x-no-posted-writes\":true to QEMU's vfio-user-pci device");
  }
  if (offset == shared_region_low_register) shared_region_low_ = value;
  // The region begins with the driver's version, which is never zero.
  if (offset == shared_region_high_register &&
      windows_.hides_word_at(value << 32 | shared_region_low_)) {
    report_private_memory();
  }
}

void Session::report_private_memory() {
  if (std::exchange(has_reported_private_memory_, true)) return;
  log_.error(
      "the guest's memory is not shared, so the device cannot reach it; give QEMU "
      "-object memory-backend-memfd,id=ram,size=SIZE,share=on -machine memory-backend=ram");
}

Result<> Session::set_eventfd(std::uint32_t vector, int fd) {
  VERBENA_TRY(api_result(verbena_interrupt_set_foreign_eventfd(device_, vector, fd)));
  eventfds_.erase(vector);
  if (fd < 0) return {};
  // Only now is it known to be an eventfd, whose close cannot block.
  UniqueFd kept(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!kept) return system_failure("cannot keep the eventfd");
  eventfds_.emplace(vector, std::move(kept));
  return {};
}

void Session::remove_eventfds() {
  eventfds_.clear();
  for (std::uint32_t vector = 0; vector < vector_count_; ++vector) {
    verbena_interrupt_set_eventfd(device_, vector, -1);
  }
}

}  // namespace verbena::vfio_user
