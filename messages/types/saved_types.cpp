#include "messages/types/saved_types.hpp"

namespace verbena {

bool is_known(Fault fault) {
  using enum Fault;
  const auto is_within = [fault](Fault first, Fault last) {
    return first <= fault && fault <= last;
  };
  return is_within(none, malformed_request) || is_within(unknown_key, bad_window) ||
         is_within(receive_too_short, invalid_request) ||
         is_within(peer_refused_request, bad_response) || is_within(bad_ring_index, bus_master_off);
}

bool is_known(Opcode opcode) {
  return is_send(opcode) || is_write(opcode) || fetches(opcode) || is_local(opcode);
}

bool is_known(CompletionOpcode opcode) {
  using enum CompletionOpcode;
  return opcode <= fetch_add || opcode == local_invalidate || opcode == fast_register ||
         (opcode >= receive && opcode <= receive_frame);
}

bool is_known(QpType type) {
  return (type >= QpType::gsi && type <= QpType::ud) || partner_of(type) != type ||
         type == QpType::key_loader;
}

bool is_known(AsyncEvent event) {
  using enum AsyncEvent;
  return event <= sq_drained || (event >= device_fatal && event <= port_error) ||
         (event >= srq_error && event <= last_wqe_reached);
}

void persist(Archive& archive, AccessFlags& access) {
  std::uint32_t bits = access.bits();
  archive.at_most(bits, known_access(~0U).bits(), "a set of access rights");
  access = known_access(bits);
}

void persist(Archive& archive, Gid& gid) { archive(gid.bytes); }

void persist(Archive& archive, BoundGid& entry) { archive(entry.index, entry.gid, entry.vlan); }

void persist(Archive& archive, Path& path) {
  archive(path.source, path.destination);
  archive.at_most(path.flow_label, 0xf'ffff, "a flow label");
  archive(path.destination_mac, path.source_index, path.hop_limit, path.traffic_class,
          path.service_level, path.vlan);
}

void persist(Archive& archive, QpSpec& spec) {
  archive.at_most(spec.number, QpNumber{mask_24_bits - 1}, "a QP's number");
  archive(spec.type, spec.signal_all, spec.uses_srq, spec.blocks_own_multicast);
  archive.at_most(spec.short_message, sizeof(ShortMessage), "a short message's size");
  archive.at_most(spec.short_fetch, sizeof(ShortMessage), "a short message's size");
  archive(spec.pd, spec.send_cq, spec.receive_cq, spec.srq, spec.max_sends, spec.max_receives,
          spec.max_send_sges, spec.max_receive_sges, spec.xrc_domain);
}

void persist(Archive& archive, SrqSpec::Xrc& xrc) { archive(xrc.domain, xrc.cq); }

void persist(Archive& archive, SrqSpec& spec) {
  archive(spec.pd, spec.capacity, spec.max_sges, spec.xrc);
}

void persist(Archive& archive, QpAttributes& attributes) {
  QpAttributes& qp = attributes;
  archive(qp.state, qp.path_mtu, qp.notify_when_drained, qp.draining, qp.max_reads_sent,
          qp.max_reads_served, qp.min_rnr_timer, qp.timeout, qp.retry_count, qp.rnr_retry,
          qp.counter_set, qp.access, qp.qkey);
  persist_psn(archive, qp.receive_psn);
  persist_psn(archive, qp.send_psn);
  archive(qp.peer, qp.path);
}

void persist(Archive& archive, Operation& operation) {
  archive(operation.opcode, operation.solicited, operation.xrc_srq, operation.length,
          operation.immediate, operation.remote_key, operation.remote_address,
          operation.compare_or_add, operation.swap);
}

void persist(Archive& archive, ReceiveRequest& receive) {
  KeyUse& bad = receive.bad_sge;
  archive(receive.wr_id, receive.capacity, receive.fault);
  archive.buffer(receive.buffer, Use::write);
  if (receive.fault != Fault::none)
    return archive(bad.address, bad.length, bad.key, bad.pd, bad.access);
  archive.require(receive.capacity == receive.buffer.size(), "a receive does not fit its buffer");
}

void persist(Archive& archive, Completion& completion) {
  Completion& cqe = completion;
  archive(cqe.wr_id, cqe.opcode, cqe.fault, cqe.network, cqe.solicited, cqe.has_network_header,
          cqe.has_immediate, cqe.has_invalidated_key, cqe.has_short_message, cqe.length,
          cqe.immediate, cqe.source, cqe.vlan);
}

void persist(Archive& archive, Traffic& traffic) {
  archive(traffic.sends, traffic.writes, traffic.reads, traffic.atomics, traffic.receives,
          traffic.bytes_sent, traffic.bytes_received, traffic.receive_buffers,
          traffic.receive_buffer_bytes, traffic.mads_sent, traffic.mads_received,
          traffic.completions, traffic.missing_completions, traffic.backend_polls, traffic.retries,
          traffic.rnr_retries, traffic.dropped, traffic.errors);
}

void persist_psn(Archive& archive, std::uint32_t& psn) {
  archive.at_most(psn, mask_24_bits, "a PSN");
}

void persist_completions(Archive& archive, Batch<Completion>& batch,
                         Batch<ShortMessage>& short_messages) {
  std::size_t next = 0;
  archive.list(batch, UINT32_MAX, "a count of completions", [&](Completion& completion) {
    archive(completion);
    if (!completion.has_short_message) return;
    if (archive.loading()) short_messages.emplace_back();
    archive(short_messages.at(next++));
  });
}

}  // namespace verbena
