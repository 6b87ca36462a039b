#include "tests/sim/model.hpp"

#include "tests/sim/violation.hpp"

namespace verbena::sim {
namespace {

End& end_named(const Node& node, std::uint64_t handle, std::string_view by) {
  const auto found = std::find_if(node.ends.begin(), node.ends.end(), [&](const End* end) {
    return end->qp && end->qp->alive() && end->qp->handle() == handle;
  });
  require(found != node.ends.end(), "{} names QP {}, which is gone", by, handle);
  return **found;
}

void judge_success(const End& end, const Pending& send) {
  if (end.connection->type != QpType::rc) return;
  if (send.opcode == Opcode::change_key) return void(send.area->key_in_doubt = false);
  if (send.opcode == Opcode::local_invalidate) return send.area->lose();
  const Slot& local = (*send.area)[send.slot];
  Area& remote = *send.remote;
  require(local.bytes_touched >= send.length, "request {} succeeded with {} of {} bytes copied",
          send.id, local.bytes_touched, send.length);
  if (send.opcode == Opcode::write) {
    require(remote[Area::written_by_peer + send.slot].holds(send.id, send.length),
            "write {} succeeded, but its bytes are not at the peer", send.id);
  } else if (send.opcode == Opcode::read) {
    require(local.holds(remote.remote(0).key, send.length), "read {} got other bytes", send.id);
  } else if (send.opcode == Opcode::fetch_add) {
    require(local.words[0] >= remote.next_count &&
                remote[Area::counter].words[0] <= remote.additions_posted,
            "addition {} was out of order, or ran twice", send.id);
    remote.next_count = local.words[0] + 1;
  }
}

void judge_send(End& end, const abi::Cqe& cqe) {
  for (bool found = false; !found; end.sends.pop_front()) {
    require(!end.sends.empty(), "send {} completed, but is not pending", cqe.wr_id);
    const Pending& send = end.sends.front();
    found = send.id == cqe.wr_id;
    require(found || !send.signalled, "send {} completed before {}", cqe.wr_id, send.id);
    if (found && cqe.status != 0) {
      end.send_failed = end.connection->type == QpType::rc;
    } else {
      require(!end.send_failed, "send {} succeeded after one that failed", send.id);
      require(!found || send.signalled, "send {} completed unasked", send.id);
      judge_success(end, send);
    }
    send.area->take_back(send.slot);
  }
}

Pending take_receive(End& end, std::uint64_t id) {
  if (end.uses_srq) {
    auto entry = end.node->srq_receives.extract(id);
    require(!entry.empty(), "shared receive {} completed, but is not pending", id);
    return std::move(entry.mapped());
  }
  require(!end.receives.empty() && end.receives.front().id == id,
          "receive {} completed out of turn", id);
  Pending receive = std::move(end.receives.front());
  end.receives.pop_front();
  return receive;
}

// A send carries its id as its first word, and its length as its immediate.
void judge_receive(End& end, const abi::Cqe& cqe) {
  const Pending receive = take_receive(end, cqe.wr_id);
  receive.area->take_back(receive.slot);
  if (cqe.status != 0) return;
  if ((cqe.wc_flags & abi::cqe_invalidate) != 0) {
    if (end.area && end.area->remote(0).key == cqe.imm_data) end.area->lose();
    return;
  }
  const std::size_t offset = end.connection->type == QpType::rc ? 0 : network_header_size;
  const Slot& slot = (*receive.area)[receive.slot];
  const std::uint64_t message = slot.words[offset / sizeof message];
  require(cqe.byte_len == offset + cqe.imm_data && slot.holds(message, cqe.imm_data, offset),
          "receive {} holds other bytes than were sent", receive.id);
  require(message > end.last_received, "message {} arrived after {}", message, end.last_received);
  end.last_received = message;
}

bool is_about_qp(AsyncEvent event) {
  return event != AsyncEvent::cq_error && event != AsyncEvent::srq_error &&
         event != AsyncEvent::srq_limit_reached;
}

}  // namespace

void End::forget_work() {
  for (const auto* queue : {&sends, &receives}) {
    for (const Pending& pending : *queue) pending.area->take_back(pending.slot);
  }
  if (area) area->take_back_all();
  sends.clear();
  receives.clear();
  open = false;
  send_failed = false;
}

bool End::awaits_send() const {
  return std::any_of(sends.begin(), sends.end(),
                     [](const Pending& each) { return each.signalled; });
}

void Node::observe(std::uint64_t& successes) {
  if (!running) return;
  for (abi::Cqe cqe{}; process.value().cq->take({&cqe, 1}) == 1;) {
    End& end = end_named(*this, cqe.qp, "a completion");
    require(cqe.status == 0 || end.connection->disturbed, "request {} failed with no cause: {}",
            cqe.wr_id, describe(static_cast<Fault>(cqe.vendor_err)));
    (cqe.opcode >= raw(CompletionOpcode::receive) ? judge_receive : judge_send)(end, cqe);
    successes += cqe.status == 0 ? 1 : 0;
    owed_notice = armed;
  }
  if (bus->is_raised(abi::Vector::completion)) {
    const bool always_armed =
        guest->model() == ModelKind::pvrdma && bus->polls_doorbells() && !is_kernel();
    require(guest->take_notified_cqs().size() == 1 && (owed_notice || always_armed),
            "a CQ notified unasked");
    armed = owed_notice = false;
  }
  if (!bus->is_raised(abi::Vector::async_event)) return;
  for (const driver::Event& event : guest->take_events()) {
    if (is_about_qp(event.type)) end_named(*this, event.handle, "an event");
  }
}

bool Node::cq_has_failed() const { return damaged && bus->report().cqs.at(0).failed; }

}  // namespace verbena::sim
