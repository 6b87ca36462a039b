#include "device/request_facts.hpp"

namespace verbena {
namespace {

void name_request(RequestFacts& facts, std::uint64_t wr_id, const Limits& limits) {
  if (limits.sees_wr_ids) {
    facts.wr_id = wr_id;
  } else {
    facts.position = static_cast<std::uint16_t>(wr_id);
  }
}

void name_first_sge(RequestFacts& facts, const std::optional<KeyUse>& sge) {
  if (!sge) return;
  facts.local_address = sge->address;
  facts.lkey = sge->key;
}

std::optional<KeyUse> first_sge(const Buffer& buffer, const MemoryKeyTable& keys) {
  return buffer.segment_count() == 0 ? std::nullopt : keys.locate(buffer.segment(0));
}

std::optional<KeyRefusal> revoked_sge(const Buffer& buffer, const MemoryKeyTable& keys) {
  for (std::size_t i = 0; i < buffer.segment_count(); ++i) {
    const Segment& segment = buffer.segment(i);
    if (segment.region->valid()) continue;
    const KeyUse unplaced{.length = segment.length, .key = segment.key};
    return keys.explain(Fault::memory_gone, keys.locate(segment).value_or(unplaced));
  }
  return std::nullopt;
}

}  // namespace

RequestFacts facts_of(const Operation& operation) {
  const Opcode opcode = operation.opcode;
  RequestFacts facts{.opcode = std::string(to_string(opcode)), .length = operation.length};
  if (is_write(opcode) || fetches(opcode)) facts.remote_address = operation.remote_address;
  if (facts.remote_address || operation.remote_key != MemoryKey{})
    facts.rkey = operation.remote_key;
  return facts;
}

RequestFacts facts_of(const SendRequest& send, const DeviceTables& tables) {
  RequestFacts facts = facts_of(send.operation);
  name_request(facts, send.wr_id, tables.limits);
  name_first_sge(facts, first_sge(send.buffer, tables.keys));
  return facts;
}

RequestFacts facts_of(const ReceiveRequest& receive, const DeviceTables& tables) {
  RequestFacts facts{.opcode = "receive", .length = receive.capacity};
  name_request(facts, receive.wr_id, tables.limits);
  const bool starts_badly = receive.buffer.size() == 0 && is_about_key(receive.fault);
  name_first_sge(facts, starts_badly ? receive.bad_sge : first_sge(receive.buffer, tables.keys));
  return facts;
}

Failure failure_of(const SendRequest& send, Fault fault, const DeviceTables& tables,
                   const std::optional<KeyRefusal>& bad_sge) {
  RequestFacts facts = facts_of(send, tables);
  if (bad_sge) {
    facts.length = send.buffer.size() + bad_sge->use.length;  // the SGEs after it were not read
    if (send.buffer.size() == 0) name_first_sge(facts, bad_sge->use);
  }
  const bool was_revoked = !bad_sge && fault == Fault::memory_gone;
  return {.fault = fault,
          .request = std::move(facts),
          .key = was_revoked ? revoked_sge(send.buffer, tables.keys) : bad_sge};
}

Failure failure_of(const ReceiveRequest& receive, Fault fault, const DeviceTables& tables) {
  Failure failure{.fault = fault, .request = facts_of(receive, tables)};
  if (fault == Fault::memory_gone) failure.key = revoked_sge(receive.buffer, tables.keys);
  if (!failure.key && fault == receive.fault && is_about_key(fault)) {
    failure.key = tables.keys.explain(fault, receive.bad_sge);
  }
  return failure;
}

std::string name_of_peer(QpNumber qp, const Gid& address) {
  return fmt::format("QP {} at {}", raw(qp), to_string(address));
}

}  // namespace verbena
