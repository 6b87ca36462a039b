#include "tools/inspect/graph.hpp"

#include <set>

#include "tools/inspect/counters.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

class GraphBuilder {
 public:
  explicit GraphBuilder(const View& view) : view_(view) {}

  Graph build() {
    for (const DeviceView& device : view_.devices) add_device(device);
    Cluster elsewhere{.title = "peers not shown above"};
    for (const DeviceView& device : view_.devices) {
      for (const QpView& qp : device.qps.shown) add_connection(device, qp, elsewhere);
    }
    if (!elsewhere.nodes.empty()) graph_.clusters.push_back(std::move(elsewhere));
    return std::move(graph_);
  }

 private:
  std::string id(const control::DeviceSnapshot& device, std::string_view kind,
                 std::uint32_t number = 0) const {
    return fmt::format("d{}_{}{}", &device - view_.snapshot->devices.data(), kind, number);
  }

  void add_node(Node node) {
    drawn_.insert(node.id);
    graph_.clusters.back().nodes.push_back(std::move(node));
  }

  void add_flow(Flow flow) {
    if (drawn_.contains(flow.from) && drawn_.contains(flow.to)) {
      graph_.flows.push_back(std::move(flow));
    }
  }

  void add_device(const DeviceView& view) {
    const control::DeviceSnapshot& device = *view.snapshot;
    std::string title = fmt::format("{} (worker {}, {})", view.name(), raw(device.label.worker),
                                    device.label.backend);
    const std::size_t left_out = view.qps.left_out + view.cqs.left_out + view.srqs.left_out;
    if (left_out > 0) append(title, ", {} more queues not drawn", left_out);
    graph_.clusters.push_back({view.name(), std::move(title)});
    const DeviceReport* report = view.report();
    add_node({id(device, "device"), ActorKind::device, "device",
              report == nullptr
                  ? "no answer"
                  : counted(report->qps.size(), "QP") + ", " + counted(report->mrs, "MR"),
              view.problems});
    if (report == nullptr) return;

    const std::string adapter = id(device, "adapter");
    const std::uint64_t commands = report->adapter.commands;
    add_node({adapter, ActorKind::adapter, "adapter",
              report->adapter.active ? short_number(report->adapter.interrupts) + " interrupts"
                                     : "not active"});
    add_flow({adapter, id(device, "device"), FlowKind::commands,
              short_number(commands) + " commands", commands});
    for (const EthernetReport& port : report->ports) {
      add_node({id(device, "port"), ActorKind::other, "Ethernet port",
                fmt::format("{} frames out, {} in", short_number(port.frames_sent),
                            short_number(port.frames_received))});
      add_flow({adapter, id(device, "port"), FlowKind::doorbells, "doorbells"});
    }
    for (const auto& cq : view.cqs.shown) {
      const std::string node = id(device, "cq", id_of(*cq.report));
      add_node({node, ActorKind::cq, fmt::format("CQ {}", id_of(*cq.report)),
                fmt::format("{}/{}, {} written", cq.report->depth, cq.report->capacity,
                            short_number(cq.report->traffic.completions)),
                cq.problems});
      add_flow({node, adapter, FlowKind::notices, "notices"});
    }
    for (const auto& srq : view.srqs.shown) {
      add_node({id(device, "srq", id_of(*srq.report)), ActorKind::srq,
                fmt::format("SRQ {}", id_of(*srq.report)),
                fmt::format("receives {}/{}", srq.report->pending_receives, srq.report->capacity),
                srq.problems});
    }
    for (const QpView& qp : view.qps.shown) add_qp(device, qp);
  }

  void add_qp(const control::DeviceSnapshot& device, const QpView& view) {
    const QpReport& qp = *view.report;
    const QpSpec& spec = qp.spec;
    const std::string node = id(device, "qp", id_of(qp));
    add_node({node, ActorKind::qp, title_of(qp),
              fmt::format("{} {}, sends {}/{}", to_string(spec.type),
                          to_string(qp.attributes.state), qp.pending_sends, spec.max_sends),
              view.problems});
    add_flow({id(device, "adapter"), node, FlowKind::doorbells, "doorbells"});
    for (const CqHandle cq : std::set{spec.send_cq, spec.receive_cq}) {
      add_flow({node, id(device, "cq", raw(cq)), FlowKind::completions, "completions"});
    }
    if (!spec.uses_srq) return;
    const std::uint64_t lent = qp.traffic.receive_buffers;
    add_flow({id(device, "srq", raw(spec.srq)), node, FlowKind::receives,
              short_number(lent) + " receives", lent});
  }

  void add_connection(const DeviceView& device, const QpView& view, Cluster& elsewhere) {
    const QpReport& qp = *view.report;
    if (!is_connected(qp)) return;
    const std::string node = id(*device.snapshot, "qp", id_of(qp));
    const std::string peer = view.peer.device != nullptr
                                 ? id(*view.peer.device, "qp", raw(qp.attributes.peer))
                                 : node + "_peer";
    if (drawn_.insert(peer).second) {
      elsewhere.nodes.push_back({peer, ActorKind::other,
                                 fmt::format("QP {}", raw(qp.attributes.peer)),
                                 to_string(qp.attributes.path.destination)});
    }
    const std::uint64_t requests = requests_of(qp.traffic);
    add_flow({node, peer, FlowKind::requests,
              fmt::format("{} requests, {} out", short_number(requests),
                          short_bytes(qp.traffic.bytes_sent)),
              requests});
  }

  const View& view_;
  Graph graph_;
  std::set<std::string> drawn_;
};

}  // namespace

Graph make_graph(const View& view) { return GraphBuilder(view).build(); }

}  // namespace verbena::inspect
