#include "daemon/estate.hpp"

#include "adapter/api/for_daemon.hpp"
#include "adapter/vfio_user/api_result.hpp"
#include "daemon/succession.hpp"

namespace verbena {
namespace {

std::vector<vfio_user::Connection*> connections_of(const Estate& estate) {
  std::vector<vfio_user::Connection*> all;
  for (const Endpoint& each : estate.endpoints) all.push_back(each.device->server().connection());
  for (const auto& server : estate.unplugged) all.push_back(server->connection());
  std::erase(all, nullptr);
  return all;
}

Result<> pause_device(const Endpoint& endpoint) {
  if (!endpoint.can_be_saved()) return {};
  return api_result(verbena_device_pause(endpoint.device->handle()));
}

Result<> pack_device(const Endpoint& endpoint, Parcel& parcel) {
  if (vfio_user::Connection* connection = endpoint.device->server().connection()) {
    connection->pack(parcel.part("vmm"));
  }
  if (endpoint.can_be_saved()) {
    void* state = nullptr;
    std::size_t size = 0;
    VERBENA_TRY(api_result(verbena_device_save(endpoint.device->handle(), &state, &size)));
    const std::unique_ptr<void, void (*)(void*)> owned(state, std::free);
    parcel.put_bytes("state", {static_cast<const std::byte*>(state), size});
  }
  api::pack_uplink(endpoint.device->handle(), parcel.part("uplink"));
  return {};
}

Result<> unpack_device(const Endpoint& endpoint, Parcel& parcel) {
  api::unpack_uplink(endpoint.device->handle(), parcel.part("uplink"));
  VERBENA_TRY(endpoint.device->server().unpack(parcel.part("vmm")));
  const std::span<const std::byte> state = parcel.bytes("state");
  if (state.empty()) return {};
  return api_result(verbena_device_restore(endpoint.device->handle(), state.data(), state.size()));
}

}  // namespace

Parcel Estate::inventory() const {
  Parcel parcel;
  parcel.put("version", succession::version);
  parcel.put("pid", ::getpid());
  if (control) control->pack(parcel.part("control"));
  for (const Endpoint& endpoint : endpoints) {
    Parcel& entry = parcel.add("devices");
    endpoint.listener->pack(entry.part("socket"));
    entry.put("socket-mode", endpoint.config.socket.mode);
    entry.put("has-vmm", endpoint.has_vmm());
    for (const auto& [key, value] : settings_in_force(device_keys(), endpoint.config.settings)) {
      entry.part("settings").put(key, value);
    }
    entry.part("holdings") = endpoint.device->holdings().parcel;
  }
  return parcel;
}

Result<Parcel> Estate::stop_and_pack() const {
  Parcel parcel;
  parcel.put("stopped-at", succession::now().count());
  // The VMMs come first: a paused device would refuse their writes.
  const std::vector<vfio_user::Connection*> connections = connections_of(*this);
  for (vfio_user::Connection* connection : connections) connection->hold();
  for (vfio_user::Connection* connection : connections) connection->await_rest();
  for (const Endpoint& endpoint : endpoints) api::hold_uplink(endpoint.device->handle(), true);
  for (const Endpoint& endpoint : endpoints) VERBENA_TRY(endpoint.blame(pause_device(endpoint)));

  for (const Endpoint& endpoint : endpoints) {
    VERBENA_TRY(endpoint.blame(pack_device(endpoint, parcel.add("devices"))));
  }
  for (const auto& server : unplugged) server->connection()->pack(parcel.add("unplugged"));
  return parcel;
}

Result<std::vector<ServedDevice>> Estate::devices_in(Parcel& inventory) {
  if (const std::uint64_t version = inventory.number("version"); version > succession::version) {
    return failure("the daemon hands over in version {}, and this older release reads up to {}",
                   version, succession::version);
  }
  std::vector<ServedDevice> devices;
  for (Parcel& entry : inventory.lists["devices"]) {
    ServedDevice& device = devices.emplace_back();
    device.socket = {std::string(entry.part("socket").text("path")),
                     static_cast<std::uint32_t>(entry.number("socket-mode"))};
    for (const auto& [key, value] : entry.part("settings").values) {
      VERBENA_TRY(apply_setting(device.settings, key, value));
    }
  }
  return devices;
}

Result<> Estate::adopt(const DaemonServices& services, Parcel& inventory,
                       const std::vector<ServedDevice>& devices) {
  if (Parcel& entry = inventory.part("control"); entry.fd("listener") >= 0) {
    control.emplace(UnixListener::unpack(entry));
  }
  for (std::size_t index = 0; index < devices.size(); ++index) {
    Parcel& entry = inventory.lists["devices"][index];
    Endpoint& endpoint = endpoints.emplace_back(Endpoint{devices[index]});
    endpoint.listener.reset(new UnixListener(UnixListener::unpack(entry.part("socket"))));
    const auto holdings = std::make_shared<Holdings>(Holdings{std::move(entry.part("holdings"))});
    auto device = RunningDevice::open(services, endpoint.config.settings, holdings);
    if (!device) {
      spared = holdings;
      return endpoint.blame(tl::unexpected(device.error()));
    }
    endpoint.device = std::move(*device);
    VERBENA_TRY(endpoint.blame(pause_device(endpoint)));
  }
  return {};
}

Result<> Estate::unpack(const DaemonServices& services, Parcel& state, bool is_all_or_nothing) {
  std::vector<Parcel>& entries = state.lists["devices"];
  if (entries.size() != endpoints.size()) return failure("the state is not that of these devices");
  for (std::size_t index = 0; index < endpoints.size(); ++index) {
    const Endpoint& endpoint = endpoints[index];
    Result<> unpacked = endpoint.blame(unpack_device(endpoint, entries[index]));
    if (unpacked) continue;
    if (is_all_or_nothing) return unpacked;
    services.log.error("{}; its VMM loses the device", unpacked.error().message);
    if (vfio_user::Connection* connection = endpoint.device->server().connection())
      connection->end();
  }
  for (Parcel& entry : state.lists["unplugged"]) {
    if (entry.fd("socket") < 0) continue;
    unplugged.push_back(
        std::make_unique<vfio_user::Server>(nullptr, services.log.named("a removed device")));
    VERBENA_TRY(unplugged.back()->unpack(entry));
  }
  return {};
}

void Estate::resume() const {
  // This fails only for a device that cannot be paused either.
  for (const Endpoint& endpoint : endpoints) verbena_device_resume(endpoint.device->handle());
  for (vfio_user::Connection* connection : connections_of(*this)) connection->release();
  for (const Endpoint& endpoint : endpoints) api::hold_uplink(endpoint.device->handle(), false);
}

}  // namespace verbena
