// A QP in saved state.

#include "actors/qp/qp.hpp"
#include "actors/qp/short_message.hpp"
#include "actors/saved_queue.hpp"
#include "device/qp_transitions.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

void Qp::on(SaveQueue&& save) {
  write_page(save, [this](Archive& archive) {
    sends_.put_back_held(attributes_);
    archive(spec_, sends_.ring());
    if (WorkSource* ring = receives_.ring()) archive(*ring);
    persist(archive);
  });
}

void Qp::persist(Archive& archive) {
  attributes_.suspended = true;
  archive(attributes_, established_, last_wqe_event_due_, last_fault_, traffic_);
  archive.require(check_qp_attributes(spec_.type, attributes_, shared_->tables->limits));
  if (spec_.type == QpType::xrc_receive && archive.flag(static_cast<bool>(receives_.srq()))) {
    archive(xrc_srq_);
    archive.require(!archive.loading() || choose_srq(xrc_srq_), "its SRQ is not in its domain");
  }
  sends_.persist(archive, send_checks());
  archive(receives_, outbox_);
  if (archive.ok()) transport_->persist(archive);
}

void SendQueue::put_back_held(const QpAttributes& attributes) {
  if (!held_) return;
  if (attributes.state >= QpState::sqe) return start_held();
  ring_->put_back(held_->request);
  held_.reset();
}

void SendQueue::persist(Archive& archive, const SendChecks& checks) {
  archive.list(started_, checks.attributes.state < QpState::rts ? 0 : window, "its count of sends",
               [&](SendRequest& send) { persist(archive, send, checks); });
  archive.require(ring_->taken() == started_.size(), "its ring has sends that are nowhere");
}

void SendQueue::persist(Archive& archive, SendRequest& send, const SendChecks& checks) const {
  archive(send.wr_id, send.signalled, send.wants_inline, send.operation);
  if (checks.attributes.state >= QpState::sqe) return;  // it will only be flushed

  const Operation& operation = send.operation;
  if (!is_short_fetch(send)) {
    archive.buffer(send.buffer, fetches(operation.opcode) ? Use::write : Use::read);
    archive.require(send.buffer.size() == operation.length, "a send does not fit its buffer");
  } else if (archive.loading()) {
    send.buffer = make_short_message_buffer();
  }
  if (is_datagram(spec_.type)) {
    archive(send.target.path, send.target.qkey);
    archive.at_most(send.target.qp, QpNumber{mask_24_bits}, "a QP's number");
  }
  archive.require(!is_local(operation.opcode) && checks.check_opcode(operation.opcode) &&
                      checks.check_length(operation),
                  "it has a send that it could not have started");
}

void ReceiveQueue::persist(Archive& archive) {
  archive(ticket_, last_used_);
  archive.list(fetched_, 1, "its count of receives in hand");
  archive.require(asking_ != Asking::waiting, "it is not at rest");
  archive.require(!ring_ || ring_->taken() == fetched_.size(),
                  "its ring has receives that are nowhere");
}

}  // namespace verbena
