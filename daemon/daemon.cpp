#include "daemon/daemon.hpp"

#include <poll.h>

#include <chrono>

#include "adapter/api/for_daemon.hpp"
#include "adapter/vfio_user/api_result.hpp"
#include "config/escaping.hpp"
#include "config/socket_paths.hpp"
#include "config/values.hpp"
#include "daemon/service_manager.hpp"

namespace verbena {
namespace {

std::string top_level_text(const DaemonConfig& config) {
  return to_toml({config.process, config.runtime});
}

}  // namespace

Daemon::Daemon(DaemonConfig config)
    : first_config_(std::move(config)),
      log_(first_config_.runtime.log_level,
           [this](LogLevel level, const std::string& line) { reporter_.log(level, line); }) {}

Daemon::~Daemon() {
  estate_.endpoints.clear();
  estate_.unplugged.clear();
  if (runtime_ != nullptr) verbena_runtime_destroy(runtime_);
}

Result<> Daemon::start() {
  VERBENA_TRY(start_runtime());
  VERBENA_TRY(start_control());
  return change_to(first_config_, true);
}

Result<> Daemon::start_runtime() {
  VERBENA_TRY(doorway_.open());
  RuntimeSettings runtime = first_config_.runtime;
  control_path_ = std::exchange(runtime.control_socket, {});
  if (control_path_.empty()) {
    const auto path = default_control_socket();
    if (!path) log_.warn("`verbena inspect` cannot attach: {}", path.error().message);
    control_path_ = path.value_or("");
  }
  if (control_path_ == values::SocketOrOff::off) control_path_.clear();
  const std::vector<Setting> settings = settings_in_force(runtime_keys(), runtime);
  const std::vector<verbena_setting> pairs = api_settings(settings);
  const verbena_runtime_config config{
      .size = sizeof config,
      .settings = pairs.data(),
      .setting_count = pairs.size(),
      .opaque = &reporter_,
      .log = [](void* opaque, verbena_log_level level, const char* line) {
        static_cast<Reporter*>(opaque)->log(static_cast<LogLevel>(level), line);
      }};
  return api_result(verbena_runtime_create(&config, &runtime_));
}

Result<> Daemon::start_control() {
  std::optional<UnixListener>& listener = estate_.control;
  if (listener && !listener->is_at(control_path_)) listener.reset();
  if (control_path_.empty()) return {};
  if (!listener) {
    auto made = UnixListener::create(control_path_, 0600);
    if (!made) return failure("control-socket: {}", made.error().message);
    listener.emplace(std::move(*made));
  }
  auto shared = listener->share();
  VERBENA_TRY(shared);
  return api_result(
      api::open_control(runtime_, std::move(*shared), first_config_.runtime.allow_capture, log_,
                        [this](UniqueFd socket) { doorway_.put(std::move(socket)); }));
}

void Daemon::report_ready() {
  tell_systemd(first_status_.empty() ? "READY=1" : "READY=1\nSTATUS=" + first_status_, log_);
  reporter_.event("ready");
}

void Daemon::run(const Signals& signals, const ConfigSource& read_config) {
  for (std::optional<Order> order; order != Order::stop;) {
    accept_until_called(signals);
    order = signals.next();
    if (order == Order::reload) reload(read_config);
    if (order == Order::restart && store_for_restart()) order = Order::stop;
    if (order == Order::report || order == Order::stop) {
      for (const Endpoint& endpoint : estate_.endpoints) endpoint.device->report_stats();
    }
    if (!order) hand_over(doorway_.take());
  }
  tell_systemd("STOPPING=1", log_);
}

void Daemon::accept_until_called(const Signals& signals) {
  constexpr int pause_ms = 100;
  const std::vector<Endpoint>& endpoints = estate_.endpoints;
  std::vector<pollfd> watches(endpoints.size());
  watches.push_back({signals.fd(), POLLIN, 0});
  watches.push_back({doorway_.fd(), POLLIN, 0});
  const std::span<pollfd> calls = std::span(watches).last(2);
  while (calls[0].revents == 0 && calls[1].revents == 0) {
    std::erase_if(estate_.unplugged, [](const auto& server) { return !server->has_client(); });
    int timeout_ms = -1;
    for (std::size_t index = 0; index < endpoints.size(); ++index) {
      const bool has_room = endpoints[index].device->server().has_room();
      watches[index] = {has_room ? endpoints[index].listener->fd() : -1, POLLIN, 0};
      if (!has_room) timeout_ms = pause_ms;
    }
    if (::poll(watches.data(), watches.size(), timeout_ms) < 0) continue;
    for (std::size_t index = 0; index < endpoints.size(); ++index) {
      if (watches[index].revents == 0) continue;
      if (const auto accepted = endpoints[index].accept(); !accepted) {
        log_.error("{}: {}", endpoints[index].name(), accepted.error().message);
        // Out of descriptors, the socket stays readable.
        ::poll(calls.data(), calls.size(), pause_ms);
      }
    }
  }
}

void Daemon::reload(const ConfigSource& read_config) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  tell_systemd(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now / std::chrono::microseconds(1)),
               log_);
  const auto done =
      read_config().and_then([&](const auto& wanted) { return change_to(wanted, false); });
  tell_systemd("READY=1\nSTATUS=" + (done ? "" : report_refusal(done.error())), log_);
  if (done) reporter_.event("reloaded");
}

// `systemctl reload` succeeds either way, so `systemctl status` is to show a refusal.
std::string Daemon::report_refusal(const Error& cause) {
  log_.error("reload: {}", cause.message);
  reporter_.failed("reload-failed", cause.message);
  return "reload refused: " + printable(cause.message);
}

Result<> Daemon::change_to(const DaemonConfig& wanted, bool is_start) {
  const DaemonServices shared = services();
  Reload change(shared, estate_.endpoints, wanted);
  VERBENA_TRY(change.check());
  if (top_level_text(wanted) != top_level_text(first_config_)) {
    return failure("the settings above the first [[device]] change only with a restart");
  }
  VERBENA_TRY(change.prepare());
  for (auto& server : change.commit(is_start)) estate_.unplugged.push_back(std::move(server));
  return {};
}

}  // namespace verbena
