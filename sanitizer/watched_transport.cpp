#include "sanitizer/watched_transport.hpp"

namespace verbena::sanitizer {
namespace {

constexpr std::chrono::milliseconds between_looks_for_life{10};

}  // namespace

WatchedTransport::WatchedTransport(QpPort& qp, Backend& backend, DeviceState& device)
    : TransportWrapper(qp), device_(device), program_(device.programs[qp.spec().pd]) {
  wrap(backend, parts_);
  const std::uint64_t place = program_.add_qp(spec());
  const SanitizerSettings& settings = device.settings;
  if (settings.mode == SanitizeMode::provoke)
    provoker_.emplace(settings.seed, place, settings.hold);
  check_cq_size(spec().send_cq, send_demand(spec()));
  check_cq_size(spec().receive_cq, receive_demand(spec()));
  device_.qps.emplace(spec().number, this);
}

WatchedTransport::~WatchedTransport() {
  inner_.reset();  // it was shown `parts_`
  device_.qps.erase(spec().number);
  device_.busy_qps.erase(spec().number);
  for (const auto& [handle, demand] : {std::pair{spec().send_cq, send_demand(spec())},
                                       {spec().receive_cq, receive_demand(spec())}}) {
    const auto cq = device_.cqs.find(handle);
    if (cq != device_.cqs.end()) cq->second.demand -= demand;
  }
  if (program_.remove_qp(spec())) device_.programs.erase(spec().pd);
}

// ---- What the QP and its CQs tell ----

void WatchedTransport::rung() {
  rung_at_ = self().now();
  // A QP also looks at its ring as it moves to the error state, which is part of a teardown.
  if (attributes().state != QpState::error) program_.note_alive(rung_at_);
}

void WatchedTransport::failed(const Failure& failure) {
  if (auto verdict = judge(scene(), failure)) accuse(std::move(*verdict));
}

void WatchedTransport::overflowed(CqHandle cq, const Completion& lost) {
  // The CQ's failure is about to fail this QP, which then looks at the suspicion.
  accuse(judge_overflow(scene(), cq, lost));
}

void WatchedTransport::accuse(Verdict verdict) {
  if (!verdict.if_alive_after) {
    return device_.ledger.report(spec(), verdict.bug, verdict.severity,
                                 [&] { return std::move(verdict.story); });
  }
  const TimePoint now = self().now();
  program_.suspect(device_, spec(),
                   {verdict.bug, std::move(verdict.story), *verdict.if_alive_after}, now);
  has_suspicion_ = program_.settle(device_, spec(), now, false);
}

void WatchedTransport::ends() {
  has_suspicion_ = program_.settle(device_, spec(), self().now(), true);
  if (program_.has_one_qp()) device_.ledger.close(spec().pd);
}

// ---- Sends ----

void WatchedTransport::after_inner() {
  const TimePoint now = self().now();
  if (incoming_ && incoming_->bytes_received != traffic().bytes_received) close_incoming();
  if (may_send()) {
    while (watched_.size() < qp_.sends().size()) watch_newest(now);
    bool has_released = false;
    while (release_next(now)) has_released = true;
    if (has_released) inner_->sends_posted();
  }
  if (done_ > 0) now >= report_at_ ? report_done() : self().wake_at(report_at_);

  if (has_suspicion_) has_suspicion_ = program_.settle(device_, spec(), now, false);
  if (has_suspicion_) self().wake_at(now + between_looks_for_life);
  if (watched_.empty() && !incoming_ && receives().empty()) {
    device_.busy_qps.erase(spec().number);
  } else {
    device_.busy_qps.try_emplace(spec().number, this);
  }
}

void WatchedTransport::watch_newest(TimePoint now) {
  const std::size_t index = watched_.size();
  const SendRequest& send = qp_.sends()[index];
  WatchedSend& watched = watched_.push_back();
  watched.posted_at = now;
  watched.fetches = fetches(send.operation.opcode);
  watched.due = now + device_.settings.hold + (provoker_ ? provoker_->delay() : Duration{});
  watched.mark = device_.writes.now();
  check_flags(send);
  if (!send.buffer.valid()) return;

  Footprint footprint(send.buffer, send.operation.length);
  auto charge =
      device_.tables->budget.charge(footprint.pieces().size() * Footprint::bytes_held_per_piece);
  if (!charge) return device_.ledger.note_unwatched();
  watched.charge = std::move(*charge);
  watched.footprint = std::move(footprint);

  if (!watched.fetches) {
    if (!send.wants_inline) watched.source = Fingerprint(watched.footprint);
    if (is_write(send.operation.opcode)) check_overlapping_writes(index);
    if (check_race_with_reads(index) && provoker_ && watched.footprint.is_whole()) {
      watched.early_copy = copy_of(send.buffer, device_.tables->budget);
    }
  } else if (provoker_) {
    // An earlier request has a right to what is there.
    for (std::size_t i = 0; i < index; ++i) {
      if (watched_[i].footprint.may_overlap(watched.footprint)) return;
    }
    poison(watched.footprint);
    device_.writes.add(watched.footprint);
  }
}

bool WatchedTransport::release_next(TimePoint now) {
  if (released_ == watched_.size()) return false;
  WatchedSend& watched = watched_[released_];
  if (now < watched.due) {
    self().wake_at(watched.due);
    return false;
  }
  SendRequest send = qp_.sends()[released_];
  if (send.buffer.valid()) check_source(released_, now);
  if (watched.early_copy) send.buffer = *watched.early_copy;

  const bool may_cut = provoker_ && is_reliable(spec().type);
  if (watched.head_left > 0) {
    release_part(part_of(send, 0, watched.head_left), true);
  } else if (const std::uint32_t cut = may_cut ? provoker_->cut(send.operation) : 0; cut > 0) {
    watched.head_left = cut;
    watched.due = now + device_.settings.hold;
    release_part(part_of(send, cut, send.operation.length - cut), false);
  } else {
    release_part(std::move(send), true);
  }
  return true;
}

void WatchedTransport::release_part(SendRequest part, bool is_last) {
  parts_.push_back(std::move(part));
  ends_request_.push_back(is_last);
  if (is_last) ++released_;
}

void WatchedTransport::complete_sends(std::size_t count) {
  peer_.note_success();
  check_receive_was_late();
  bool may_wait = provoker_ && !attributes().suspended;
  for (; count > 0; --count) {
    // A read's buffer holds poison until its completion, so that comes with the data.
    if (watched_[done_].fetches) {
      device_.writes.add(watched_[done_].footprint);
      may_wait = false;
    }
    parts_.pop_front();
    if (!ends_request_.take_front()) continue;
    if (done_++ == 0 && provoker_) report_at_ = self().now() + provoker_->delay();
  }
  if (!may_wait) report_done();
}

void WatchedTransport::report_done() {
  const std::size_t count = std::exchange(done_, 0);
  for (std::size_t i = 0; i < count; ++i) watched_.pop_front();
  released_ -= count;
  const std::uint64_t before = traffic().bytes_received;
  qp_.complete_sends(count);
  if (incoming_) incoming_->bytes_received += traffic().bytes_received - before;
}

void WatchedTransport::fail_send(Fault fault) {
  report_done();
  if (watched_.front().fetches) device_.writes.add(watched_.front().footprint);
  parts_.pop_front();
  ends_request_.pop_front();
  if (released_ > 0) --released_;  // of a write in two parts, perhaps only the end had gone
  watched_.pop_front();
  qp_.fail_send(fault);
}

void WatchedTransport::stop(Stop what, const Fence& fence) {
  inner_->stop(what, fence);
  report_done();
  for (std::size_t i = 0; i < released_; ++i) {
    if (watched_[i].fetches) device_.writes.add(watched_[i].footprint);
  }
  watched_.clear();
  parts_.clear();
  ends_request_.clear();
  released_ = 0;
  if (what == Stop::all) {
    close_incoming();
    if (!receives().empty()) device_.writes.add({receives().front().buffer, max_message_size});
    device_.busy_qps.erase(spec().number);
  }
  if (has_suspicion_) self().wake_at(self().now() + between_looks_for_life);
}

void WatchedTransport::suspend(const Fence& fence) {
  inner_->suspend(fence);
  report_done();
}

// Only what the transport was shown, since it may have sent some of that. Those requests are not
// watched after a load, and the others are watched afresh.
void WatchedTransport::persist(Archive& archive) {
  const Fifo<SendRequest>& sends = qp_.sends();
  const std::size_t count = archive.count(parts_.size(), 2 * sends.size(), "a count of requests");
  std::size_t request = 0;
  for (std::size_t index = 0; index < count; ++index) {
    if (!archive.require(request < sends.size(), "a part is of no request")) return;
    const SendRequest& send = sends[request];
    const std::uint32_t whole = send.operation.length;
    const bool is_last = archive.flag(archive.loading() || ends_request_[index]);
    std::uint32_t length = archive.loading() ? 0 : parts_[index].operation.length;
    archive.at_most(length, whole, "a part's length");
    const bool is_cut = !is_last || length < whole;
    if (!archive.require(!is_cut || (is_write(send.operation.opcode) && length > 0),
                         "only a write has parts")) {
      return;
    }
    if (archive.loading()) {
      if (watched_.size() == request) {
        watched_.push_back(
            WatchedSend{.posted_at = self().now(), .fetches = fetches(send.operation.opcode)});
      }
      if (!is_last) watched_.back().head_left = whole - length;
      release_part(is_cut ? part_of(send, is_last ? 0 : whole - length, length) : send, is_last);
    }
    if (is_last) ++request;
  }
  if (archive.loading()) rnr_retries_ = traffic().rnr_retries;
  inner_->persist(archive);
}

void WatchedTransport::modified(QpFields changed, Callback<> reply) {
  const QpState state = attributes().state;
  if (state == QpState::reset) {
    peer_ = {};
    landed_ = {};
    unsignalled_ = 0;
    rnr_retries_ = traffic().rnr_retries;
  } else if (state != QpState::error) {
    program_.note_alive(self().now());
  }
  inner_->modified(changed, std::move(reply));
}

// ---- What comes from the peer ----

void WatchedTransport::on(LocalRequests&& requests) {
  PeerWatch::answer(qp_, status().receive_psn, requests);
  TransportWrapper::on(std::move(requests));
}

void WatchedTransport::on(const LocalReply& reply) {
  peer_.note(reply);
  TransportWrapper::on(reply);
}

void WatchedTransport::on(WirePackets&& packets) {
  peer_.note(qp_, parts_, packets);
  TransportWrapper::on(std::move(packets));
}

Checked<Buffer> WatchedTransport::remote_buffer(MemoryKey key, std::uint64_t address,
                                                std::uint32_t length, Access access) const {
  Checked<Buffer> buffer = qp_.remote_buffer(key, address, length, access);
  if (!buffer || access == Access::remote_read) return buffer;
  close_incoming();
  incoming_ = {{*buffer, length}, qp_.traffic().bytes_received};
  if (access == Access::remote_atomic) close_incoming();
  return buffer;
}

void WatchedTransport::close_incoming() const {
  if (incoming_) device_.writes.add(incoming_->footprint);
  incoming_.reset();
}

void WatchedTransport::complete_receive(const Arrival& arrival) {
  if (is_send(arrival.opcode)) {
    const Footprint landed(receives().front().buffer, arrival.length);
    device_.writes.add(landed);
    check_race_with_receive(landed);
    check_overlapping_receives(landed);
  }
  qp_.complete_receive(arrival);
}

void WatchedTransport::fail_receive(Fault fault) {
  device_.writes.add({receives().front().buffer, max_message_size});
  qp_.fail_receive(fault);
}

}  // namespace verbena::sanitizer
