#pragma once

#include <cstdint>
#include <optional>

#include "backend/faults/partition.hpp"
#include "backend/retry_policy.hpp"
#include "base/fifo.hpp"
#include "base/log.hpp"
#include "messages/qp.hpp"
#include "messages/types/archive.hpp"
#include "messages/types/counters.hpp"

namespace verbena {

enum class ReceiveSupply : std::uint8_t {
  ready,  // one more stands in `receives()`
  asked,  // the answer comes later, and `Transport::receives_posted` follows
  empty,
};

/// Why a responder refuses a request.
struct Refusal {
  Operation operation;
  Fault fault = Fault::none;   // the responder's own
  bool fails_receive = false;  // the oldest completes with that
  Fault key_check = Fault::none;
  Objection objection = Objection::none;
};

/// A QP as its transport sees it. The QP keeps the work requests, checks them, orders and flushes
/// them; the transport only moves them. After a `fail…` call the transport must start nothing
/// more: `Transport::stop` follows once the present call into the transport has returned.
class QpPort {
 public:
  virtual ActorContext& self() = 0;
  virtual const Log& log() const = 0;
  const QpSpec& spec() const { return *shown_.spec; }
  const QpAttributes& attributes() const { return *shown_.attributes; }
  Traffic& traffic() { return *shown_.traffic; }
  void count(Counter counter, std::uint32_t times = 1) const {
    (*shown_.counter_sets)[attributes().counter_set][raw(counter)] += times;
  }
  bool link_up() const { return *shown_.link_up; }
  /// Traffic can pass to and from this peer: the link is up, and no partition lies between them.
  bool reaches(const Gid& peer) const { return link_up() && !partition().separates(peer); }
  const Partition& partition() const { return *shown_.partition; }
  /// The guest has this address now.
  virtual bool holds(const Gid& gid) const = 0;
  virtual const EndlessRetriers& endless_retriers() const = 0;
  /// Empty unless the VMM has paused the device.
  virtual std::optional<TimePoint> paused_at() const { return std::nullopt; }

  /// The sends that have not completed, oldest first. All are valid and may go out now: fences,
  /// draining and local operations are dealt with before they stand here. Their buffers can still
  /// be revoked, so ask `valid()` before each use.
  const Fifo<SendRequest>& sends() const { return *shown_.sends; }
  /// From now on `sends()` shows only `part`, or all again if that is null. The caller puts copies
  /// of the oldest sends there, and the QP takes each out as it ends.
  void narrow_sends(Fifo<SendRequest>* part) {
    narrowed_ = part;
    shown_.sends = part != nullptr ? part : all_sends_;
  }
  const Fifo<SendRequest>& all_sends() const { return *all_sends_; }
  /// The oldest `count` succeeded.
  virtual void complete_sends(std::size_t count) = 0;
  /// The oldest failed. A connection goes to the error state, a datagram QP to SQE.
  virtual void fail_send(Fault fault) = 0;

  /// The receives that were fetched and have not completed, oldest first.
  const Fifo<ReceiveRequest>& receives() const { return *shown_.receives; }
  virtual ReceiveSupply fetch_receive() = 0;
  /// Adds a receive that the host took from the SRQ for this QP.
  virtual void adopt_receive(ReceiveRequest receive) = 0;
  /// Where a send lands that travels inside its completion.
  virtual const Buffer& short_message_buffer() { return receives().front().buffer; }
  /// For an XRC receive QP, before each step of a request. False if it may not use that SRQ.
  virtual bool choose_srq(SrqHandle /*srq*/) { return false; }
  /// The oldest holds this message.
  virtual void complete_receive(const Arrival& arrival) = 0;
  /// The oldest failed, and the QP goes to the error state.
  virtual void fail_receive(Fault fault) = 0;

  /// The memory that a peer names by an rkey, if this QP's PD may give it `access`.
  virtual Checked<Buffer> remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                        Access access) const = 0;
  virtual Checked<> invalidate(MemoryKey key) = 0;
  /// A request came from the connected peer.
  virtual void peer_heard() = 0;
  /// Says why, just before the `fail…` call with which the responder refuses a request. A UC
  /// responder may only drop it.
  virtual void refusing(const Refusal& /*refusal*/) {}
  /// Takes the QP to the error state for a cause that no completion reports.
  virtual void fail(Fault fault, AsyncEvent event) = 0;

  /// The QP takes part in traffic. Otherwise no guest memory may be touched or lent for it.
  bool is_live() const {
    const QpAttributes& now = attributes();
    return now.state >= QpState::rtr && now.state != QpState::error && !now.suspended;
  }

  /// Otherwise `sends()` waits for its flush, or for Bus Master.
  bool may_send() const { return is_live() && attributes().state != QpState::sqe; }

 protected:
  /// What a transport reads for each request, and so without a virtual call.
  struct Shown {
    const QpSpec* spec;
    const QpAttributes* attributes;
    Traffic* traffic;
    const Fifo<SendRequest>* sends;
    const Fifo<ReceiveRequest>* receives;
    const bool* link_up;
    CounterSets* counter_sets;
    const Partition* partition;
  };

  ~QpPort() = default;

  /// Call it before a transport is made.
  void show(const Shown& shown) {
    shown_ = shown;
    all_sends_ = shown.sends;
  }
  /// What another shows, but for its sends.
  void show(const QpPort& other, const Fifo<SendRequest>& sends) {
    shown_ = other.shown_;
    shown_.sends = all_sends_ = &sends;
  }
  /// For `complete_sends` and `fail_send` to call.
  void sends_ended(std::size_t count) {
    if (narrowed_ == nullptr) [[likely]]
      return;
    for (; count > 0 && !narrowed_->empty(); --count) narrowed_->pop_front();
  }

 private:
  Shown shown_{};
  const Fifo<SendRequest>* all_sends_ = nullptr;
  Fifo<SendRequest>* narrowed_ = nullptr;
};

/// What a transport knows that its QP does not.
struct TransportStatus {
  std::uint32_t send_psn = 0;
  std::uint32_t receive_psn = 0;
  Stall stall = Stall::none;
};

enum class Stop : std::uint8_t { sending, all };

/// How one QP's work travels. It is part of the QP actor's state, and runs in its handlers.
class Transport {
 public:
  virtual ~Transport() = default;

  /// The QP took a legal change, which `attributes()` shows. A move to RESET or the error state
  /// comes after `stop`. The guest's command ends when `reply` has been called, in a handler of
  /// the QP, and dropped.
  virtual void modified(QpFields changed, Callback<> reply) = 0;
  /// `sends()` has grown.
  virtual void sends_posted() = 0;
  /// The guest rang for receives, or the SRQ answered.
  virtual void receives_posted() = 0;
  /// Holds `fence` until a message that comes would find each receive that was rung for.
  virtual void await_receives(const Fence& /*fence*/) {}
  /// Drop the work under way; the QP flushes or frees it after this call. Whatever may still touch
  /// its memory must hold `fence` until it has ceased. Other workers are fenced by the QP.
  virtual void stop(Stop what, const Fence& fence) = 0;
  /// Bus Master went off or the device is paused, so `is_live()` is false. The work stays, but what
  /// may still touch its memory or complete it must hold `fence`. No `Wake` comes meanwhile.
  virtual void suspend(const Fence& /*fence*/) {}
  virtual void unsuspend() {
    on(Wake{});
    sends_posted();
  }
  /// While suspended, and after the QP's own state. `unsuspend` goes on from what was loaded.
  virtual void persist(Archive& archive) { archive.require(false, "its backend cannot be saved"); }

  /// The guest asks for the state: holds `fence` until that and `status()` are up to date.
  virtual void refresh(const Fence& /*fence*/) {}
  virtual TransportStatus status() const = 0;

  // For QP1, whose MADs may come by a way that must know the guest's addresses.
  virtual void register_gid(const Gid& /*gid*/, const Callback<>& reply) { reply({}); }
  virtual void unregister_gid(const Gid& /*gid*/, const Fence& /*fence*/) {}

  // The QP actor's messages that are meant for its transport. `Wake` and `Resume` can come when
  // there is nothing to do, and a wake that came too early must be asked for again.
  virtual void on(LocalRequests&& /*requests*/) {}
  virtual void on(const LocalReply& /*reply*/) {}
  virtual void on(RetryNow /*retry*/) {}
  virtual void on(WirePackets&& /*packets*/) {}
  virtual void on(NicCompletions&& /*report*/) {}
  virtual void on(Wake /*wake*/) {}
  virtual void on(Resume /*resume*/) {}
  virtual void on(Readable /*readable*/) {}
};

}  // namespace verbena
