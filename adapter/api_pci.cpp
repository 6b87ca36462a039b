// verbena.h: config space and the BARs.

#include <bit>
#include <optional>

#include "adapter/api.hpp"
#include "device/pci_config.hpp"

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

/// Doorbells read as zero, and only whole words ring.
void access_doorbells(const Request& request) {
  if (request.written && request.size == sizeof(std::uint32_t)) {
    request.device->handle->ring(request.offset, static_cast<std::uint32_t>(*request.written));
  }
}

void send_request(const Request& request, Reply<std::uint64_t> reply) {
  const PciSpace space = !request.bar                       ? PciSpace::config
                         : *request.bar == VERBENA_BAR_MSIX ? PciSpace::msix
                                                            : PciSpace::registers;
  request.device->handle->adapter().send(
      PciAccess{space, static_cast<std::uint32_t>(request.offset), request.size, request.written,
                std::move(reply)});
}

verbena_status access_and_wait(const Request& request, std::uint64_t* value) {
  const auto body = [&]() -> Result<> {
    VERBENA_TRY(check_request(request));
    VERBENA_TRY(given(value, "value"));
    if (request.bar == VERBENA_BAR_DOORBELLS) {
      access_doorbells(request);
      *value = 0;
    } else {
      *value = await<std::uint64_t>(std::bind_front(send_request, request));
    }
    return {};
  };
  return request.bar == VERBENA_BAR_DOORBELLS ? call(body) : waiting_call(body);
}

verbena_status access_and_call_back(const Request& request, verbena_done done, void* opaque) {
  return call([&]() -> Result<> {
    VERBENA_TRY(check_request(request));
    VERBENA_TRY(given(done, "done"));
    if (request.bar == VERBENA_BAR_DOORBELLS) {
      access_doorbells(request);
      done(opaque, VERBENA_OK, 0);
    } else {
      send_request(request, [=](std::uint64_t value) { done(opaque, VERBENA_OK, value); });
    }
    return {};
  });
}

}  // namespace
}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

uint64_t verbena_bar_size(const verbena_device* device, uint32_t bar) {
  if (device == nullptr || bar >= VERBENA_BAR_COUNT) return 0;
  return bar_sizes(device->handle->limits())[bar];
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
