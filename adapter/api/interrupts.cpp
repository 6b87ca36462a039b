// verbena.h: a device's interrupts.

#include <fcntl.h>

#include "adapter/api/api.hpp"

namespace verbena::api {
namespace {

enum class EventfdOrigin : std::uint8_t { own, foreign };

Result<const EventfdSignaller*> signaller_of(verbena_runtime& runtime) {
  const std::scoped_lock lock(runtime.making_signaller);
  if (!runtime.signaller) {
    auto made = EventfdSignaller::create();
    VERBENA_TRY(made);
    runtime.signaller = std::move(*made);
  }
  return runtime.signaller.get();
}

Result<std::shared_ptr<const InterruptFd>> duplicate_eventfd(verbena_runtime& runtime, int fd,
                                                             EventfdOrigin origin) {
  if (fd == -1) return nullptr;
  Result<const EventfdSignaller*> signaller = nullptr;
  if (origin == EventfdOrigin::foreign) {
    signaller = signaller_of(runtime);
    VERBENA_TRY(signaller);
    VERBENA_TRY((*signaller)->check_is_eventfd(fd));
  }
  UniqueFd copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy || ::fcntl(copy.get(), F_SETFL, O_NONBLOCK) != 0) return system_failure("the eventfd");
  return std::make_shared<const InterruptFd>(std::move(copy), *signaller);
}

verbena_status set_eventfd(verbena_device* device, uint32_t vector, int fd, EventfdOrigin origin) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(device, "device"));
    if (vector >= verbena_vector_count(device)) return failure("there is no vector {}", vector);
    auto copy = duplicate_eventfd(*device->runtime, fd, origin);
    VERBENA_TRY(copy);
    if (device->attached) {
      return without_value(await_attached(device, &AttachedDevice::set_eventfd, vector, *copy));
    }
    return await_adapter(device, SetInterruptFd{vector, std::move(*copy)});
  });
}

}  // namespace
}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

uint32_t verbena_vector_count(const verbena_device* device) {
  return device == nullptr ? 0 : device->layout().vector_count;
}

verbena_status verbena_interrupt_set_eventfd(verbena_device* device, uint32_t vector, int fd) {
  return set_eventfd(device, vector, fd, EventfdOrigin::own);
}

verbena_status verbena_interrupt_set_foreign_eventfd(verbena_device* device, uint32_t vector,
                                                     int fd) {
  return set_eventfd(device, vector, fd, EventfdOrigin::foreign);
}
