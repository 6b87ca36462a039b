// verbena.h: errors and the runtime.

#include <sys/eventfd.h>

#include <array>

#include "adapter/api/api.hpp"

namespace verbena::api {
namespace {

// Not a string, so that reporting a failed allocation needs none.
constinit thread_local std::array<char, 512> last_error{};

Log log_for(const verbena_runtime_config& config, LogLevel level) {
  if (config.log == nullptr) return {level, nullptr};
  return {level, [config](LogLevel line_level, const std::string& line) {
            config.log(config.opaque, static_cast<verbena_log_level>(line_level), line.c_str());
          }};
}

ThreadHook thread_hook_for(const verbena_runtime_config& config) {
  if (config.thread_started == nullptr) return nullptr;
  return [config](const std::string& name) { config.thread_started(config.opaque, name.c_str()); };
}

Result<> start_control(verbena_runtime& runtime, const RuntimeSettings& settings, const Log& log) {
  UniqueFd bell(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!bell) return system_failure("eventfd");
  runtime.registry =
      std::make_unique<control::DeviceRegistry>(runtime.actors->agents(), std::move(bell));
  const std::string& path = settings.control_socket;
  if (path.empty() || path == "off") return {};
  auto server = control::Server::start(path, *runtime.registry, settings.allow_capture,
                                       runtime.thread_started, log);
  VERBENA_TRY(server);
  runtime.control = std::move(*server);
  return {};
}

}  // namespace

verbena_status refuse(verbena_status status, std::string_view cause) noexcept {
  last_error[cause.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

const char* verbena_version() { return VERBENA_VERSION; }

const char* verbena_last_error() { return last_error.data(); }

verbena_status verbena_runtime_create(const verbena_runtime_config* config,
                                      verbena_runtime** runtime) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(runtime, "runtime"));
    auto ours = read_config(config);
    VERBENA_TRY(ours);
    auto settings = read_settings<RuntimeSettings>(*ours);
    VERBENA_TRY(settings);
    auto workers = WorkerPool::start(*settings, thread_hook_for(*ours));
    VERBENA_TRY(workers);

    auto made = std::make_unique<verbena_runtime>();
    made->workers = std::move(*workers);
    made->thread_started = thread_hook_for(*ours);
    const Log log = log_for(*ours, settings->log_level);
    made->actors = std::make_unique<ActorRuntime>(made->workers->executors(), log, settings->spin,
                                                  made->thread_started);
    Provisional<verbena_runtime> running(made.release(), verbena_runtime_destroy);
    VERBENA_TRY(start_control(*running, *settings, log));
    *runtime = running.release();
    return {};
  });
}

verbena_status verbena_runtime_destroy(verbena_runtime* runtime) {
  return waiting_call([&]() -> Result<> {
    if (runtime == nullptr) return {};
    if (runtime->devices > 0) {
      return failure("the runtime still has {} devices", runtime->devices.load());
    }
    runtime->control.reset();
    runtime->registry.reset();
    await_fence([&](const Fence& fence) { runtime->actors->shut_down(fence); });
    runtime->workers->stop();
    delete runtime;
    return {};
  });
}
