#include "tools/inspect/formats.hpp"
#include "tools/inspect/graph.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

/// Graphviz reads backslash escapes and HTML entities in a label.
std::string dot_text(std::string_view text) {
  return escaped(text, {{'\\', "\\\\"}, {'"', "\\\""}, {'&', "&amp;"}});
}

}  // namespace

std::string to_dot(const View& view) {
  const Graph graph = make_graph(view);
  std::string out =
      "digraph verbena {\n  rankdir=LR; fontname=\"sans-serif\"\n"
      "  node [shape=box, style=rounded, fontname=\"sans-serif\"]\n"
      "  edge [fontname=\"sans-serif\", fontsize=10]\n";
  for (const Cluster& cluster : graph.clusters) {
    append(out, "  subgraph cluster_{} {{\n    label=\"{}\"\n", &cluster - graph.clusters.data(),
           dot_text(cluster.title));
    for (const Node& node : cluster.nodes) {
      append(out, "    {} [label=\"{}\\n{}", node.id, dot_text(node.title), dot_text(node.facts));
      for (const Problem& problem : node.problems) append(out, "\\n{}", dot_text(problem.text));
      append(out, "\"{}]\n", node.problems.empty() ? "" : ", color=red, fontcolor=red");
    }
    out += "  }\n";
  }
  for (const Flow& flow : graph.flows) {
    append(out, "  {} -> {} [label=\"{}\"{}]\n", flow.from, flow.to, dot_text(flow.label),
           flow.kind == FlowKind::requests ? ", penwidth=2" : ", color=gray50");
  }
  return out + "}\n";
}

}  // namespace verbena::inspect
