#include "messages/types/failure.hpp"

#include <fmt/core.h>

namespace verbena {
namespace {

std::string key_text(std::string_view name, std::optional<MemoryKey> key, Keys keys) {
  return key && keys == Keys::shown ? fmt::format(" ({} {:#x})", name, raw(*key)) : "";
}

std::string bytes_text(std::uint64_t count) {
  return fmt::format("{} byte{}", count, count == 1 ? "" : "s");
}

std::string overshoot(const KeyUse& use, const RegionFacts& region) {
  if (use.address < region.start) {
    return fmt::format("it starts {} before", bytes_text(region.start - use.address));
  }
  const std::uint64_t offset = use.address - region.start;
  if (offset >= region.length) {
    return fmt::format("it starts {} after the end of", bytes_text(offset - region.length));
  }
  const std::uint64_t room = region.length - offset;
  if (use.length <= room) return "it is not all in the memory behind";
  return fmt::format("it ends {} past", bytes_text(use.length - room));
}

std::string finding_of(const KeyRefusal& refusal) {
  const KeyUse& use = refusal.use;
  if (refusal.check == Fault::memory_gone && !refusal.region) return "";
  if (refusal.is_gone) return ": its region was deregistered or invalidated";
  if (!refusal.region) return "";
  const RegionFacts& region = *refusal.region;
  const std::string name =
      fmt::format("the region of {} at {:#x}", bytes_text(region.length), region.start);
  switch (refusal.check) {
    case Fault::out_of_bounds: return fmt::format(": {} {}", overshoot(use, region), name);
    case Fault::wrong_pd:
      return fmt::format(": {} is in PD {}, and the queue in PD {}", name, raw(region.pd),
                         raw(use.pd));
    case Fault::access_denied:
      if (region.access.has(use.access)) {
        return fmt::format(
            ": {} is a window that is bound to another QP, or lies in a region "
            "without that right",
            name);
      }
      return fmt::format(": it needs {}, and {} has {}", to_string(use.access), name,
                         to_string(region.access));
    default: return fmt::format(": the key is that of {}", name);
  }
}

std::string_view objection_text(Objection objection) {
  switch (objection) {
    case Objection::none: break;
    case Objection::qp_access: return "this QP's qp_access_flags do not allow the operation";
    case Objection::too_long: return "the message is over max_msg_sz";
    case Objection::no_read_depth: return "this QP's max_dest_rd_atomic is 0";
    case Objection::too_many_reads:
      return "more reads and atomics are under way than this QP's max_dest_rd_atomic";
    case Objection::misaligned: return "an atomic needs an address that is a multiple of 8";
    case Objection::packet_size: return "its packets do not fit this QP's path_mtu";
    case Objection::packet_order: return "a packet is malformed, or does not continue its message";
    case Objection::bad_xrc_srq: return "it names no SRQ of this QP's XRC domain";
  }
  return "";
}

}  // namespace

std::string to_string(AccessFlags access) {
  std::string text;
  for (const auto& [right, name] : {std::pair{Access::local_write, "local write"},
                                    {Access::remote_write, "remote write"},
                                    {Access::remote_read, "remote read"},
                                    {Access::remote_atomic, "remote atomic"}}) {
    if (access.has(right)) text.append(text.empty() ? "" : ", ").append(name);
  }
  return text.empty() ? "local read only" : text;
}

std::string describe(const RequestFacts& request, Keys keys) {
  std::string text = request.opcode;
  if (request.wr_id) text += fmt::format(" (wr_id {:#x})", *request.wr_id);
  if (request.position) text += fmt::format(" (queue position {})", *request.position);
  if (request.length > 0) text += " of " + bytes_text(request.length);
  if (request.local_address) text += fmt::format(" at {:#x}", *request.local_address);
  text += key_text("lkey", request.lkey, keys);
  if (request.remote_address)
    text += fmt::format(", remote address {:#x}", *request.remote_address);
  return text + key_text("rkey", request.rkey, keys);
}

std::string subject_of(const Failure& failure, Keys keys) {
  const std::string own = failure.request ? describe(*failure.request, keys) : "";
  if (!failure.refused)
    return own.empty() || failure.peer.empty() ? own : own + ", to " + failure.peer;
  const std::string peers =
      describe(*failure.refused, keys) + (failure.peer.empty() ? "" : ", from " + failure.peer);
  return own.empty() ? peers : fmt::format("{}, for a {},", own, peers);
}

std::string cause_of(const Failure& failure, Keys keys) {
  if (failure.objection != Objection::none) return std::string(objection_text(failure.objection));
  if (!failure.key || failure.fault == Fault::inline_data)
    return std::string(describe(failure.fault));
  const KeyUse& use = failure.key->use;
  // Of a request with several SGEs, the one at fault need not be the first.
  const std::optional<RequestFacts>& own = failure.request;
  const bool is_named = failure.refused.has_value() && failure.refused->remote_address;
  const bool is_first = own && own->local_address == use.address && own->lkey == use.key;
  const std::string sge = is_named || is_first
                              ? ""
                              : fmt::format("its SGE of {} at {:#x}{}: ", bytes_text(use.length),
                                            use.address, key_text("lkey", use.key, keys));
  return fmt::format("{}{}{}", sge, describe(failure.key->check), finding_of(*failure.key));
}

std::string describe(const Failure& failure, Keys keys) {
  const std::string subject = subject_of(failure, keys);
  std::string cause = cause_of(failure, keys);
  if (failure.nic) {
    cause += fmt::format(" (the host's NIC gave status {}, vendor error {:#x})",
                         failure.nic->status, failure.nic->vendor_error);
  }
  if (subject.empty()) return cause;
  if (!failure.request) return fmt::format("refused the {}: {}", subject, cause);
  return fmt::format("the {} failed with {}: {}", subject, to_string(status_of(failure.fault)),
                     cause);
}

}  // namespace verbena
