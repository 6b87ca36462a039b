#pragma once

#include <functional>

#include "base/log.hpp"
#include "base/parcel.hpp"
#include "messages/actor_context.hpp"
#include "messages/types/backend_settings.hpp"
#include "messages/types/frame.hpp"

namespace verbena::ethernet {

/// The way out of the process for an Ethernet port's frames. It is part of the port's actor, and
/// never waits: like a wire, it drops what it has no room for.
class Uplink {
 public:
  virtual ~Uplink() = default;

  /// The port gets a `Readable` for it from now until `stop`.
  virtual void start(ActorContext& /*port*/) {}
  virtual void stop() {}
  virtual void send(std::span<const Frame> frames) = 0;
  /// Some of the frames that have come. They may be of any size.
  virtual std::vector<Frame> receive(const Readable& /*readable*/) { return {}; }

  /// While it is held, what comes waits outside. One that was inherited begins so.
  virtual void set_held(bool /*is_held*/) {}
  /// What it has beyond its `Holdings`. Both are for one that is held.
  virtual void pack(Parcel& /*parcel*/) const {}
  virtual void unpack(Parcel& /*parcel*/) {}
};

using FrameCallback = std::function<void(std::span<const std::byte>)>;

/// Null if neither the settings nor the VMM give one. It may block. `parcel` is as in `Holdings`.
Result<std::shared_ptr<Uplink>> open_uplink(const BackendSettings& settings, FrameCallback to_vmm,
                                            const Log& log, Parcel& parcel);

}  // namespace verbena::ethernet
