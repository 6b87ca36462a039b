#pragma once

#include "device/model/queues.hpp"
#include "messages/types/archive.hpp"

namespace verbena {

/// Makes a model's rings again from what their `persist` has saved, with the checks that a create
/// command gets. It writes nothing to guest memory. A failure stands in the archive.
class RingLoader {
 public:
  struct Source {
    Archive& archive;
    const DeviceTables& tables;
    ContextHandle context{};
    bool maps_doorbells = false;
  };

  virtual std::unique_ptr<CompletionSink> cq(const Source& source) const = 0;
  virtual WorkQueues srq(const Source& source, const SrqSpec& spec) const = 0;
  /// The sends come first.
  virtual WorkQueues qp(const Source& source, const QpSpec& spec) const = 0;
  virtual FrameRings frames(const Source& source, bool /*sends*/) const {
    source.archive.require(false, "this card has no Ethernet port");
    return {};
  }

 protected:
  ~RingLoader() = default;
};

}  // namespace verbena
