#include "actors/actor_runtime.hpp"

#include <random>

#include "actors/adapter/adapter.hpp"
#include "actors/device/device.hpp"
#include "actors/ethernet/ethernet_port.hpp"
#include "actors/fabric/fabric.hpp"
#include "actors/fabric/worker_agent.hpp"
#include "actors/runtime/spawn.hpp"
#include "config/keys.hpp"
#include "config/model_rules.hpp"

namespace verbena {
namespace {

/// A locally administered EUI-64. Peers' connection managers need each device to have its own.
std::uint64_t random_guid() {
  constexpr std::uint64_t local_prefix = std::uint64_t{0x02} << 56;
  std::random_device source;
  return local_prefix | std::uniform_int_distribution<std::uint64_t>{}(source) >> 8;
}

SavingRules saving_rules(const DeviceSettings& settings, const InterruptWiring& interrupts,
                         bool is_on_nic) {
  if (is_on_nic) {
    return {
        failure("a device with the verbs backend cannot be paused or saved: the host's NIC holds "
                "its QPs' state and keys, and cannot hand them over")};
  }
  DeviceSettings shown = settings;
  shown.backend.mac =
      settings.limits.max_frame_queues > 0 ? std::optional(mac_of(settings)) : std::nullopt;
  constexpr std::array<std::string_view, 6> fixed{"model", "backend", "doorbells",
                                                  "mtu",   "mac",     "sanitize"};
  std::vector<Setting> list = settings_in_force(device_keys(), shown);
  std::erase_if(list, [&](const Setting& each) {
    return !each.key.starts_with("dev-caps-") && std::ranges::count(fixed, each.key) == 0;
  });
  list.push_back({"msix_owner", interrupts.device_owns_table ? "device" : "vmm"});
  return {{}, std::move(list)};
}

Result<std::shared_ptr<const MappedDoorbells>> map_doorbells(const Model& model,
                                                             const DeviceSettings& settings,
                                                             Parcel& parcel) {
  if (settings.doorbells != DoorbellMode::poll) return nullptr;
  const PciLayout layout = model.pci_layout(settings.limits);
  return DoorbellFile::open(layout.bars.at(layout.doorbell_bar).size, parcel)
      .map([&](DoorbellFile file) {
        return std::make_shared<const MappedDoorbells>(std::move(file), model.doorbell_words());
      });
}

}  // namespace

ActorRuntime::ActorRuntime(std::vector<Executor*> executors, Log log, Duration spin,
                           ThreadHook thread_hook)
    : executors_(std::move(executors)),
      log_(std::move(log)),
      thread_hook_(std::move(thread_hook)),
      spin_(spin),
      agents_(std::make_shared<std::vector<WorkerAgentActor>>()) {
  // The groups of the agents and the fabric know no agents, which would be a cycle.
  std::vector<NewActor<WorkerAgent>> agents;
  for (Executor* executor : executors_) {
    executor->join(system_.caf());
    const auto routes = std::make_shared<RouteTable>();
    routes_.push_back(routes);
    const auto tap = std::make_shared<TapSlot>();
    taps_.push_back(tap);
    agents.emplace_back(std::make_shared<ActorGroup>(system_, *executor)).start(log_, routes, tap);
    agents_->push_back(agents.back().handle());
  }
  NewActor<Fabric> fabric(std::make_shared<ActorGroup>(system_, *executors_.front()));
  fabric.start(log_, *agents_);
  fabric_ = fabric.handle();
  fabric.keep();
  for (NewActor<WorkerAgent>& agent : agents) agent.keep();
}

ActorRuntime::Placement ActorRuntime::place(const std::string& fabric) {
  const std::scoped_lock lock(placing_);
  const FabricId next{static_cast<std::uint32_t>(fabric_ids_.size())};
  return {devices_created_++, fabric_ids_.try_emplace(fabric, next).first->second};
}

Result<std::unique_ptr<DeviceHandle>> ActorRuntime::create_device(DeviceSettings settings,
                                                                  DeviceWiring wiring) {
  VERBENA_TRY(check_model(settings));
  const Placement placement = place(settings.fabric);
  const std::size_t worker = settings.worker.value_or(placement.serial % executors_.size());
  if (worker >= executors_.size()) {
    return failure("worker is {}, but the workers are 0 to {}", worker, executors_.size() - 1);
  }
  if (settings.name.empty()) settings.name = fmt::format("device{}", placement.serial);
  const Log log = log_.named(settings.name);

  const Model& model = model_of(settings.model);
  model.constrain(settings.limits);
  Holdings unwanted;
  Holdings& holdings = wiring.holdings != nullptr ? *wiring.holdings : unwanted;
  const bool has_port = settings.limits.max_frame_queues > 0;
  Result<std::shared_ptr<ethernet::Uplink>> uplink;
  if (has_port) {
    uplink = ethernet::open_uplink(settings.backend, std::move(wiring.frame_sent), log,
                                   holdings.parcel.part("uplink"));
  }
  VERBENA_TRY(uplink);
  holdings.owners.push_back(*uplink);
  Result<std::unique_ptr<Backend>> backend = std::move(wiring.backend);
  if (!*backend) backend = open_backend(settings.backend, log, thread_hook_, holdings);
  VERBENA_TRY(backend);
  settings.limits.fast_registration = settings.backend.fast_registration.value_or(true);
  (*backend)->constrain(settings.limits);
  const bool sanitizes = settings.sanitizer.mode != SanitizeMode::off;
  settings.limits.short_messages_in_cqes = !sanitizes;
  auto doorbells = PendingDoorbells::create(settings.limits);
  VERBENA_TRY(doorbells);
  if ((*backend)->nic_objects() != nullptr) (*doorbells)->serve_nic_queues();
  if (sanitizes) (*doorbells)->await_sends();
  auto mapped = map_doorbells(model, settings, holdings.parcel);
  VERBENA_TRY(mapped);

  SavingRules saving =
      saving_rules(settings, wiring.interrupts, (*backend)->nic_objects() != nullptr);

  const auto group = std::make_shared<ActorGroup>(system_, *executors_[worker], agents_);
  NewActor<Adapter> adapter(group, {ActorKind::adapter});
  NewActor<Device> device(group, {ActorKind::device});
  std::optional<NewActor<EthernetPort>> port;
  if (has_port) port.emplace(group);
  const EthernetShortcut to_port = port ? EthernetShortcut(port->context()) : EthernetShortcut();
  const auto xrc_srqs = std::make_shared<XrcDirectory>();
  const auto partition = std::make_shared<Partition>();
  const auto tables = std::make_shared<DeviceTables>(settings.limits);
  const Keys keys = settings.log_keys ? Keys::shown : Keys::hidden;
  Result<std::shared_ptr<Sanitizer>> sanitizer;
  if (sanitizes) {
    sanitizer = Sanitizer::create({settings.sanitizer, keys, log_.named(settings.name),
                                   log_.named(settings.name), std::move(wiring.found)},
                                  tables, device.context());
  }
  VERBENA_TRY(sanitizer);
  const auto shared =
      std::make_shared<const DeviceShared>(DeviceShared{log,
                                                        AdapterShortcut(adapter.context()),
                                                        DeviceShortcut(device.context()),
                                                        tables,
                                                        FastRegions({tables, &tables->keys}),
                                                        std::move(*doorbells),
                                                        std::move(*mapped),
                                                        xrc_srqs,
                                                        partition,
                                                        {},
                                                        keys,
                                                        std::move(*sanitizer),
                                                        std::make_shared<CommandFaults>(),
                                                        model.ring_loader()});
  auto handle = std::make_unique<DeviceHandle>(
      settings.name, model, *shared, *executors_[worker],
      std::vector<std::shared_ptr<const void>>{(*backend)->slow_to_close(), *uplink},
      to_port.handle());
  const CardIdentity identity{settings.node_guid.value_or(random_guid()), mac_of(settings)};
  if (port) {
    port->start(shared, EthernetParts{fabric_, placement.fabric, identity.mac,
                                      settings.allowed_addresses, *uplink});
  }
  adapter.start(shared, model, identity, std::move(wiring.interrupts), spin_, std::move(saving));
  device.start(shared,
               DeviceParts{settings.name,
                           tables,
                           std::move(*backend),
                           {fabric_, placement.fabric, std::move(settings.allowed_addresses),
                            std::move(wiring.gid_changed)},
                           xrc_srqs,
                           to_port,
                           {settings.backend.faults, partition}});
  caf::anon_send(device.handle(), StartDevice{routes_[worker], taps_[worker]});
  adapter.keep();
  device.keep();
  if (port) port->keep();
  return handle;
}

}  // namespace verbena
