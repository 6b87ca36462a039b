// The device's queues in saved state. Each actor writes its own, and a load checks that as the
// command that made it was checked.

#include "actors/device/queue_objects.hpp"
#include "device/create_checks.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

std::vector<QueueId> QueueObjects::persist_handles(Archive& archive) {
  std::vector<QueueId> queues;
  const auto add = [&](auto& table) {
    for (const auto handle : table.persist(archive)) queues.push_back(queue_id(handle));
  };
  add(cqs_);
  add(srqs_);
  add(qps_);
  const bool wraps_by_itself = tables().limits.qp_numbers_hold_handles;
  archive.at_most(last_qp_number_, wraps_by_itself ? UINT32_MAX : mask_24_bits - 1,
                  "the last QP number");
  archive.require(wraps_by_itself || last_qp_number_ > 0, "the next QP would be QP 1");
  return queues;
}

void QueueObjects::save(QueueId queue, SaveQueue request) {
  const auto send = [&](const auto& entry) {
    caf::anon_send(entry.actor.handle(), std::move(request));
  };
  if (queue.kind == QueueKind::cq) return send(cqs_[CqHandle{queue.handle}]);
  if (queue.kind == QueueKind::srq) return send(srqs_[SrqHandle{queue.handle}]);
  send(qps_[QpHandle{queue.handle}]);
}

void QueueObjects::load(QueueId queue, Archive& archive) {
  if (queue.kind == QueueKind::cq) {
    archive.require(load_cq(CqHandle{queue.handle}, archive));
  } else if (queue.kind == QueueKind::srq) {
    archive.require(load_srq(SrqHandle{queue.handle}, archive));
  } else {
    archive.require(load_qp(QpHandle{queue.handle}, archive));
  }
}

std::optional<QpSpec> QueueObjects::spec_of(QueueId queue) {
  if (queue.kind != QueueKind::qp) return std::nullopt;
  const auto qp = qps_.find(QpHandle{queue.handle});
  return qp ? std::optional((*qp)->spec) : std::nullopt;
}

RingLoader::Source QueueObjects::ring_source(Archive& archive, ContextHandle context) const {
  return {archive, tables(), context, shared_->mapped_doorbells != nullptr};
}

Result<> QueueObjects::load_cq(CqHandle handle, Archive& archive) {
  CreateCq shape;
  archive(shape.context);
  VERBENA_TRY(memory_.find(shape.context));
  auto ring = shared_->ring_loader.cq(ring_source(archive, shape.context));
  VERBENA_TRY(archive.outcome());
  return start_cq(handle, shape, std::move(ring), &archive);
}

Result<> QueueObjects::load_srq(SrqHandle handle, Archive& archive) {
  SrqSpec spec{.handle = handle};
  archive(spec);
  VERBENA_TRY(memory_.find(spec.pd));
  VERBENA_TRY(check(spec));
  WorkQueues rings = shared_->ring_loader.srq(ring_source(archive, memory_[spec.pd].context), spec);
  VERBENA_TRY(archive.outcome());
  return charge_for(spec).map(
      [&](const Charge& charge) { start_srq(spec, std::move(rings), charge, &archive); });
}

Result<> QueueObjects::load_qp(QpHandle handle, Archive& archive) {
  QpSpec spec{.handle = handle};
  archive(spec);
  VERBENA_TRY(check_qp(spec, tables().limits));
  VERBENA_TRY(check_links(spec));

  const std::uint32_t number = raw(spec.number);
  const bool is_qp1 = spec.type == QpType::gsi;
  const bool fits_handle =
      !tables().limits.qp_numbers_hold_handles ||
      (number % 0x1'0000 == raw(handle) && number >> 16 != 0 && number >> 16 != 0xff);
  const bool may_have_number =
      is_qp1 ? spec.number == QpNumber::gsi && spec.context == ContextHandle::kernel
             : spec.number > QpNumber::gsi && fits_handle;
  if (!may_have_number || is_qp1 != (handle == QpHandle{}) || directory_->contains(spec.number)) {
    return failure("it cannot have number {}", number);
  }

  WorkQueues rings = shared_->ring_loader.qp(ring_source(archive, spec.context), spec);
  VERBENA_TRY(archive.outcome());
  return charge_for(spec).map(
      [&](const Charge& charge) { start_qp(spec, std::move(rings), charge, &archive); });
}

}  // namespace verbena
