// docs/inspector.md promises these fields: add to them, but never change one.

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "tools/inspect/counters.hpp"
#include "tools/inspect/formats.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const ActorReport& actor) {
  return {{"answered", actor.answered},
          {"mailbox_depth", actor.mailbox_depth},
          {"messages", actor.messages}};
}

Json json_of(const Problems& problems) {
  Json list = Json::array();
  for (const Problem& each : problems) list.push_back({{"kind", each.kind}, {"text", each.text}});
  return list;
}

Json json_of(const Traffic& traffic) {
  Json counters;
  for (const auto& counter : traffic_counters) {
    counters[std::string(counter.name)] = traffic.*counter.field;
  }
  Json& errors = counters["errors"] = Json::object();
  for_each_error(traffic, [&](std::string_view status, std::uint64_t count) {
    errors[std::string(status)] = count;
  });
  return counters;
}

Json peer_json(const QpView& view) {
  if (!is_connected(*view.report)) return nullptr;
  const QpAttributes& attributes = view.report->attributes;
  return {{"gid", to_string(attributes.path.destination)},
          {"qp", raw(attributes.peer)},
          {"device", view.peer.device != nullptr ? Json(view.peer.device->label.name) : Json()}};
}

Json fault_json(Fault fault) {
  if (fault == Fault::none) return nullptr;
  return {
      {"status", to_string(status_of(fault))}, {"code", raw(fault)}, {"cause", describe(fault)}};
}

/// As text, since many JSON readers round a number of 64 bits.
template <class Number>
Json hex_json(const std::optional<Number>& number) {
  if (!number) return nullptr;
  return fmt::format("{:#x}", static_cast<std::uint64_t>(*number));
}

Json json_of(const std::optional<RequestFacts>& request) {
  if (!request) return nullptr;
  return {{"opcode", request->opcode},
          {"wr_id", hex_json(request->wr_id)},
          {"queue_position", request->position ? Json(*request->position) : Json()},
          {"length", request->length},
          {"address", hex_json(request->local_address)},
          {"lkey", hex_json(request->lkey)},
          {"remote_address", hex_json(request->remote_address)},
          {"rkey", hex_json(request->rkey)}};
}

Json json_of(const std::optional<KeyRefusal>& refusal) {
  if (!refusal) return nullptr;
  Json region;
  if (refusal->region) {
    region = {{"start", hex_json(std::optional(refusal->region->start))},
              {"length", refusal->region->length},
              {"pd", raw(refusal->region->pd)},
              {"access", to_string(refusal->region->access)}};
  }
  return {{"code", raw(refusal->check)},
          {"key", hex_json(std::optional(refusal->use.key))},
          {"address", hex_json(std::optional(refusal->use.address))},
          {"length", refusal->use.length},
          {"region", region}};
}

Json json_of(const std::vector<Failure>& failures) {
  Json list = Json::array();
  for (const Failure& failure : failures) {
    list.push_back({{"unix_us", failure.unix_us},
                    {"status", to_string(status_of(failure.fault))},
                    {"code", raw(failure.fault)},
                    {"text", describe(failure, Keys::shown)},
                    {"request", json_of(failure.request)},
                    {"refused", json_of(failure.refused)},
                    {"key_check", json_of(failure.key)}});
  }
  return list;
}

Json json_of(const Finding& finding) {
  return {{"name", finding.name},
          {"level", name_of(finding.severity)},
          {"qp", raw(finding.qp)},
          {"count", finding.count},
          {"text", fmt::format("{}", fmt::join(finding.lines(), "\n"))}};
}

Json json_of(const QpView& view) {
  const QpReport& qp = *view.report;
  const QpSpec& spec = qp.spec;
  return {{"number", id_of(qp)},
          {"type", to_string(spec.type)},
          {"state", to_string(qp.attributes.state)},
          {"peer", peer_json(view)},
          {"context", raw(spec.context)},
          {"pd", raw(spec.pd)},
          {"send_cq", raw(spec.send_cq)},
          {"receive_cq", raw(spec.receive_cq)},
          {"srq", spec.uses_srq ? Json(raw(spec.srq)) : Json()},
          {"pending_sends", qp.pending_sends},
          {"send_capacity", spec.max_sends},
          {"pending_receives", qp.pending_receives},
          {"receive_capacity", spec.max_receives},
          {"send_psn", qp.attributes.send_psn},
          {"receive_psn", qp.attributes.receive_psn},
          {"last_error", fault_json(qp.last_fault)},
          {"recent_errors", json_of(qp.failures)},
          {"counters", json_of(qp.traffic)}};
}

Json json_of(const QueueView<CqReport>& view) {
  const CqReport& cq = *view.report;
  return {{"handle", id_of(cq)},
          {"depth", cq.depth},
          {"capacity", cq.capacity},
          {"armed", cq.armed},
          {"failed", cq.failed},
          {"completions", cq.traffic.completions},
          {"missing_completions", cq.traffic.missing_completions}};
}

Json json_of(const QueueView<SrqReport>& view) {
  const SrqReport& srq = *view.report;
  return {{"handle", id_of(srq)},
          {"pending_receives", srq.pending_receives},
          {"capacity", srq.capacity},
          {"limit", srq.limit},
          {"failed", srq.failed}};
}

Json device_head(const DeviceView& view) {
  const control::DeviceLabel& label = view.snapshot->label;
  Json device{{"name", label.name},
              {"worker", raw(label.worker)},
              {"backend", label.backend},
              {"fabric", label.fabric},
              {"answered", view.report() != nullptr},
              {"problems", json_of(view.problems)}};
  if (view.report() == nullptr) return device;
  const DeviceReport& report = *view.report();
  device["actor"] = json_of(report.actor);
  device["adapter"] = {{"active", report.adapter.active},
                       {"backlog", report.adapter.backlog},
                       {"actor", json_of(report.adapter.actor)}};
  for (const EthernetReport& port : report.ports) {
    device["ethernet"] = {{"mac", fmt::format("{:02x}", fmt::join(port.mac, ":"))},
                          {"link_up", port.link_up},
                          {"frames_sent", port.frames_sent},
                          {"frames_received", port.frames_received},
                          {"frames_forbidden", port.frames_forbidden},
                          {"frames_missed", port.frames_missed},
                          {"actor", json_of(port.actor)}};
  }
  Json& findings = device["findings"] = Json::array();
  for (const Finding* finding : view.findings) findings.push_back(json_of(*finding));
  device["gids"] = Json::array();
  for (const BoundGid& bound : report.gids) {
    device["gids"].push_back({{"index", bound.index}, {"gid", to_string(bound.gid)}});
  }
  for (const Usage& each : usage_of(report)) {
    device["usage"][std::string(each.name)] = {{"used", each.used}, {"limit", each.limit}};
  }
  device["counters"] = json_of(view.traffic);
  for (const auto& counter : adapter_counters) {
    device["counters"][std::string(counter.name)] = report.adapter.*counter.field;
  }
  return device;
}

/// Leaves the object open. Lists of queues are written one by one: as one document in memory,
/// 100,000 QPs would take hundreds of megabytes.
void open_object(std::string& out, const Json& head) {
  out += head.dump();
  out.pop_back();
}

template <class Report>
void add_list(std::string& out, std::string_view key, const QueueList<Report>& list) {
  append(out, ",\"{}\":[", key);
  for (const QueueView<Report>& view : list.shown) {
    Json queue = json_of(view);
    queue["actor"] = json_of(view.report->actor);
    queue["problems"] = json_of(view.problems);
    append(out, "{}{}", &view == list.shown.data() ? "" : ",", queue.dump());
  }
  out += ']';
}

}  // namespace

std::string to_json(const View& view) {
  Json workers = Json::array();
  for (const control::WorkerSnapshot& worker : view.snapshot->workers) {
    workers.push_back({{"index", workers.size()}, {"answered", worker.answered}});
  }
  std::string out;
  open_object(
      out,
      {{"pid", view.snapshot->pid}, {"uptime_ns", view.snapshot->uptime_ns}, {"workers", workers}});
  out += ",\"devices\":[";
  for (const DeviceView& device : view.devices) {
    if (&device != view.devices.data()) out += ',';
    open_object(out, device_head(device));
    add_list(out, "qps", device.qps);
    add_list(out, "cqs", device.cqs);
    add_list(out, "srqs", device.srqs);
    out += '}';
  }
  out += "]}\n";
  return out;
}

std::string to_json(std::span<const TraceLine> lines) {
  Json messages = Json::array();
  for (const TraceLine& line : lines) {
    const control::TracedMessage& traced = *line.message;
    messages.push_back({{"unix_us", traced.unix_ns / 1000},
                        {"device", line.device},
                        {"actor", kind_name(traced.actor.kind)},
                        {"id", traced.actor.number},
                        {"message", printable(traced.message)},
                        {"mailbox_depth", traced.mailbox_depth}});
  }
  return Json{{"trace", messages}}.dump() + "\n";
}

}  // namespace verbena::inspect
