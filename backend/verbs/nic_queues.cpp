#include "backend/verbs/nic_queues.hpp"

#include <set>

namespace verbena {
namespace {

constexpr std::uint32_t smallest_cq = 255;

struct Made {
  std::shared_ptr<ibv_cq> cq;
  std::shared_ptr<ibv_qp> qp;
};

Result<std::shared_ptr<ibv_cq>> make_nic_cq(NicDevice& nic, std::uint32_t size) {
  ibv_cq* made = ibv_create_cq(nic.context(), static_cast<int>(size), nullptr, nic.channel(), 0);
  if (made == nullptr) return NicDevice::refusal("ibv_create_cq");
  std::shared_ptr<ibv_cq> cq = nic.own(made, ibv_destroy_cq);
  if (const int code = ibv_req_notify_cq(made, 0)) return system_failure("ibv_req_notify_cq", code);
  return cq;
}

Result<Made> make_nic_qp(NicDevice& nic, const QpSpec& spec, const NicPd& pd,
                         const std::shared_ptr<ibv_cq>& cq, const std::shared_ptr<ibv_srq>& srq) {
  const ibv_qp_init_attr wanted{
      .send_cq = cq.get(),
      .recv_cq = cq.get(),
      .srq = srq.get(),
      .cap = {spec.max_sends, spec.max_receives, spec.max_send_sges, spec.max_receive_sges},
      .qp_type = spec.type == QpType::rc ? IBV_QPT_RC : IBV_QPT_UD};
  ibv_qp* qp = nic.provider().create_qp(*pd, wanted);
  if (qp == nullptr) return NicDevice::refusal("ibv_create_qp");
  return Made{cq, nic.own(qp, ibv_destroy_qp, pd, cq, srq)};
}

// Verbena's statuses are those of libibverbs.
NicCompletion completion_of(const ibv_wc& wc, const Provider& provider) {
  NicCompletion completion{static_cast<NicQueue>(wc.wr_id & 3), static_cast<Status>(wc.status),
                           wc.vendor_err, wc.wr_id >> 2};
  if (completion.queue == NicQueue::send || wc.status != IBV_WC_SUCCESS) return completion;

  Arrival& arrival = completion.arrival;
  arrival.length = wc.byte_len;
  arrival.source = QpNumber{wc.src_qp};
  // The host does not say, and an event too many is better than one lost.
  arrival.solicited = true;
  if ((wc.wc_flags & IBV_WC_WITH_IMM) != 0) {
    arrival.opcode = wc.opcode == IBV_WC_RECV_RDMA_WITH_IMM ? Opcode::write_with_immediate
                                                            : Opcode::send_with_immediate;
    arrival.immediate = wc.imm_data;
  } else if ((wc.wc_flags & provider.invalidated_flag()) != 0) {
    arrival.opcode = Opcode::send_with_invalidate;
    arrival.immediate = wc.invalidated_rkey;
  }
  return completion;
}

}  // namespace

std::uint32_t NicQueues::Cq::room_for(const NicSrq* srq) const {
  return srq == nullptr || users_of_srq.contains(srq) ? 0 : srq->spec.capacity;
}

std::shared_ptr<NicQueues::Cq> NicQueues::cq_for(const QpSpec& spec, const NicSrq* srq) {
  const std::uint32_t own = spec.max_sends + spec.max_receives;
  std::uint32_t largest = 0;
  for (auto [each, end] = backing_.equal_range(spec.send_cq); each != end; ++each) {
    const Cq& cq = *each->second;
    if (cq.sends != spec.send_cq || cq.receives != spec.receive_cq) continue;
    if (cq.reserved + own + cq.room_for(srq) <= cq.size) return each->second;
    largest = std::max(largest, cq.size);
  }
  auto cq = std::make_shared<Cq>(Cq{.sends = spec.send_cq, .receives = spec.receive_cq});
  cq->size = std::max(own + cq->room_for(srq),
                      std::min(std::max(4 * largest, smallest_cq), nic_.max_cqe()));
  return cq;
}

void NicQueues::create_qp(ActorContext& device, const QpSpec& spec, const NicPd& pd,
                          const std::shared_ptr<NicSrq>& srq, const Callback<QpNumber>& reply) {
  const std::shared_ptr<Cq> cq = cq_for(spec, srq.get());
  const auto keep = [this, cq, srq, spec, reply](const Result<Made>& made) {
    if (!made) return reply(tl::unexpected(made.error()));
    cq->cq = made->cq;
    add({made->qp, cq, srq, spec.max_sends + spec.max_receives});
    reply(QpNumber{made->qp->qp_num});
  };
  const auto make = [&nic = nic_, spec, pd, existing = cq->cq, size = cq->size,
                     shared = srq ? srq->srq : nullptr] {
    const auto backing = existing ? existing : make_nic_cq(nic, size);
    return backing.and_then([&](const std::shared_ptr<ibv_cq>& made) {
      return make_nic_qp(nic, spec, pd, made, shared);
    });
  };
  call_blocking(nic_.helper(), device, make, keep);
}

void NicQueues::add(Qp qp) {
  Cq& cq = *qp.cq;
  cq.reserved += qp.reserved + cq.room_for(qp.srq.get());
  if (qp.srq) ++cq.users_of_srq[qp.srq.get()];
  if (cq.users++ == 0) {
    cqs_.emplace(cq.cq.get(), qp.cq);
    for (const CqHandle handle : std::set{cq.sends, cq.receives}) backing_.emplace(handle, qp.cq);
  }
  const QpNumber number{qp.qp->qp_num};
  qps_.emplace(number, std::move(qp));
}

std::shared_ptr<ibv_qp> NicQueues::attach(QpNumber number, QpShortcut actor) {
  Qp& qp = qps_.at(number);
  qp.actor = std::move(actor);
  return qp.qp;
}

void NicQueues::hold_until_last_receive(QpNumber number, Fence fence) {
  qps_.at(number).until_last_receive = std::move(fence);
}

void NicQueues::last_receive_taken(QpNumber number) {
  const auto found = qps_.find(number);
  if (found == qps_.end()) return;
  drain(*found->second.cq);
  found->second.until_last_receive = {};
}

void NicQueues::remove(QpNumber number) {
  const auto found = qps_.find(number);
  if (found == qps_.end()) return;
  Cq& cq = *found->second.cq;
  // That makes its room free in fact, and lets its SRQ see which receives it took.
  drain(cq);

  const Qp qp = std::move(qps_.extract(found).mapped());
  if (qp.srq && --cq.users_of_srq[qp.srq.get()] == 0) cq.users_of_srq.erase(qp.srq.get());
  cq.reserved -= qp.reserved + cq.room_for(qp.srq.get());
  if (--cq.users > 0) return;
  cqs_.erase(cq.cq.get());
  for (const CqHandle handle : {cq.sends, cq.receives}) {
    for (auto [each, end] = backing_.equal_range(handle); each != end;) {
      each = each->second == qp.cq ? backing_.erase(each) : std::next(each);
    }
  }
}

void NicQueues::take_events() {
  ibv_cq* signalled = nullptr;
  void* unused = nullptr;
  // The channel stays readable while it has more, and a second read would mostly be wasted.
  if (ibv_get_cq_event(nic_.channel(), &signalled, &unused) != 0) return;
  const auto found = cqs_.find(signalled);
  ibv_ack_cq_events(signalled, 1);
  if (found == cqs_.end()) return;
  if (const int code = ibv_req_notify_cq(signalled, 0)) {
    log_.error("ibv_req_notify_cq: {}", std::generic_category().message(code));
  }
  drain(*found->second);
}

void NicQueues::poll(CqHandle cq) {
  for (auto [each, end] = backing_.equal_range(cq); each != end; ++each) drain(*each->second);
}

void NicQueues::flush(QpNumber number, NicCompletions report) {
  const auto found = qps_.find(number);
  if (found == qps_.end()) return;
  drain(*found->second.cq);
  send(found->second, std::move(report));
}

void NicQueues::fail_users(const void* object) {
  for (auto& [number, qp] : qps_) {
    if (object == qp.qp->context) qp.until_last_receive = {};  // no event comes any more
    if (object == qp.qp->context || object == qp.qp->send_cq || object == qp.qp->srq) {
      send(qp, {.event = AsyncEvent::qp_fatal});
    }
  }
}

// It ends, since nothing is posted to the host while it runs.
void NicQueues::drain(const Cq& cq) {
  ++polls_;
  std::array<ibv_wc, 64> taken;
  for (int count = taken.size(); count == taken.size();) {
    count = ibv_poll_cq(cq.cq.get(), taken.size(), taken.data());
    Batch<Qp*> concerned;
    for (const ibv_wc& wc : std::span(taken).first(std::max(count, 0))) {
      const auto found = qps_.find(QpNumber{wc.qp_num});
      if (found == qps_.end()) continue;
      Qp& qp = found->second;
      if (qp.gathered.empty()) concerned.push_back(&qp);
      qp.gathered.push_back(completion_of(wc, nic_.provider()));
    }
    for (Qp* qp : concerned) send(*qp, {.completions = std::exchange(qp->gathered, {})});
  }
}

void NicQueues::send(const Qp& qp, NicCompletions report) {
  if (!qp.actor) return;
  if (qp.srq) {
    report.qp = qp.actor;
    qp.srq->actor.post(std::move(report));
  } else {
    qp.actor.post(std::move(report));
  }
}

}  // namespace verbena
