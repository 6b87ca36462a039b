#pragma once

// What the files behind verbena.h share.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <memory>
#include <span>

#include "actors/actor_runtime.hpp"
#include "actors/runtime/outside_request.hpp"
#include "actors/runtime/worker_pool.hpp"
#include "adapter/api/attached_device.hpp"
#include "adapter/control/server.hpp"
#include "adapter/include/verbena.h"
#include "config/keys.hpp"

struct verbena_runtime {
  std::mutex making_signaller;
  std::unique_ptr<verbena::EventfdSignaller> signaller;  // made for the first foreign eventfd
  std::unique_ptr<verbena::WorkerPool> workers;
  std::unique_ptr<verbena::ActorRuntime> actors;
  std::unique_ptr<verbena::control::DeviceRegistry> registry;
  std::unique_ptr<verbena::control::Server> control;  // may be null
  verbena::ThreadHook thread_started;
  std::atomic<std::size_t> devices{0};
};

struct verbena_device {
  verbena_runtime* runtime = nullptr;
  // One of these two.
  std::unique_ptr<verbena::DeviceHandle> handle;
  std::unique_ptr<verbena::AttachedDevice> attached;
  /// Null unless the VMM is its uplink. Each frame on its way to the switch holds a copy.
  std::shared_ptr<const void> frame_credit;

  const verbena::PciLayout& layout() const {
    return handle ? handle->layout() : attached->layout();
  }
};

namespace verbena::api {

/// An object whose actors run, and that is destroyed again unless its creation gets to the end.
template <class Object>
using Provisional = std::unique_ptr<Object, verbena_status (*)(Object*)>;

/// Records the cause for `verbena_last_error`.
verbena_status refuse(verbena_status status, std::string_view cause) noexcept;

inline verbena_status status_of(const Result<>& outcome) {
  if (outcome) return VERBENA_OK;
  const Error& error = outcome.error();
  return refuse(error.system_code != 0 ? VERBENA_SYSTEM_ERROR : VERBENA_INVALID_ARGUMENT,
                error.message);
}

/// Runs the body of a C function, so that no exception leaves it.
template <class Body>
verbena_status call(Body body) noexcept {
  try {
    return status_of(body());
  } catch (const std::exception& cause) {
    return refuse(VERBENA_SYSTEM_ERROR, cause.what());
  }
}

inline bool inside_callback() { return Executor::running() != nullptr || AttachedDevice::inside(); }

/// The same for a function that waits for the workers.
template <class Body>
verbena_status waiting_call(Body body) noexcept {
  if (inside_callback()) {
    return refuse(VERBENA_WRONG_THREAD, "a callback cannot wait for workers");
  }
  return call(body);
}

template <class Pointer>
Result<> given(Pointer pointer, std::string_view name) {
  if (pointer == nullptr) return failure("{} is NULL", name);
  return {};
}

/// Hands `start` a callback, and blocks until that is called.
template <class T, class Start>
Result<T> await(Start start) {
  auto promise = std::make_shared<std::promise<Result<T>>>();
  std::future<Result<T>> answer = promise->get_future();
  start(Callback<T>(
      [promise = std::move(promise)](Result<T> value) { promise->set_value(std::move(value)); }));
  return answer.get();
}

/// Hands `start` a fence, and blocks until it has passed.
template <class Start>
void await_fence(Start start) {
  await<void>(
      [&](Callback<> passed) { start(Fence([passed = std::move(passed)] { passed({}); })); });
}

/// Sends a request to the adapter of a device in this process, and blocks until it is answered.
template <class Request, class T = AnswerTo<AdapterActor, Request>>
Result<T> await_adapter(const verbena_device* device, Request request) {
  return await<T>([&](Callback<T> then) {
    ask(device->handle->adapter(), std::move(request), std::move(then));
  });
}

/// Makes a call of an attached device, and blocks until it is done.
template <class Method, class... Args>
Result<std::uint64_t> await_attached(const verbena_device* device, Method method, Args&&... args) {
  return await<std::uint64_t>([&](Callback<std::uint64_t> then) {
    std::invoke(method, *device->attached, std::forward<Args>(args)..., std::move(then));
  });
}

inline Result<> without_value(const Result<std::uint64_t>& outcome) {
  return outcome.map([](std::uint64_t) {});
}

inline AttachedDevice::Done calling_back(verbena_done done, void* opaque) {
  return [=](const Result<std::uint64_t>& outcome) {
    done(opaque, status_of(without_value(outcome)), outcome.value_or(0));
  };
}

inline Callback<> calling_back_without_value(verbena_done done, void* opaque) {
  return [=](const Result<>& outcome) { done(opaque, status_of(outcome), 0); };
}

/// A caller's struct that begins with its size, with the fields that the caller lacks set to zero.
template <class Config>
Result<Config> read_config(const Config* theirs) {
  Config ours{};
  if (theirs == nullptr) return ours;
  if (theirs->size < sizeof ours.size) return failure("the config's size is not set");
  std::memcpy(&ours, theirs, std::min(theirs->size, sizeof ours));
  return ours;
}

/// Fills as much of a caller's struct as its size says.
template <class Struct>
void write_sized(Struct ours, Struct* theirs) {
  ours.size = theirs->size;
  std::memcpy(theirs, &ours, std::min(theirs->size, sizeof ours));
}

template <class Settings, class Config>
Result<Settings> read_settings(const Config& config) {
  Settings settings;
  if (config.setting_count > 0) VERBENA_TRY(given(config.settings, "settings"));
  for (const verbena_setting& setting : std::span(config.settings, config.setting_count)) {
    VERBENA_TRY(given(setting.key, "a setting's key"));
    VERBENA_TRY(given(setting.value, setting.key));
    VERBENA_TRY(apply_setting(settings, setting.key, setting.value));
  }
  return settings;
}

}  // namespace verbena::api
