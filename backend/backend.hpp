#pragma once

#include <memory>

#include "backend/nic_objects.hpp"
#include "backend/transport.hpp"
#include "base/parcel.hpp"
#include "base/thread.hpp"
#include "messages/routes.hpp"
#include "messages/types/backend_settings.hpp"
#include "messages/types/limits.hpp"

namespace verbena {

/// What a backend and its transports may read. All of a device's actors share one worker, so they
/// read these tables with no lock.
struct DeviceView {
  FabricId fabric{};
  std::shared_ptr<const RouteTable> routes;
  std::shared_ptr<const QpDirectory> qps;
  std::shared_ptr<const GidTable> gids;
  DeviceId id{};
  std::shared_ptr<const TapSlot> tap_slot;

  /// Null unless somebody captures packets.
  capture::Tap* tap() const { return tap_slot->get(); }

  /// The device in this process that holds `gid` on this fabric, if any.
  const Route* route_to(const Gid& gid) const {
    const auto found = routes->find({fabric, gid});
    return found == routes->end() ? nullptr : &found->second;
  }
};

/// How one device's work travels. It is part of the device actor's state, runs in its handlers,
/// and outlives its transports.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Lowers the limits to what this backend can do.
  virtual void constrain(Limits& /*limits*/) const {}
  /// What blocks when it is closed. The device's handle shares it, and so closes it on the thread
  /// that destroys the device, not on the worker.
  virtual std::shared_ptr<const void> slow_to_close() const { return nullptr; }
  /// The first call on the device's worker. `self` is the device actor.
  virtual void start(ActorContext& self, DeviceView view) = 0;
  virtual std::unique_ptr<Transport> make_transport(QpPort& qp) = 0;
  /// Null unless the guest's objects are made on a host NIC too.
  virtual NicObjects* nic_objects() { return nullptr; }

  /// The guest is adding an address. A failure refuses it. `reply` runs in the device actor.
  virtual void add_gid(const BoundGid& /*gid*/, const Callback<>& reply) { reply({}); }
  virtual void remove_gid(const BoundGid& /*gid*/, const Fence& /*fence*/) {}

  /// While the device is paused, what comes for it waits outside.
  virtual void set_paused(bool /*paused*/) {}

  /// What it counted itself, and no QP did.
  virtual Traffic traffic() const { return {}; }

  // The device actor's messages that are meant for its backend.
  virtual void on(Wake /*wake*/) {}
  virtual void on(Resume /*resume*/) {}
  virtual void on(Readable /*readable*/) {}
};

/// Runs on the thread that creates the device, so it may block. A failure names its remedy.
Result<std::unique_ptr<Backend>> open_backend(const BackendSettings& settings, const Log& log,
                                              const ThreadHook& hook, Holdings& holdings);

}  // namespace verbena
