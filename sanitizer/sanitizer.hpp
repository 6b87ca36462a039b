#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "backend/backend.hpp"
#include "device/tables.hpp"
#include "messages/types/finding.hpp"

namespace verbena {

namespace sanitizer {
struct DeviceState;
}

using FindingCallback = std::function<void(const Finding&)>;

/// A CQ as it is now.
struct CqState {
  std::uint32_t capacity = 0;
  std::uint64_t written = 0;           // CQEs in all
  std::optional<std::uint64_t> taken;  // of those, by the guest; empty if that cannot be read
};

/// Finds bugs in a guest's programs. This class is the only way in: it wraps each QP's transport,
/// as the faults do, and is told the few things that no transport sees. A device has one only if
/// `sanitize` is set, and all calls come from that device's worker.
class Sanitizer {
 public:
  struct Parts {
    SanitizerSettings settings;
    Keys keys = Keys::hidden;
    Log error_log;  // each has its own budget, so that warnings cannot crowd out an error
    Log warning_log;
    FindingCallback found;
  };

  /// `device` is the device actor, whose clock it reads.
  static Result<std::shared_ptr<Sanitizer>> create(Parts parts,
                                                   std::shared_ptr<DeviceTables> tables,
                                                   const ActorContext& device);
  explicit Sanitizer(std::unique_ptr<sanitizer::DeviceState> state);
  ~Sanitizer();

  /// What a QP takes in addition, apart from what each request is charged while it is watched.
  static std::uint64_t footprint(const QpSpec& spec, std::uint32_t sends_at_once);
  std::unique_ptr<Transport> make_transport(QpPort& qp, Backend& backend);
  /// The guest has rung for the QP, and its write has yet to return.
  void qp_rung(QpNumber qp);
  void qp_failed(QpNumber qp, const Failure& failure);
  void qp_ends(QpNumber qp);

  void cq_begins(CqHandle cq, std::function<CqState()> look);
  void cq_overflowed(CqHandle cq, QpNumber qp, const Completion& lost);
  void cq_ends(CqHandle cq);

  /// Oldest first.
  std::vector<Finding> findings() const;

 private:
  std::unique_ptr<sanitizer::DeviceState> state_;
};

}  // namespace verbena
