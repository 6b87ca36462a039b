#include "sanitizer/failure_rules.hpp"

namespace verbena::sanitizer {
namespace {

bool is_peers_key(const Failure& failure) {
  return failure.refused && failure.refused->remote_address;
}

Verdict judge_gone_key(const Scene& scene, const Failure& failure, const KeyRefusal& refusal) {
  const GoneKey* gone = scene.device.find_gone(refusal.use.key);
  Verdict verdict{.bug = Bug::stale_key, .if_alive_after = gone ? gone->when : scene.now};
  Story& story = verdict.story;
  if (gone != nullptr) {
    story.earlier = fmt::format("its region, of {} bytes at {:#x}, was {} {} before",
                                gone->region.length, gone->region.start,
                                gone->how == KeyEnd::deregistered ? "deregistered" : "invalidated",
                                to_text(scene.now - gone->when));
  } else if (refusal.is_gone || refusal.check == Fault::memory_gone) {
    story.earlier = "its region was deregistered, invalidated or unmapped";
  } else {
    story.earlier = fmt::format("no region has this key, and none of the last {} that went had it",
                                DeviceState::most_gone_keys);
  }

  // A receive stays in the guest's ring until a message comes, so it is not known when it came.
  const bool is_receive = failure.refused.has_value();
  const bool was_posted_first = refusal.check == Fault::memory_gone ||
                                (gone != nullptr && (is_receive || scene.rung_at < gone->when));
  if (is_peers_key(failure)) {
    story.what = "a peer used an rkey that names no region of this guest";
    story.advice = "keep a region until its peers are done with it, and give them each new rkey";
  } else if (was_posted_first) {
    verdict.bug = Bug::deregistered_in_use;
    story.what = "a region was deregistered while a request still needed it";
    story.advice = "wait for the request's completion, or destroy its QP, before ibv_dereg_mr";
  } else {
    story.what = "a request was posted with an lkey that names no region";
    story.advice = "take the lkey from a region that is still registered";
    verdict.if_alive_after.reset();
    // Unless the history has lost it, a key that went in a teardown is known.
    if (gone == nullptr && refusal.is_gone) verdict.if_alive_after = scene.now;
  }
  return verdict;
}

Verdict judge_key(const Scene& scene, const Failure& failure, const KeyRefusal& refusal) {
  // The mlx5 driver gives a freed key to the next region, which may be another process's.
  const GoneKey* gone = scene.device.find_gone(refusal.use.key);
  const bool was_passed_on =
      refusal.check == Fault::wrong_pd && gone != nullptr && gone->region.pd == refusal.use.pd;
  if (refusal.check == Fault::unknown_key || refusal.check == Fault::memory_gone || was_passed_on) {
    return judge_gone_key(scene, failure, refusal);
  }
  const std::string_view who = is_peers_key(failure) ? "a peer's request" : "a request";
  const std::string cause = cause_of(failure, scene.device.keys);
  if (refusal.check == Fault::out_of_bounds) {
    return {.bug = Bug::out_of_bounds,
            .story = {.what = fmt::format("{} went outside its region", who),
                      .earlier = cause,
                      .advice = "correct the address or the length, or register more"}};
  }
  return {.bug = Bug::no_access,
          .story = {.what = fmt::format("{} used a region that it has no right to", who),
                    .earlier = cause,
                    .advice = refusal.check == Fault::wrong_pd
                                  ? "register the region in the PD of the QP, or of its SRQ"
                                  : "give ibv_reg_mr the access flag"}};
}

Verdict mismatch(std::string_view subject, std::string earlier, std::string advice) {
  return {.bug = Bug::peer_mismatch,
          .story = {.what = fmt::format("the two ends of a connection disagree on {}", subject),
                    .earlier = std::move(earlier),
                    .advice = std::move(advice)}};
}

Verdict mismatch_of_mtu(const QpAttributes& own) {
  return mismatch(
      "the MTU",
      fmt::format("this QP's path_mtu is {} bytes, and the peer's packets have another size",
                  bytes_of(own.path_mtu)),
      "give both QPs the same path_mtu");
}

std::optional<Verdict> judge_objection(const QpAttributes& own, Objection objection) {
  switch (objection) {
    case Objection::qp_access:
      return Verdict{.bug = Bug::no_access,
                     .story = {.what = "a peer asked for an operation that this QP does not allow",
                               .earlier = "its qp_access_flags are " + to_string(own.access),
                               .advice = "add the flag when the QP moves to INIT"}};
    case Objection::no_read_depth:
    case Objection::too_many_reads:
      return mismatch("the read depth",
                      fmt::format("this QP's max_dest_rd_atomic is {}, and the peer asked for more",
                                  own.max_reads_served),
                      "keep each end's max_rd_atomic within the other's max_dest_rd_atomic");
    case Objection::packet_size: return mismatch_of_mtu(own);
    default: return std::nullopt;
  }
}

std::optional<Verdict> judge_silence(const Scene& scene) {
  if (scene.peer.has_worked()) return std::nullopt;
  const auto [kind, expected] = scene.peer.mismatch();
  if (kind == Mismatch::Kind::psn) {
    return mismatch("the PSN",
                    fmt::format("this QP's sq_psn is {}, and the peer expects {}",
                                scene.qp.attributes().send_psn, expected),
                    "make each end's rq_psn the other's sq_psn");
  }
  if (kind == Mismatch::Kind::qp_number) {
    return mismatch("their QP numbers", fmt::format("the peer is connected to QP {}", expected),
                    "make each end's dest_qp_num the other's qp_num");
  }
  return Verdict{
      .bug = Bug::peer_mismatch,
      .severity = Severity::warning,
      .story = {.what = "the peer has never answered",
                .earlier = "it is gone, or not in RTR, or has another QP number or GID",
                .advice = "check what the two ends tell each other before they connect"}};
}

std::optional<Verdict> judge_cause(const Scene& scene, const Failure& failure) {
  if (failure.fault == Fault::inline_data) {
    return Verdict{.bug = Bug::inline_unsupported, .story = story_of_inline({})};
  }
  if (failure.key) return judge_key(scene, failure, *failure.key);
  if (failure.refused) return judge_objection(scene.qp.attributes(), failure.objection);
  if (failure.fault == Fault::bad_response) return mismatch_of_mtu(scene.qp.attributes());
  if (failure.fault == Fault::peer_silent) return judge_silence(scene);
  if (failure.fault != Fault::peer_refused_access || scene.peer.is_in_process())
    return std::nullopt;
  return Verdict{
      .bug = Bug::no_access,
      .severity = Severity::warning,
      .story = {.what = "a peer on the wire refused a request's rkey, range or access",
                .earlier = "its answer does not say which, or whether its process was ending",
                .advice = "look at what the peer's end reports"}};
}

}  // namespace

std::optional<Verdict> judge(const Scene& scene, const Failure& failure) {
  std::optional<Verdict> verdict = judge_cause(scene, failure);
  if (verdict) verdict->story.request = subject_of(failure, scene.device.keys);
  return verdict;
}

Verdict judge_overflow(const Scene& scene, CqHandle cq, const Completion& lost) {
  const bool is_receive = lost.opcode >= CompletionOpcode::receive;
  Verdict verdict{
      .bug = Bug::cq_overrun,
      .story = {fmt::format("CQ {} overflowed", raw(cq)),
                fmt::format("the completion of a {} was lost", is_receive ? "receive" : "send"),
                fmt::format("all {} entries of the CQ were waiting to be polled",
                            scene.device.look_at(cq).capacity),
                "give the CQ an entry for each request that can be under way, or post fewer"}};
  // A dead process's receives still complete, and its queues may be flushed.
  if (is_receive || lost.fault != Fault::none) verdict.if_alive_after = scene.now;
  return verdict;
}

Story story_of_inline(std::string request) {
  return {"a request asks for inline data, which PVRDMA does not have", std::move(request),
          "the driver ignores IBV_SEND_INLINE, so the buffer needs an lkey and is read later",
          "leave the flag out, and keep the buffer until the completion; or use the mlx5 model"};
}

}  // namespace verbena::sanitizer
