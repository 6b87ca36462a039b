// Every number is a LEB128 varint, and a list or a text begins with its length. Any change to the
// fields below needs a new version line.

#include "adapter/control/protocol.hpp"

namespace verbena::control {
namespace {

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

/// Walks a value's fields in their order on the wire, for the writer and the reader alike.
template <class Codec>
class FieldWalk {
 public:
  template <class... Values>
  void operator()(Values&... values) {
    (walk(values), ...);
  }

 private:
  Codec& codec() { return static_cast<Codec&>(*this); }

  template <Scalar T>
  void walk(T& value) {
    codec().scalar(value);
  }
  template <class T, std::size_t size>
  void walk(std::array<T, size>& values) {
    for (T& value : values) walk(value);
  }
  template <class List>
  void walk_list(List& list) {
    std::size_t size = list.size();
    walk(size);
    // Grown one by one, so that a false length costs nothing.
    for (std::size_t index = 0; index < size && codec().ok(); ++index) {
      if (index == list.size()) list.push_back({});
      walk(list[index]);
    }
  }
  template <class T>
  void walk(std::vector<T>& list) {
    walk_list(list);
  }
  void walk(std::string& text) { walk_list(text); }
  template <class T>
  void walk(std::optional<T>& value) {
    bool present = value.has_value();
    walk(present);
    if (present) walk(value ? *value : value.emplace());
  }
  void walk(std::shared_ptr<DeviceReport>& report) {
    bool present = report != nullptr;
    walk(present);
    if (present && !report) report = std::make_shared<DeviceReport>();
    if (present) walk(*report);
  }

  void walk(Traffic& t) {
    (*this)(t.sends, t.writes, t.reads, t.atomics, t.receives, t.bytes_sent, t.bytes_received,
            t.receive_buffers, t.receive_buffer_bytes, t.mads_sent, t.mads_received, t.completions,
            t.missing_completions, t.backend_polls, t.retries, t.rnr_retries, t.dropped, t.errors);
  }
  void walk(ActorReport& a) { (*this)(a.answered, a.mailbox_depth, a.messages); }
  void walk(QpSpec& s) {
    (*this)(s.handle, s.number, s.type, s.uses_srq, s.context, s.pd, s.send_cq, s.receive_cq, s.srq,
            s.max_sends, s.max_receives);
  }
  void walk(QpAttributes& a) {
    (*this)(a.state, a.path_mtu, a.receive_psn, a.send_psn, a.peer, a.path.source.bytes,
            a.path.destination.bytes);
    codec().require(a.state <= QpState::error && a.path_mtu <= Mtu::bytes_4096);
  }
  void walk(QpReport& q) {
    (*this)(q.actor, q.spec, q.attributes, q.pending_sends, q.pending_receives, q.stall,
            q.last_fault, q.traffic);
  }
  void walk(CqReport& c) {
    (*this)(c.actor, c.handle, c.capacity, c.depth, c.armed, c.failed, c.traffic);
  }
  void walk(SrqReport& s) {
    (*this)(s.actor, s.handle, s.capacity, s.pending_receives, s.limit, s.failed);
  }
  void walk(AdapterReport& a) {
    (*this)(a.actor, a.active, a.commands, a.failed_commands, a.interrupts, a.guest_polls,
            a.backlog);
  }
  void walk(Limits& l) {
    (*this)(l.max_qp, l.max_cq, l.max_srq, l.max_mr, l.max_pd, l.max_uar, l.max_gids,
            l.max_host_memory);
  }
  void walk(BoundGid& g) { (*this)(g.index, g.gid.bytes); }
  void walk(DeviceReport& d) {
    (*this)(d.actor, d.adapter, d.limits, d.contexts, d.pds, d.mrs, d.host_memory_bytes, d.gids,
            d.qps, d.cqs, d.srqs, d.other_traffic);
  }
  void walk(TracedMessage& m) {
    (*this)(m.unix_ns, m.actor.kind, m.actor.number, m.message, m.mailbox_depth);
  }
  void walk(Trace& t) { (*this)(t.scope_changed, t.messages); }
  void walk(DeviceSnapshot& d) {
    (*this)(d.label.name, d.label.backend, d.label.fabric, d.label.worker, d.report, d.trace);
  }
  void walk(WorkerSnapshot& w) { walk(w.answered); }
  void walk(Snapshot& s) { (*this)(s.pid, s.uptime_ns, s.workers, s.devices); }
  void walk(TraceScope& s) { (*this)(s.on, s.qp); }
  void walk(Request& r) {
    (*this)(r.patience_ms, r.trace, r.traced_device);
    codec().require(r.patience_ms <= max_patience_ms);
  }
};

constexpr std::uint8_t more_bytes = 0x80;

class WireWriter : public FieldWalk<WireWriter> {
 public:
  template <class T>
  void scalar(T value) {
    auto rest = static_cast<std::uint64_t>(value);
    if constexpr (sizeof value == 1) rest &= 0xff;
    for (; rest >= more_bytes; rest >>= 7) bytes += static_cast<char>(rest | more_bytes);
    bytes += static_cast<char>(rest);
  }
  static bool ok() { return true; }
  static void require(bool /*condition*/) {}

  std::string bytes{version_line()};
};

class WireReader : public FieldWalk<WireReader> {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  void scalar(T& value) {
    std::uint64_t number = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      number |= std::uint64_t{byte % more_bytes + 0U} << shift;
      if (byte >= more_bytes) continue;
      value = static_cast<T>(number);
      return;
    }
    ok_ = false;
  }
  bool ok() const { return ok_; }
  void require(bool condition) { ok_ = ok_ && condition; }
  bool finished() const { return ok_ && rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

template <class Value>
std::string to_wire(Value& value) {
  WireWriter writer;
  writer(value);
  return std::move(writer.bytes);
}

template <class Value>
Result<Value> from_wire(std::string_view bytes) {
  if (!bytes.starts_with(version_line())) {
    return failure("it is not a control socket, or belongs to another version of Verbena");
  }
  WireReader reader(bytes.substr(version_line().size()));
  Value value;
  reader(value);
  if (!reader.finished()) return failure("its answer is cut short or garbled");
  return value;
}

}  // namespace

std::string_view version_line() { return "verbena control 1\n"; }

std::string encode(Request request) { return to_wire(request); }
std::string encode(Snapshot snapshot) { return to_wire(snapshot); }
Result<Request> decode_request(std::string_view bytes) { return from_wire<Request>(bytes); }
Result<Snapshot> decode_snapshot(std::string_view bytes) { return from_wire<Snapshot>(bytes); }

}  // namespace verbena::control
