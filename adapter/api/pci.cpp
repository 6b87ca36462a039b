// verbena.h: config space and the BARs.

#include <linux/pci_regs.h>

#include <bit>
#include <optional>

#include "adapter/api/api.hpp"
#include "device/pci/pci_config.hpp"

namespace verbena::api {
namespace {

/// A BAR's number, or empty for config space.
using Space = std::optional<std::uint32_t>;

struct Request {
  verbena_device* device;
  Space bar;
  std::uint64_t offset;
  std::uint32_t size;
  std::optional<std::uint64_t> written;

  bool is_doorbell() const {
    return device != nullptr && bar && device->layout().is_doorbell(*bar, offset);
  }
};

Result<> check_request(const Request& request) {
  VERBENA_TRY(given(request.device, "device"));
  const std::uint64_t limit =
      request.bar ? verbena_bar_size(request.device, *request.bar) : pci_config_size;
  if (!std::has_single_bit(request.size) || request.size > sizeof(std::uint64_t) ||
      request.offset >= limit || request.size > limit - request.offset) {
    return failure("an access of {} bytes at {:#x} does not fit a space of {:#x} bytes",
                   request.size, request.offset, limit);
  }
  return {};
}

std::uint64_t doorbell_read(const Request& request) {
  const verbena_device& device = *request.device;
  const bool answers =
      device.attached ? device.attached->memory_space() : device.handle->doorbells().listening();
  return answers || request.written ? 0 : unclaimed_read(request.size);
}

/// Returns the queue that the guest must wait for, if any.
Result<std::optional<QueueId>> access_doorbells(const Request& request) {
  if (!request.written) return std::nullopt;
  if (request.device->attached) {
    VERBENA_TRY(request.device->attached->ring(request.offset, request.size, *request.written));
    return std::nullopt;
  }
  const DeviceHandle& device = *request.device->handle;
  const RungDoorbell rung =
      device.model().decode_doorbell(request.offset, request.size, *request.written);
  device.ring(rung);
  return device.doorbells().is_awaited(rung) ? std::optional(rung.queue) : std::nullopt;
}

void await_doorbell(const Request& request, QueueId queue, Fence fence) {
  caf::anon_send(request.device->handle->adapter(), AwaitDoorbell{queue, std::move(fence)});
}

PciAccess access_of(const Request& request) {
  const PciSpace space = !request.bar                                        ? PciSpace::config
                         : *request.bar == request.device->layout().msix_bar ? PciSpace::msix
                                                                             : PciSpace::registers;
  return {space, static_cast<std::uint32_t>(request.offset), request.size, request.written};
}

verbena_status access_and_wait(const Request& request, std::uint64_t* value) {
  const auto body = [&]() -> Result<> {
    VERBENA_TRY(check_request(request));
    VERBENA_TRY(given(value, "value"));
    if (request.is_doorbell()) {
      const auto queue = access_doorbells(request);
      VERBENA_TRY(queue);
      if (*queue && !inside_callback())
        await_fence(std::bind_front(await_doorbell, request, **queue));
      *value = doorbell_read(request);
    } else {
      auto read = request.device->attached
                      ? await_attached(request.device, &AttachedDevice::access, request.bar,
                                       request.offset, request.size, request.written)
                      : await_adapter(request.device, access_of(request));
      VERBENA_TRY(read);
      *value = *read;
    }
    return {};
  };
  return request.is_doorbell() ? call(body) : waiting_call(body);
}

verbena_status access_and_call_back(const Request& request, verbena_done done, void* opaque) {
  return call([&]() -> Result<> {
    VERBENA_TRY(check_request(request));
    VERBENA_TRY(given(done, "done"));
    if (request.is_doorbell()) {
      const auto queue = access_doorbells(request);
      VERBENA_TRY(queue);
      const auto finish = [=, read = doorbell_read(request)] { done(opaque, VERBENA_OK, read); };
      *queue ? await_doorbell(request, **queue, Fence(finish)) : finish();
    } else if (request.device->attached) {
      request.device->attached->access(request.bar, request.offset, request.size, request.written,
                                       calling_back(done, opaque));
    } else {
      ask(request.device->handle->adapter(), access_of(request), calling_back(done, opaque));
    }
    return {};
  });
}

}  // namespace
}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

uint64_t verbena_bar_size(const verbena_device* device, uint32_t bar) {
  return device == nullptr || bar >= PciLayout::bar_count ? 0 : device->layout().bars[bar].size;
}

verbena_status verbena_bar_describe(const verbena_device* device, uint32_t bar,
                                    verbena_bar_info* info) {
  return call([&]() -> Result<> {
    VERBENA_TRY(given(device, "device"));
    VERBENA_TRY(given(info, "info"));
    if (info->size < sizeof info->size) return failure("the size of info is not set");
    if (bar >= PCI_STD_NUM_BARS) return failure("there is no BAR {}", bar);
    const PciLayout& layout = device->layout();
    verbena_bar_info ours{.bar_size = verbena_bar_size(device, bar)};
    if (ours.bar_size > 0 && layout.bars[bar].is_wide) {
      ours.flags = VERBENA_BAR_IS_64_BIT | VERBENA_BAR_IS_PREFETCHABLE;
    }
    if (bar == layout.msix_bar) ours.flags |= VERBENA_BAR_HAS_MSIX;
    if (bar == layout.doorbell_bar) {
      ours.doorbell_offset = layout.first_doorbell;
      ours.doorbell_size = ours.bar_size - layout.first_doorbell;
    }
    if (bar == layout.doorbell_bar && verbena_doorbell_fd(device) >= 0) {
      ours.mappable_offset = layout.first_mappable;
      ours.mappable_size = ours.bar_size - layout.first_mappable;
    }
    write_sized(ours, info);
    return {};
  });
}

int verbena_doorbell_fd(const verbena_device* device) {
  if (device == nullptr) return -1;
  return device->attached ? device->attached->doorbell_fd() : device->handle->doorbell_fd();
}

verbena_status verbena_config_read(verbena_device* device, uint32_t offset, uint32_t size,
                                   uint64_t* value) {
  return access_and_wait({device, std::nullopt, offset, size, std::nullopt}, value);
}

verbena_status verbena_config_write(verbena_device* device, uint32_t offset, uint32_t size,
                                    uint64_t value) {
  return access_and_wait({device, std::nullopt, offset, size, value}, &value);
}

verbena_status verbena_bar_read(verbena_device* device, uint32_t bar, uint64_t offset,
                                uint32_t size, uint64_t* value) {
  return access_and_wait({device, bar, offset, size, std::nullopt}, value);
}

verbena_status verbena_bar_write(verbena_device* device, uint32_t bar, uint64_t offset,
                                 uint32_t size, uint64_t value) {
  // A polling guest comes here millions of times a second.
  if ((size == sizeof(std::uint32_t) || size == sizeof(std::uint64_t)) && device != nullptr &&
      device->handle && device->handle->layout().is_doorbell(bar, offset) &&
      offset <= device->handle->layout().bars[bar].size - size) {
    const DeviceHandle& handle = *device->handle;
    const RungDoorbell rung = handle.model().decode_doorbell(offset, size, value);
    if (!handle.doorbells().is_awaited(rung)) {
      handle.ring(rung);
      return VERBENA_OK;
    }
  }
  return access_and_wait({device, bar, offset, size, value}, &value);
}

verbena_status verbena_bar_read_async(verbena_device* device, uint32_t bar, uint64_t offset,
                                      uint32_t size, verbena_done done, void* opaque) {
  return access_and_call_back({device, bar, offset, size, std::nullopt}, done, opaque);
}

verbena_status verbena_bar_write_async(verbena_device* device, uint32_t bar, uint64_t offset,
                                       uint32_t size, uint64_t value, verbena_done done,
                                       void* opaque) {
  return access_and_call_back({device, bar, offset, size, value}, done, opaque);
}
