// The fields in their order on the wire. Any change to them needs a new version line.

#include "adapter/control/protocol.hpp"

#include <algorithm>
#include <caf/meta/load_callback.hpp>
#include <cstdlib>

#include "adapter/control/varint_serializer.hpp"

// Argument-dependent lookup finds these through the inspector. They cannot stand beside their
// types, where `verbena::inspect` is a namespace.
namespace caf {
inline namespace verbena_control {

/// Fails a read, but never a write, unless the fields before it meet the condition.
template <class Condition>
auto require(Condition holds) {
  return meta::load_callback([holds] { return holds() ? error{} : sec::invalid_argument; });
}

template <class Inspector, class T>
error inspect(Inspector& f, std::optional<T>& value) {
  bool present = value.has_value();
  if (auto failed = f(present); failed || !present) return failed;
  return f(value ? *value : value.emplace());
}
template <class Inspector>
error inspect(Inspector& f, std::shared_ptr<verbena::DeviceReport>& report) {
  bool present = report != nullptr;
  if (auto failed = f(present); failed || !present) return failed;
  if (!report) report = std::make_shared<verbena::DeviceReport>();
  return f(*report);
}

template <class Inspector>
error inspect(Inspector& f, verbena::Traffic& t) {
  return f(t.sends, t.writes, t.reads, t.atomics, t.receives, t.bytes_sent, t.bytes_received,
           t.receive_buffers, t.receive_buffer_bytes, t.mads_sent, t.mads_received, t.completions,
           t.missing_completions, t.backend_polls, t.retries, t.rnr_retries, t.dropped, t.errors);
}
template <class Inspector>
error inspect(Inspector& f, verbena::ActorReport& a) {
  return f(a.answered, a.mailbox_depth, a.messages);
}
template <class Inspector>
error inspect(Inspector& f, verbena::QpSpec& s) {
  return f(s.handle, s.number, s.type, s.uses_srq, s.context, s.pd, s.send_cq, s.receive_cq, s.srq,
           s.max_sends, s.max_receives);
}
template <class Inspector>
error inspect(Inspector& f, verbena::QpAttributes& a) {
  return f(a.state, a.path_mtu, a.receive_psn, a.send_psn, a.peer, a.path.source.bytes,
           a.path.destination.bytes, require([&] {
             return a.state <= verbena::QpState::error && a.path_mtu <= verbena::Mtu::bytes_4096;
           }));
}
template <class Inspector>
error inspect(Inspector& f, verbena::QpReport& q) {
  return f(q.actor, q.spec, q.attributes, q.pending_sends, q.pending_receives, q.stall,
           q.last_fault, q.traffic);
}
template <class Inspector>
error inspect(Inspector& f, verbena::CqReport& c) {
  return f(c.actor, c.handle, c.capacity, c.depth, c.armed, c.failed, c.traffic);
}
template <class Inspector>
error inspect(Inspector& f, verbena::SrqReport& s) {
  return f(s.actor, s.handle, s.capacity, s.pending_receives, s.limit, s.failed);
}
template <class Inspector>
error inspect(Inspector& f, verbena::AdapterReport& a) {
  return f(a.actor, a.active, a.commands, a.failed_commands, a.interrupts, a.guest_polls,
           a.backlog);
}
template <class Inspector>
error inspect(Inspector& f, verbena::EthernetReport& e) {
  return f(e.actor, e.mac, e.link_up, e.frames_sent, e.frames_received, e.frames_forbidden,
           e.frames_missed);
}
template <class Inspector>
error inspect(Inspector& f, verbena::AccessFlags& access) {
  std::uint32_t bits = access.bits();
  auto failed = f(bits);
  if constexpr (Inspector::writes_state) access = verbena::known_access(bits);
  return failed;
}
template <class Inspector>
error inspect(Inspector& f, verbena::RegionFacts& r) {
  return f(r.start, r.length, r.pd, r.access);
}
template <class Inspector>
error inspect(Inspector& f, verbena::KeyRefusal& k) {
  return f(k.check, k.use.address, k.use.length, k.use.key, k.use.pd, k.use.access, k.is_gone,
           k.region);
}
template <class Inspector>
error inspect(Inspector& f, verbena::RequestFacts& r) {
  return f(r.opcode, r.length, r.wr_id, r.position, r.local_address, r.lkey, r.remote_address,
           r.rkey);
}
template <class Inspector>
error inspect(Inspector& f, verbena::NicVerdict& v) {
  return f(v.status, v.vendor_error);
}
template <class Inspector>
error inspect(Inspector& f, verbena::Failure& e) {
  return f(e.fault, e.request, e.refused, e.key, e.objection, e.peer, e.unix_us, e.nic);
}
template <class Inspector>
error inspect(Inspector& f, verbena::Finding& s) {
  return f(s.name, s.severity, s.qp, s.what, s.request, s.earlier, s.advice, s.count);
}
template <class Inspector>
error inspect(Inspector& f, verbena::Limits& l) {
  return f(l.max_qp, l.max_cq, l.max_srq, l.max_mr, l.max_pd, l.max_uar, l.max_gids,
           l.max_host_memory);
}
template <class Inspector>
error inspect(Inspector& f, verbena::BoundGid& g) {
  return f(g.index, g.gid.bytes);
}
template <class Inspector>
error inspect(Inspector& f, verbena::DeviceReport& d) {
  return f(d.actor, d.adapter, d.limits, d.contexts, d.pds, d.mrs, d.host_memory_bytes, d.gids,
           d.qps, d.cqs, d.srqs, d.other_traffic);
}
template <class Inspector>
error inspect(Inspector& f, verbena::control::TracedMessage& m) {
  return f(m.unix_ns, m.actor.kind, m.actor.number, m.message, m.mailbox_depth);
}
template <class Inspector>
error inspect(Inspector& f, verbena::control::Trace& t) {
  return f(t.scope_changed, t.messages);
}
template <class Inspector>
error inspect(Inspector& f, verbena::control::DeviceSnapshot& d) {
  return f(d.label.name, d.label.backend, d.label.fabric, d.label.worker, d.report, d.trace);
}
template <class Inspector>
error inspect(Inspector& f, verbena::control::WorkerSnapshot& w) {
  return f(w.answered);
}
template <class Inspector>
error inspect(Inspector& f, verbena::control::Snapshot& s) {
  return f(s.pid, s.uptime_ns, s.workers, s.devices);
}
template <class Inspector>
error inspect(Inspector& f, verbena::TraceScope& s) {
  return f(s.on, s.qp);
}
template <class Inspector>
error inspect(Inspector& f, verbena::control::Request& r) {
  return f(r.patience_ms, r.trace, r.traced_device,
           require([&] { return r.patience_ms <= verbena::control::max_patience_ms; }));
}

}  // namespace verbena_control
}  // namespace caf

namespace verbena::control {
namespace {

constexpr std::string_view detailed_version_line = "verbena control 2\n";

template <class Processor>
caf::error process_details(Processor& /*processor*/, Request& /*request*/) {
  return {};
}

template <class Processor>
caf::error process_details(Processor& processor, Snapshot& snapshot) {
  for (const DeviceSnapshot& device : snapshot.devices) {
    if (!device.report) continue;
    if (auto failed = processor(device.report->ports, device.report->findings)) return failed;
    for (QpReport& qp : device.report->qps) {
      if (auto failed = processor(qp.failures)) return failed;
    }
  }
  return {};
}

template <class Value>
std::string to_wire(Value& value) {
  std::string bytes{value.detailed ? detailed_version_line : version_line()};
  VarintSerializer sink(bytes);
  // It fails only if a field above has a type that the encoding lacks.
  if (sink(value) || (value.detailed && process_details(sink, value))) std::abort();
  return bytes;
}

template <class Value>
Result<Value> from_wire(std::string_view bytes) {
  Value value;
  value.detailed = bytes.starts_with(detailed_version_line);
  if (!value.detailed && !bytes.starts_with(version_line())) {
    return failure("it is not a control socket, or belongs to another version of Verbena");
  }
  VarintDeserializer source(bytes.substr(bytes.find('\n') + 1));
  if (source(value) || (value.detailed && process_details(source, value)) || !source.finished()) {
    return failure("its answer is cut short or garbled");
  }
  return value;
}

}  // namespace

std::string_view version_line() { return "verbena control 1\n"; }

std::string encode(Request request) { return to_wire(request); }
std::string encode(Snapshot snapshot) { return to_wire(snapshot); }
Result<Request> decode_request(std::string_view bytes) { return from_wire<Request>(bytes); }
Result<Snapshot> decode_snapshot(std::string_view bytes) { return from_wire<Snapshot>(bytes); }

}  // namespace verbena::control
