#include "actors/device/queue_objects.hpp"

#include "actors/cq/cq.hpp"
#include "actors/device/footprints.hpp"
#include "actors/qp/mad_channel.hpp"
#include "actors/runtime/spawn.hpp"
#include "actors/srq/srq.hpp"
#include "device/create_checks.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena {
namespace {

template <class State>
bool loads(State& state, Archive* saved) {
  if (saved != nullptr) state.persist(*saved);
  return saved == nullptr || saved->ok();
}

}  // namespace

// QP handle 0 is kept for QP1: the provider takes it to mean "no handle".
QueueObjects::QueueObjects(TypedContext<DeviceActor>& self, DeviceSharedPtr shared,
                           MemoryObjects& memory, Backend& backend,
                           std::shared_ptr<XrcDirectory> xrc_srqs)
    : self_(self),
      shared_(std::move(shared)),
      memory_(memory),
      backend_(backend),
      cqs_("CQ", "dev-caps-max-cq", 0, tables().limits.max_cq),
      srqs_("SRQ", "dev-caps-max-srq", 0, tables().limits.max_srq),
      qps_("QP", "dev-caps-max-qp", 1, tables().limits.max_qp - 1),
      xrc_srqs_(std::move(xrc_srqs)) {}

// ---- Starting ----

template <class Queue>
void QueueObjects::adopt(QueueId id, ContextHandle context, const Queue& actor,
                         std::shared_ptr<TailWatch> tails, std::uint32_t produced) {
  self_.monitor(actor.handle());
  caf::anon_send(shared_->adapter.handle(),
                 AttachQueue{id, context, actor, std::move(tails), produced});
}

Result<CqHandle> QueueObjects::create(const CreateCq& command) {
  VERBENA_TRY(memory_.find(command.context));
  auto handle = cqs_.next();
  VERBENA_TRY(handle);
  VERBENA_TRY(check_at_most(command.entries, tables().limits.max_cqe, "the CQ's size"));
  auto ring = command.layout->open(command.context, command.entries, tables());
  VERBENA_TRY(ring);
  VERBENA_TRY(start_cq(*handle, command, std::move(*ring)));
  return *handle;
}

Result<> QueueObjects::start_cq(CqHandle handle, const CreateCq& shape,
                                std::unique_ptr<CompletionSink> ring, Archive* saved) {
  auto charge = tables().budget.charge(actor_footprint);
  VERBENA_TRY(charge);

  std::shared_ptr<TailWatch> watch = ring->watch();
  NewActor<Cq> cq(self_.group(), {ActorKind::cq, raw(handle)});
  Cq& state = cq.start(shared_, handle, shape.context, shape.entries, std::move(ring));
  if (!loads(state, saved)) return {};
  const CqEntry& entry = cqs_.add(handle, {CqShortcut(cq.context()), shape.context, *charge});
  cq.keep();
  ++memory_[shape.context].users;
  adopt(queue_id(handle), shape.context, entry.actor, std::move(watch), state.produced());
  return {};
}

Result<> QueueObjects::check(const SrqSpec& spec) {
  VERBENA_TRY(check_srq(spec, tables().limits));
  if (spec.xrc) VERBENA_TRY(cqs_.find(spec.xrc->cq));
  return {};
}

Result<Charge> QueueObjects::charge_for(const SrqSpec& spec) const {
  return tables().budget.charge(
      actor_footprint + (nic_ != nullptr ? nic_footprint(spec.capacity, spec.max_sges) : 0));
}

Result<Charge> QueueObjects::charge_for(const QpSpec& spec) const {
  const std::uint64_t watching =
      shared_->sanitizer ? Sanitizer::footprint(spec, std::min(spec.max_sends, SendQueue::window))
                         : 0;
  return tables().budget.charge(qp_footprint(spec, nic_ != nullptr && spec.type != QpType::gsi) +
                                watching);
}

Result<> QueueObjects::create(const CreateSrq& command, const Callback<SrqHandle>& reply) {
  SrqSpec spec = command.spec;
  auto pd = memory_.find(spec.pd);
  VERBENA_TRY(pd);
  auto handle = srqs_.next();
  VERBENA_TRY(handle);
  spec.handle = *handle;
  VERBENA_TRY(check(spec));
  auto rings = command.layout->open(spec, shared_->is_polled((*pd)->context), tables());
  VERBENA_TRY(rings);
  auto charge = charge_for(spec);
  VERBENA_TRY(charge);

  const auto start = [this, spec, rings = std::make_shared<WorkQueues>(std::move(*rings)),
                      charge = *charge, reply](const Result<>& on_nic) {
    if (!on_nic) return reply(tl::unexpected(on_nic.error()));
    start_srq(spec, std::move(*rings), charge);
    reply(spec.handle);
  };
  nic_ != nullptr ? nic_->create(spec, start) : start({});
  return {};
}

void QueueObjects::start_srq(const SrqSpec& spec, WorkQueues rings, const Charge& charge,
                             Archive* saved) {
  NewActor<Srq> srq(self_.group(), {ActorKind::srq, raw(spec.handle)});
  if (!loads(srq.start(shared_, spec, std::move(rings.receives), nic_), saved)) return;
  const SrqEntry& entry =
      srqs_.add(spec.handle, {SrqShortcut(srq.context()), spec.pd, charge, spec.xrc});
  srq.keep();
  if (spec.xrc) {
    CqEntry& cq = cqs_[spec.xrc->cq];
    ++cq.qps;
    xrc_srqs_->emplace(spec.handle, XrcTarget{entry.actor, cq.actor, spec.pd, spec.xrc->domain});
  }
  ++memory_[spec.pd].queues;
  adopt(queue_id(spec.handle), memory_[spec.pd].context, entry.actor, std::move(rings.tails));
}

Result<> QueueObjects::create(const CreateQp& command, const Callback<QpSpec>& reply) {
  QpSpec spec = command.spec;
  VERBENA_TRY(check_qp(spec, tables().limits));
  VERBENA_TRY(check_links(spec));
  VERBENA_TRY(name_qp(spec));
  if (!tables().limits.short_messages_in_cqes) spec.short_message = spec.short_fetch = 0;
  auto rings = command.layout->open(spec, shared_->is_polled(spec.context), tables());
  VERBENA_TRY(rings);
  auto charge = charge_for(spec);
  VERBENA_TRY(charge);

  const auto start = [this, spec, rings = std::make_shared<WorkQueues>(std::move(*rings)),
                      charge = *charge, reply](const Result<QpNumber>& number) {
    if (!number) return reply(tl::unexpected(number.error()));
    QpSpec named = spec;
    named.number = *number;
    start_qp(named, std::move(*rings), charge);
    reply(named);
  };
  nic_ != nullptr&& spec.type != QpType::gsi ? nic_->create(spec, start) : start(spec.number);
  return {};
}

// Sets the QP's context from its PD, and checks that all that it uses is that context's own.
Result<> QueueObjects::check_links(QpSpec& spec) {
  auto pd = memory_.find(spec.pd);
  VERBENA_TRY(pd);
  spec.context = (*pd)->context;
  for (const CqHandle handle : {spec.send_cq, spec.receive_cq}) {
    auto cq = cqs_.find(handle);
    VERBENA_TRY(cq);
    if ((*cq)->context != spec.context) return failure("CQ {} is another context's", raw(handle));
  }
  if (!spec.uses_srq) return {};
  auto srq = srqs_.find(spec.srq);
  VERBENA_TRY(srq);
  if (memory_[(*srq)->pd].context != spec.context) {
    return failure("SRQ {} is another context's", raw(spec.srq));
  }
  return {};
}

Result<> QueueObjects::name_qp(QpSpec& spec) {
  if (spec.type == QpType::gsi) {
    if (spec.context != ContextHandle::kernel) return failure("only the kernel can have QP1");
    if (mad_channel_) return failure("QP1 exists already");
    spec.number = QpNumber::gsi;
    return {};
  }
  auto handle = qps_.next();
  VERBENA_TRY(handle);
  spec.handle = *handle;
  // Numbers go round, since a peer's connection manager takes a reused one for a stale connection.
  if (tables().limits.qp_numbers_hold_handles) {
    constexpr std::uint32_t top_bytes = 0xfe;  // neither 0 nor 0xff
    spec.number = QpNumber{(1 + last_qp_number_++ % top_bytes) << 16 | raw(*handle)};
    return {};
  }
  // 0 and 1 are special, and the last one means multicast.
  do {
    last_qp_number_ = last_qp_number_ + 1 == mask_24_bits ? 2 : last_qp_number_ + 1;
  } while (directory_->contains(QpNumber{last_qp_number_}));
  spec.number = QpNumber{last_qp_number_};
  return {};
}

void QueueObjects::start_qp(const QpSpec& spec, WorkQueues rings, const Charge& charge,
                            Archive* saved) {
  spec.type == QpType::gsi ? start_qp_as<MadChannel>(spec, std::move(rings), charge, saved)
                           : start_qp_as<Qp>(spec, std::move(rings), charge, saved);
}

template <class State>
void QueueObjects::start_qp_as(const QpSpec& spec, WorkQueues rings, const Charge& charge,
                               Archive* saved) {
  NewActor<State> qp(self_.group(), {ActorKind::qp, raw(spec.number)});
  State& state = qp.start(
      shared_,
      QpParts{spec, std::move(rings.sends), std::move(rings.receives), cqs_[spec.send_cq].actor,
              cqs_[spec.receive_cq].actor, spec.uses_srq ? srqs_[spec.srq].actor : SrqShortcut{}},
      backend_);
  if (!loads(state, saved)) return;
  const QpEntry& entry = qps_.add(spec.handle, {QpShortcut(qp.context()), spec, charge});
  if constexpr (std::is_same_v<State, MadChannel>) mad_channel_ = qp.handle();
  qp.keep();
  ++memory_[spec.pd].queues;
  ++cqs_[spec.send_cq].qps;
  ++cqs_[spec.receive_cq].qps;
  if (spec.uses_srq) ++srqs_[spec.srq].qps;
  adopt(queue_id(spec.handle), spec.context, entry.actor, std::move(rings.tails));
  directory_->emplace(spec.number, entry.actor);
  if (spec.type == QpType::xrc_receive) xrc_receivers_.insert(spec.handle);
}

// ---- Ending ----

Result<> QueueObjects::destroy(CqHandle handle, const Fence& fence) {
  auto cq = cqs_.find(handle);
  VERBENA_TRY(cq);
  if ((*cq)->qps > 0) return failure("CQ {} is still in use by a QP", raw(handle));
  end({.cqs = {handle}}, fence);
  return {};
}

Result<> QueueObjects::destroy(SrqHandle handle, const Fence& fence) {
  auto srq = srqs_.find(handle);
  VERBENA_TRY(srq);
  if ((*srq)->qps > 0) return failure("SRQ {} is still in use by a QP", raw(handle));
  end({.srqs = {handle}}, fence);
  return {};
}

Result<> QueueObjects::destroy(QpHandle handle, const Fence& fence) {
  VERBENA_TRY(qps_.find(handle));
  end({.qps = {handle}}, fence);
  return {};
}

// The QPs go first, so that none is left with a CQ or an SRQ that has ended.
void QueueObjects::destroy_owned(Owner owner, const Fence& fence) {
  Ending first;
  Ending rest;
  qps_.for_each([&](QpHandle handle, const QpEntry& qp) {
    if (owner.owns(qp.spec.context)) first.qps.push_back(handle);
  });
  srqs_.for_each([&](SrqHandle handle, const SrqEntry& srq) {
    if (owner.owns(memory_[srq.pd].context)) rest.srqs.push_back(handle);
  });
  cqs_.for_each([&](CqHandle handle, const CqEntry& cq) {
    if (owner.owns(cq.context)) rest.cqs.push_back(handle);
  });
  end(std::move(first), self_.fence_then([this, rest, fence] { end(rest, fence); }));
}

// The entries stay until the actors have ended, so that an inspection misses none.
void QueueObjects::end(Ending queues, const Fence& fence) {
  const auto kept = std::make_shared<Ending>(std::move(queues));
  const Fence ended = self_.fence_then([this, kept, fence] { forget(kept, fence); });
  for (const QpHandle handle : kept->qps) {
    const QpEntry& qp = qps_[handle];
    directory_->erase(qp.spec.number);
    xrc_receivers_.erase(handle);
    if (qp.spec.type == QpType::gsi) mad_channel_ = nullptr;
    end_actor(qp.actor, ended);
  }
  for (const SrqHandle handle : kept->srqs) {
    withdraw_xrc_srq(handle, ended);
    end_actor(srqs_[handle].actor, ended);
  }
  for (const CqHandle handle : kept->cqs) end_actor(cqs_[handle].actor, ended);
}

void QueueObjects::withdraw_xrc_srq(SrqHandle handle, const Fence& fence) {
  const auto target = xrc_srqs_->extract(handle);
  if (!target) return;
  const XrcSrqEnds ending{target.mapped().srq, target.mapped().cq, fence};
  for (const QpHandle qp : xrc_receivers_) caf::anon_send(qps_[qp].actor.handle(), ending);
}

template <class Queue>
void QueueObjects::end_actor(const Queue& actor, const Fence& fence) {
  if (actor.context().has_ended()) return;
  ending_.emplace(actor.handle().id(), fence);
  caf::anon_send(actor.handle(), Destroy{fence});
}

// Other guests' messages pass between the slices.
void QueueObjects::forget(const std::shared_ptr<Ending>& queues, const Fence& fence) {
  constexpr std::size_t slice = 256;
  std::size_t left = slice;
  const auto take_each = [&](auto& handles, auto remove) {
    for (; left > 0 && !handles.empty(); --left, handles.pop_front()) remove(handles.front());
  };
  take_each(queues->qps, [&](QpHandle handle) {
    const QpSpec spec = qps_[handle].spec;
    qps_.remove(handle);
    --memory_[spec.pd].queues;
    --cqs_[spec.send_cq].qps;
    --cqs_[spec.receive_cq].qps;
    if (spec.uses_srq) --srqs_[spec.srq].qps;
    if (nic_ != nullptr) nic_->destroy(spec.number, fence);
  });
  take_each(queues->srqs, [&](SrqHandle handle) {
    --memory_[srqs_[handle].pd].queues;
    if (const auto& xrc = srqs_[handle].xrc) --cqs_[xrc->cq].qps;
    srqs_.remove(handle);
    if (nic_ != nullptr) nic_->destroy(handle, fence);
  });
  take_each(queues->cqs, [&](CqHandle handle) {
    --memory_[cqs_[handle].context].users;
    cqs_.remove(handle);
  });
  if (left == 0) self_.fence_then([this, queues, fence] { forget(queues, fence); });
}

// An actor ends unasked only if CAF itself has failed for it, as for want of memory.
void QueueObjects::ended(const caf::down_msg& down) {
  if (ending_.erase(down.source.id()) > 0) return;
  for_each([&](QueueId id, const auto& queue) {
    if (queue.actor.handle().id() != down.source.id()) return;
    constexpr std::array events{AsyncEvent::qp_fatal, AsyncEvent::cq_error, AsyncEvent::srq_error};
    shared_->log.error("the actor of a queue with handle {} has died", id.handle);
    caf::anon_send(shared_->adapter.handle(), DetachQueue{id});
    shared_->raise(events.at(raw(id.kind)), id);
    fail_users({id});
  });
}

// ---- Finding ----

Result<QpActor> QueueObjects::find(QpHandle handle) {
  return qps_.find(handle).map([](const QpEntry* qp) { return qp->actor.handle(); });
}

Result<SrqActor> QueueObjects::find(SrqHandle handle) {
  return srqs_.find(handle).map([](const SrqEntry* srq) { return srq->actor.handle(); });
}

Result<CqShortcut> QueueObjects::find(CqHandle handle) {
  return cqs_.find(handle).map([](const CqEntry* cq) { return cq->actor; });
}

std::vector<Survey::Subject> QueueObjects::subjects() {
  std::vector<Survey::Subject> subjects;
  subjects.reserve(cqs_.size() + srqs_.size() + qps_.size());
  for_each([&](QueueId id, const auto& queue) {
    const bool is_qp = id.kind == QueueKind::qp;
    subjects.push_back(
        {id, is_qp ? qps_[QpHandle{id.handle}].spec.number : QpNumber{}, queue.actor});
  });
  return subjects;
}

void QueueObjects::fail_users(const QueueFailed& failed) {
  const QueueId queue = failed.queue;
  const auto fail_if_user = [&](QpHandle /*handle*/, const QpEntry& qp) {
    if (queue == queue_id(qp.spec.send_cq) || queue == queue_id(qp.spec.receive_cq)) {
      caf::anon_send(qp.actor.handle(), FailQp{Fault::cq_failed});
    } else if (qp.spec.uses_srq && queue == queue_id(qp.spec.srq)) {
      caf::anon_send(qp.actor.handle(), FailQp{Fault::srq_failed});
    }
  };
  if (!failed.only) return qps_.for_each(fail_if_user);
  if (const auto qp = qps_.find(*failed.only)) fail_if_user(*failed.only, **qp);
}

}  // namespace verbena
