#include "daemon/predecessor.hpp"

#include <filesystem>

#include "adapter/control/order.hpp"
#include "config/socket_paths.hpp"
#include "config/values.hpp"
#include "daemon/estate.hpp"
#include "daemon/service_manager.hpp"
#include "daemon/succession.hpp"

namespace verbena {
namespace {

const ServedDevice* device_at(const DaemonConfig& config, std::string_view path) {
  const auto found = std::ranges::find_if(config.devices, [&](const ServedDevice& device) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(normal_path(device.socket.path), ignored) ==
           std::filesystem::weakly_canonical(path, ignored);
  });
  return found == config.devices.end() ? nullptr : &*found;
}

Result<UniqueFd> call_daemon(const std::string& path) {
  auto socket = connect_unix(path);
  VERBENA_TRY(socket);
  const auto peer = peer_of(socket->get());
  if (!peer || peer->uid != ::geteuid()) {
    return failure("the daemon at {} is another user's, and only that user may take over", path);
  }
  const std::string_view line = control::take_over_line;
  if (::send(socket->get(), line.data(), line.size(), MSG_NOSIGNAL) < 0) {
    return system_failure("cannot ask " + path);
  }
  return socket;
}

/// A release that cannot hand over answers only once its client has no more to say.
Result<Parcel> greeting_at(const std::string& path) {
  auto socket = call_daemon(path);
  VERBENA_TRY(socket);
  ::shutdown(socket->get(), SHUT_WR);
  auto greeting = succession::expect(socket->get(), "greeting");
  if (greeting) return greeting;
  if (greeting.error().system_code != EPROTO)
    return failure("{}: {}", path, greeting.error().message);
  return failure("the daemon at {} is too old to hand over; restart it when no VM uses it", path);
}

Result<std::string> find_predecessor(const DaemonConfig& config) {
  const std::string& given = config.runtime.control_socket;
  if (given == values::SocketOrOff::off) return failure("it needs a control-socket, which is off");
  if (!given.empty()) return greeting_at(given).map([&](const Parcel&) { return given; });

  Result<std::string> found = failure("found no running daemon that serves these sockets");
  const std::vector<std::string> paths = live_control_sockets();
  for (const std::string& path : paths) {
    auto greeting = greeting_at(path);
    if (!greeting) {
      found = tl::unexpected(greeting.error());
      continue;
    }
    const std::vector<Parcel>& sockets = greeting->lists["sockets"];
    const auto is_wanted = [&](const Parcel& each) { return device_at(config, each.text("path")); };
    if (std::ranges::any_of(sockets, is_wanted) || (sockets.empty() && paths.size() == 1))
      return path;
  }
  return found;
}

}  // namespace

Result<std::optional<Predecessor>> Predecessor::ask(const DaemonConfig& config) {
  const auto asked = [&]() -> Result<std::optional<Predecessor>> {
    auto socket = find_predecessor(config).and_then(call_daemon);
    VERBENA_TRY(socket);
    Predecessor made(std::move(*socket), true);
    VERBENA_TRY(succession::expect(made.socket_.get(), "greeting"));
    VERBENA_TRY(succession::send(made.socket_.get(), "request"));
    Result<> fits =
        made.read_inventory().and_then([&] { return made.check_vmms_keep_devices(config); });
    if (!fits) made.refuse(fits.error());
    VERBENA_TRY(fits);
    return made;
  };
  return asked().map_error(
      [](const Error& cause) { return Error{"cannot take over: " + cause.message}; });
}

Result<std::optional<Predecessor>> Predecessor::from_store() {
  UniqueFd socket = take_stored_descriptor();
  if (!socket) return std::nullopt;
  Predecessor made(std::move(socket), false);
  if (const Result<> read = made.read_inventory(); !read) {
    return failure("cannot read the devices that systemd has kept: {}", read.error().message);
  }
  return made;
}

Result<> Predecessor::read_inventory() {
  auto inventory = succession::expect(socket_.get(), "inventory");
  VERBENA_TRY(inventory);
  inventory_ = std::move(*inventory);
  return Estate::devices_in(inventory_).map([&](auto devices) { devices_ = std::move(devices); });
}

Result<> Predecessor::check_vmms_keep_devices(const DaemonConfig& config) {
  for (std::size_t index = 0; index < devices_.size(); ++index) {
    if (inventory_.lists["devices"][index].number("has-vmm") == 0) continue;
    const DeviceSettings& running = devices_[index].settings;
    const ServedDevice* wanted = device_at(config, devices_[index].socket.path);
    if (wanted == nullptr) {
      return failure("{} has a VMM, and is not in the new config; a reload can remove it",
                     running.name);
    }
    for (const Key<DeviceSettings>& key : device_keys()) {
      if (key.name == "name" || key.print(running) == key.print(wanted->settings)) continue;
      return failure("{} keeps its settings while it has a VMM, and {} would go from {} to {}",
                     running.name, key.name, quoted_excerpt(key.print(running)),
                     quoted_excerpt(key.print(wanted->settings)));
    }
  }
  return {};
}

Result<Parcel*> Predecessor::stop() {
  if (can_go_on_) VERBENA_TRY(succession::send(socket_.get(), "prepared"));
  // Should it never come, the predecessor has hung, and to give up would help nobody.
  auto state = succession::expect(socket_.get(), "state", std::chrono::minutes(10));
  VERBENA_TRY(state);
  state_ = std::move(*state);
  return &state_;
}

Result<> Predecessor::commit() const {
  if (!can_go_on_ || ::send(socket_.get(), &succession::commit, 1, MSG_NOSIGNAL) == 1) return {};
  return failure("the old daemon did not wait for this one");
}

void Predecessor::refuse(const Error& cause) const { succession::refuse(socket_.get(), cause); }

std::chrono::nanoseconds Predecessor::pause_so_far() const {
  return succession::now() - std::chrono::nanoseconds(state_.number("stopped-at"));
}

void Predecessor::see_off() {
  socket_ = {};
  if (const int process = inventory_.fd("process"); process >= 0) {
    await_readable(process, std::chrono::seconds(5));
  }
}

}  // namespace verbena
