#include "actors/device/device.hpp"

#include "actors/device/transcriber.hpp"
#include "device/create_checks.hpp"
#include "device/qp_transitions.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena {
namespace {

/// For work that answers later, unless it could not begin.
template <class T>
void answer_if_failed(const Result<>& begun, const Promise<T>& promise) {
  if (!begun) promise(tl::unexpected(begun.error()));
}

}  // namespace

Device::Device(TypedContext<Interface>& self, DeviceSharedPtr shared, DeviceParts parts)
    : self_(self),
      shared_(std::move(shared)),
      name_(std::move(parts.name)),
      tables_(std::move(parts.tables)),
      backend_(std::move(parts.backend)),
      memory_(self, *tables_, backend_->nic_objects()),
      queues_(self, shared_, memory_, *backend_, std::move(parts.xrc_srqs)),
      frames_(*shared_, std::move(parts.port)),
      groups_(*shared_, parts.gids.fabric, parts.gids.fabric_id),
      gids_(self, *tables_, queues_, *backend_, std::move(parts.gids)),
      faults_(self, shared_->log, *tables_, queues_, *backend_, std::move(parts.faults)) {}

Fence Device::answer_after(const Promise<>& promise) {
  return self_.fence_then([promise] { promise({}); });
}

void Device::answer_after(const Promise<>& promise,
                          const std::function<Result<>(const Fence&)>& start) {
  const auto outcome = std::make_shared<Result<>>(failure("the device crashed"));
  const Fence fence = self_.fence_then([promise, outcome] { promise(*outcome); });
  *outcome = start(fence);
}

// ---- The guest's commands ----

// A driver hands out only handles that it holds to be free, so a context there is forgotten.
void Device::on(CreateContext&& create, const Promise<>& promise) {
  const Fence handle_free =
      self_.fence_then([this, create, promise] { promise(memory_.create_context(create.handle)); });
  if (memory_.find(create.handle)) destroy_context(create.handle, handle_free);
}

void Device::on(CreatePd&& create, const Promise<PdHandle>& promise) {
  answer_if_failed(memory_.create(create, promise), promise);
}

void Device::on(CreateMr&& create, const Promise<MrKeys>& promise) {
  answer_if_failed(memory_.create(create, promise), promise);
}

void Device::on(CreateCq&& create, const Promise<CqHandle>& promise) {
  promise(queues_.create(create));
}

void Device::on(CreateSrq&& create, const Promise<SrqHandle>& promise) {
  answer_if_failed(queues_.create(create, promise), promise);
}

void Device::on(CreateQp&& create, const Promise<QpSpec>& promise) {
  const auto created = [this, promise](const Result<QpSpec>& qp) {
    if (qp) faults_.adopt(*qp);
    promise(qp);
  };
  answer_if_failed(queues_.create(create, created), promise);
}

void Device::on(ModifyQp&& modify, const Promise<>& promise) {
  const auto qp = queues_.find(modify.qp);
  if (!qp) return promise(tl::unexpected(qp.error()));
  const Result<> checked = check_qp_change(modify.change, *tables_);
  checked ? self_.ask(*qp, modify, promise) : promise(checked);
}

void Device::on(QueryQp&& query, const Promise<QpReport>& promise) {
  const auto qp = queues_.find(query.qp);
  qp ? self_.ask(*qp, query, promise) : promise(tl::unexpected(qp.error()));
}

void Device::on(ArmSrq&& arm, const Promise<>& promise) {
  const auto srq = queues_.find(arm.srq);
  srq ? self_.ask(*srq, arm, promise) : promise(tl::unexpected(srq.error()));
}

void Device::on(QuerySrq&& query, const Promise<SrqReport>& promise) {
  const auto srq = queues_.find(query.srq);
  srq ? self_.ask(*srq, InspectQueue{}, promise) : promise(tl::unexpected(srq.error()));
}

void Device::on(DestroyObject&& destroy, const Promise<>& promise) {
  answer_after(promise, [&](const Fence& fence) {
    return std::visit(
        [&]<class Handle>(Handle handle) {
          if constexpr (std::is_same_v<Handle, ContextHandle>) {
            return destroy_context(handle, fence);
          } else if constexpr (requires { memory_.destroy(handle, fence); }) {
            return memory_.destroy(handle, fence);
          } else if constexpr (std::is_same_v<Handle, FrameQueueHandle>) {
            return frames_.destroy(handle, fence);
          } else {
            return queues_.destroy(handle, fence);
          }
        },
        destroy.handle);
  });
}

// With all that it still has. A signal can make the guest's driver forget an object that the
// device has made, and the driver gives the context to the next process regardless.
Result<> Device::destroy_context(ContextHandle handle, const Fence& fence) {
  if (handle == ContextHandle::kernel) return failure("the kernel's context cannot be destroyed");
  auto context = memory_.find(handle);
  VERBENA_TRY(context);
  (*context)->users == 0 ? memory_.remove(handle) : destroy_owned(Owner{handle}, fence);
  return {};
}

void Device::destroy_owned(Owner owner, const Fence& fence) {
  queues_.destroy_owned(
      owner, self_.fence_then([this, owner, fence] { memory_.destroy_owned(owner, fence); }));
}

void Device::on(RemoveGid&& remove, const Promise<>& promise) {
  answer_after(promise, [&](const Fence& fence) { return gids_.remove(remove.entry, fence); });
}

void Device::on(ResizeCq&& resize, const Promise<>& promise) {
  const auto cq =
      check_at_most(resize.entries, tables_->limits.max_cqe, "the CQ's size").and_then([&] {
        return queues_.find(resize.cq);
      });
  cq ? self_.ask(cq->handle(), resize, promise) : promise(tl::unexpected(cq.error()));
}

void Device::on(JoinGroup&& join, const Promise<>& promise) {
  answer_after(promise, [&](const Fence& fence) { return groups_.join(join, fence); });
}

void Device::on(LeaveGroup&& leave, const Promise<>& promise) {
  answer_after(promise, [&](const Fence& fence) { return groups_.leave(leave, fence); });
}

void Device::on(SetLink&& link, const Promise<>& promise) {
  faults_.enable_link(link.up);
  promise({});
}

void Device::on(CreateFrameQueue&& create, const Promise<FrameQueueHandle>& promise) {
  promise(queues_.find(create.cq).and_then(
      [&](const CqShortcut& cq) { return frames_.create(create, cq); }));
}

void Device::on(SetFrameQueueReady&& set, const Promise<>& promise) {
  const auto port = frames_.find(set.queue);
  port ? self_.ask(*port, set, promise) : promise(tl::unexpected(port.error()));
}

// ---- The VMM's requests ----

void Device::on(StartDevice&& start) {
  frames_.tell(start);
  DeviceView view{gids_.fabric(),         std::move(start.routes),
                  queues_.directory(),    {tables_, &tables_->gids},
                  id_of(shared_->device), std::move(start.tap)};
  faults_.start(view);
  backend_->start(self_, std::move(view));
  if (NicObjects* nic = backend_->nic_objects()) {
    nic->watch_link([this](bool is_up) {
      faults_.set_cable(is_up);
      shared_->raise(is_up ? AsyncEvent::port_active : AsyncEvent::port_error, card_port);
    });
  }
}

void Device::on(MapMemory&& map, const Promise<>& promise) {
  promise(tables_->memory.map(map.address, map.host, map.writable,
                              map.owned ? std::move(*map.owned) : Mapping()));
}

void Device::on(UnmapMemory&& unmap, const Promise<>& promise) {
  auto removed = tables_->memory.unmap(unmap.address, unmap.size);
  if (!removed) return promise(tl::unexpected(removed.error()));

  const auto windows = std::make_shared<std::vector<GuestMemory::Window>>(std::move(*removed));
  std::vector<HostRanges::Range> ranges;
  for (const GuestMemory::Window& window : *windows) ranges.emplace_back(window.host);
  const MemoryLost lost{std::make_shared<HostRanges>(std::move(ranges)),
                        self_.fence_then([windows, promise] {
                          windows->clear();
                          promise({});
                        })};
  tables_->keys.lose(*lost.ranges);
  queues_.tell_all(lost);
  frames_.tell(lost);
  if (NicObjects* nic = backend_->nic_objects()) nic->lose(*lost.ranges, lost.fence);
  caf::anon_send(shared_->adapter.handle(), lost);
  self_.fence_workers(lost.fence);
}

// A QP that works must find its SRQ and its CQs working, so it stops first and starts last. Other
// workers are fenced at the end: until then a QP could still lend them its buffers.
void Device::on(SetActivity&& activity, const Promise<>& promise) {
  const bool stops = activity.paused || !activity.bus_master;
  const auto tell = [this, stops](bool users, const Fence& fence) {
    if (!users) return queues_.tell_cqs_and_srqs(Suspend{stops, fence});
    queues_.tell_qps(Suspend{stops, fence});
    frames_.tell(Suspend{stops, fence});
  };
  const Fence told = self_.fence_then([this, activity, promise] {
    if (!activity.paused) set_paused(false);
    self_.fence_workers(answer_after(promise));
  });
  if (activity.paused) set_paused(true);
  tell(stops, self_.fence_then([tell, stops, told] { tell(!stops, told); }));
}

void Device::set_paused(bool paused) {
  if (paused == tables_->paused_at.has_value()) return;
  tables_->paused_at = paused ? std::optional(self_.now()) : std::nullopt;
  backend_->set_paused(paused);
}

void Device::on(PersistObjects&& request) {
  const Transcriber::Parts parts{self_,   *shared_, *tables_, retired_traffic_, memory_, queues_,
                                 frames_, groups_,  gids_,    faults_};
  std::make_shared<Transcriber>(parts, std::move(request))->start();
}

void Device::on(Reset&& /*reset*/, const Promise<>& promise) { destroy_all(answer_after(promise)); }

// The addresses go last: until then the QPs may still need them.
void Device::destroy_all(const Fence& fence) {
  faults_.reset();
  frames_.destroy_all(fence);
  groups_.leave_all(fence);
  destroy_owned(Owner{}, self_.fence_then([this, fence] { gids_.remove_all(fence); }));
}

void Device::on(Destroy&& /*destroy*/) {
  const Fence closed = self_.fence_then([this] {
    tables_->memory = {};  // others may keep the tables for a moment longer, but not the mappings
    self_.quit();
  });
  destroy_all(self_.fence_then([this, closed] {
    if (NicObjects* nic = backend_->nic_objects()) nic->close(closed);
    frames_.tell(Destroy{closed});
  }));
}

void Device::on(InspectDevice&& inspect, const Promise<DeviceReport>& promise) {
  const std::uint32_t permanent_actors = frames_.port() ? 3 : 2;  // with this and the adapter
  DeviceReport report{.actor = self_.report(),
                      .name = name_,
                      .worker = self_.worker(),
                      .limits = tables_->limits,
                      .actors = self_.group()->live_actors - permanent_actors,
                      .host_memory_bytes = tables_->budget.used(),
                      .gids = gids_.bound(),
                      .other_traffic = retired_traffic_};
  report.other_traffic += backend_->traffic();
  memory_.count(report);
  if (shared_->sanitizer) report.findings = shared_->sanitizer->findings();

  std::vector<Survey::Subject> subjects = queues_.subjects();
  if (frames_.port()) subjects.push_back({.id = {QueueKind::frames}, .actor = frames_.port()});
  const auto survey = std::make_shared<Survey>(self_, std::move(report), std::move(subjects),
                                               std::move(inspect), promise);
  std::erase_if(surveys_, [](const std::weak_ptr<Survey>& each) { return each.expired(); });
  surveys_.push_back(survey);
  survey->go_on();
}

// ---- From queues, and for the backend ----

void Device::on(Retired&& retired) {
  retired_traffic_ += retired.traffic;
  for (const std::weak_ptr<Survey>& each : surveys_) {
    if (const auto survey = each.lock()) survey->count(retired);
  }
}

void Device::on(LocalRequests&& requests) {
  const QpDirectory& qps = *queues_.directory();
  const auto qp = qps.find(requests.target.qp);
  if (qp != qps.end()) qp->second.call(std::move(requests));
}

void Device::on(Resume&& resume) {
  memory_.resume();
  backend_->on(resume);
}

// The request in hand fails by itself, since its promise was dropped.
void Device::crashed(std::string_view cause) {
  shared_->log.error("the device crashed: {}", cause);
}

}  // namespace verbena
