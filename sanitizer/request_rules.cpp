// The bugs that show in requests which succeed.

#include "device/request_facts.hpp"
#include "sanitizer/watched_transport.hpp"

namespace verbena::sanitizer {
namespace {

// A request is compared with those of so many QPs, which bounds its cost.
constexpr std::size_t most_qps_compared = 16;
constexpr std::size_t most_qps_asked_for_excuse = 256;

/// Drivers round a depth up to a power of two, and mlx5's makes a short queue longer still.
std::uint64_t least_asked(std::uint32_t depth) {
  constexpr std::uint32_t shortest_telling = 8;
  return depth >= shortest_telling ? depth / 2 + 1 : std::min(depth, 1U);
}

bool same_target(const Operation& a, const Operation& b) {
  return is_write(a.opcode) && a.remote_key == b.remote_key && a.length > 0 && b.length > 0 &&
         (a.remote_address - b.remote_address < b.length ||
          b.remote_address - a.remote_address < a.length);
}

}  // namespace

std::uint64_t send_demand(const QpSpec& qp) {
  return qp.signal_all ? least_asked(qp.max_sends) : 0;
}
std::uint64_t receive_demand(const QpSpec& qp) {
  return qp.uses_srq ? 0 : least_asked(qp.max_receives);
}

std::string WatchedTransport::describe_send(std::size_t index) const {
  return describe(facts_of(qp_.sends()[index], *device_.tables), device_.keys);
}

void WatchedTransport::check_cq_size(CqHandle handle, std::uint64_t demand) {
  const auto cq = device_.cqs.find(handle);
  if (cq == device_.cqs.end() || demand == 0) return;
  const std::uint64_t total = cq->second.demand += demand;
  const std::uint32_t capacity = cq->second.look().capacity;
  if (total <= capacity) return;
  device_.ledger.report(spec(), Bug::cq_too_small, Severity::warning, [&] {
    return Story{fmt::format("CQ {} is too small for its queues", raw(handle)),
                 {},
                 fmt::format("it has {} entries, and its queues were made for at least {} requests "
                             "that each complete",
                             capacity, total),
                 "make the CQ as large as the sum of its queues' depths"};
  });
}

void WatchedTransport::check_flags(const SendRequest& send) {
  const std::size_t index = watched_.size() - 1;
  if (send.wants_inline) {
    device_.ledger.report(spec(), Bug::inline_unsupported, Severity::error,
                          [&] { return story_of_inline(describe_send(index)); });
  }
  // A kernel's QP has requests that no transport sees, and every QP of mlx5 counts as one.
  if (spec().context == ContextHandle::kernel) return;
  unsignalled_ = send.signalled ? 0 : unsignalled_ + 1;
  if (unsignalled_ != std::uint64_t{spec().max_sends} + 1) return;
  device_.ledger.report(spec(), Bug::send_queue_overrun, Severity::warning, [&] {
    return Story{"more unsignalled requests were posted in a row than the send queue holds",
                 describe_send(index),
                 fmt::format("the {} before it were unsignalled too, and a NIC frees their entries "
                             "only with a completion",
                             spec().max_sends),
                 "signal at least one request in each queue's worth, and poll for it"};
  });
}

// A read that is still held cannot have been seen to land, so the program did not wait for it.
bool WatchedTransport::check_race_with_reads(std::size_t index) {
  for (std::size_t i = released_; i < index; ++i) {
    if (!watched_[i].fetches) continue;
    if (!watched_[i].footprint.overlaps(watched_[index].footprint)) continue;
    device_.ledger.report(spec(), Bug::buffer_race, Severity::error, [&] {
      return Story{
          "a request sends from a buffer that an earlier read has yet to fill",
          describe_send(index),
          fmt::format("the {} was posted {} before, and has not completed", describe_send(i),
                      to_text(watched_[index].posted_at - watched_[i].posted_at)),
          "give the later request IBV_SEND_FENCE, or wait for the read's completion"};
    });
    return true;
  }
  return false;
}

void WatchedTransport::check_overlapping_writes(std::size_t index) {
  const Operation& write = qp_.sends()[index].operation;
  std::size_t compared = 0;
  for (const auto& [number, other] : device_.busy_qps) {
    if (++compared > most_qps_compared) return;
    if (other == this || other->attributes().path.destination != attributes().path.destination)
      continue;
    for (std::size_t i = other->released_; i < other->watched_.size(); ++i) {
      if (!same_target(other->qp_.sends()[i].operation, write)) continue;
      return device_.ledger.report(
          spec(), Bug::buffers_overlap, Severity::warning, [&, with = other] {
            return Story{"two QPs have writes under way to the same bytes", describe_send(index),
                         fmt::format("QP {} has not completed its {}", raw(with->spec().number),
                                     with->describe_send(i)),
                         "wait for the first completion, since QPs keep no order between them"};
          });
    }
  }
}

void WatchedTransport::check_source(std::size_t index, TimePoint now) {
  WatchedSend& watched = watched_[index];
  const auto change = watched.source.first_change(watched.footprint);
  if (!change) return;
  watched.source = {};
  if (device_may_have_written(change->piece, watched.mark)) return;
  device_.ledger.report(spec(), Bug::buffer_changed, Severity::error, [&] {
    return Story{"the program changed a request's source before the request was carried out",
                 describe_send(index),
                 fmt::format("bytes {} to {} are not what they were when it was posted, {} before",
                             change->offset, change->offset + change->piece.size() - 1,
                             to_text(now - watched.posted_at)),
                 "leave the buffer alone until this request, or a later one of its QP, completes"};
  });
}

bool WatchedTransport::device_may_have_written(Piece piece, DeviceWrites::Mark since) const {
  return device_.busy_qps.size() > most_qps_asked_for_excuse ||
         device_.writes.may_have_written(piece, since) || may_be_writing(piece) ||
         std::ranges::any_of(device_.busy_qps,
                             [&](const auto& qp) { return qp.second->may_be_writing(piece); });
}

bool WatchedTransport::may_be_writing(Piece piece) const {
  if (incoming_ && incoming_->footprint.may_overlap(piece)) return true;
  if (!receives().empty() &&
      Footprint(receives().front().buffer, max_message_size).may_overlap(piece)) {
    return true;
  }
  for (std::size_t i = done_; i < released_; ++i) {
    if (watched_[i].fetches && watched_[i].footprint.may_overlap(piece)) {
      return true;
    }
  }
  return false;
}

void WatchedTransport::check_race_with_receive(const Footprint& landed) {
  for (std::size_t i = released_; i < watched_.size(); ++i) {
    if (watched_[i].fetches || !watched_[i].footprint.overlaps(landed)) continue;
    return device_.ledger.report(spec(), Bug::buffer_race, Severity::warning, [&] {
      return Story{
          "a message landed on the source of a request that had yet to be sent", describe_send(i),
          fmt::format("the {} has the same bytes",
                      describe(facts_of(receives().front(), *device_.tables), device_.keys)),
          "send and receive in different buffers, if their contents matter"};
    });
  }
}

// A receive stays in the guest's ring until a message comes, so an overlap shows only when it has
// done harm: the program has not even been told of the message that is overwritten.
void WatchedTransport::check_overlapping_receives(const Footprint& landed) {
  if (landed.pieces().empty() || spec().type == QpType::xrc_receive) return;
  const CqState cq = device_.look_at(spec().receive_cq);
  const bool overwrites = std::ranges::any_of(landed_, [&](const Landed& earlier) {
    return !earlier.piece.empty() && cq.taken && *cq.taken <= earlier.cqes_before &&
           landed.overlaps(earlier.piece);
  });
  landed_.at(receives_landed_++ % landed_.size()) = {landed.pieces().front(), cq.written};
  if (!overwrites) return;
  device_.ledger.report(spec(), Bug::buffers_overlap, Severity::warning, [&] {
    return Story{"a message overwrote another that the program has not seen",
                 describe(facts_of(receives().front(), *device_.tables), device_.keys),
                 "an earlier receive has the same bytes, and its completion has not been polled",
                 "give each posted receive a buffer of its own"};
  });
}

// The transport retries only its oldest request, so that is the one which now completes.
void WatchedTransport::check_receive_was_late() {
  const std::uint64_t retries = traffic().rnr_retries - rnr_retries_;
  rnr_retries_ += retries;
  if (retries == 0 || done_ == watched_.size()) return;
  device_.ledger.report(spec(), Bug::receive_late, Severity::warning, [&] {
    return Story{"a message came before the peer had posted a receive, and a retry saved it",
                 describe_send(done_),
                 fmt::format("{} had no receive, and {} followed",
                             name_of_peer(attributes().peer, attributes().path.destination),
                             retries == 1 ? "1 retry" : fmt::format("{} retries", retries)),
                 "post receives before the peer may send: an RNR pause is slow, and ends the "
                 "connection when rnr_retry is used up"};
  });
}

}  // namespace verbena::sanitizer
