// One page that loads nothing. Each device is a band: its CQs and SRQs on the left, its adapter at
// the top, its QPs on the right, and beyond those the arcs from each QP to its peer.

#include <cmath>

#include "tools/inspect/formats.hpp"
#include "tools/inspect/graph.hpp"
#include "tools/inspect/html_page.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

constexpr int page_width = 1040;
constexpr int box_width = 180;
constexpr int box_height = 42;
constexpr int row_height = 52;
constexpr int left_column = 16;
constexpr int middle_column = 320;
constexpr int right_column = 520;

struct Point {
  int x = 0;
  int y = 0;
};

std::string html_text(std::string_view text) {
  return escaped(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}});
}

class Drawing {
 public:
  explicit Drawing(const Graph& graph) {
    for (const Cluster& cluster : graph.clusters) add_band(cluster);
    for (const Flow& flow : graph.flows) add_flow(flow);
  }

  std::string svg() const {
    return fmt::format("<svg viewBox=\"0 0 {} {}\" aria-label=\"The actors\">\n{}{}{}</svg>\n",
                       page_width, height_, bands_, flows_, nodes_);
  }

 private:
  void add_band(const Cluster& cluster) {
    const int top = height_ + 32;
    const int first_row = cluster.nodes.front().kind == ActorKind::device ? 1 : 0;
    int left_rows = first_row;
    int right_rows = first_row;
    for (const Node& node : cluster.nodes) {
      switch (node.kind) {
        case ActorKind::device: add_node(node, {left_column, top}); break;
        case ActorKind::adapter: add_node(node, {middle_column, top}); break;
        case ActorKind::cq:
        case ActorKind::srq: add_node(node, {left_column, top + row_height * left_rows++}); break;
        default: add_node(node, {right_column, top + row_height * right_rows++});
      }
    }
    const int bottom = top + row_height * std::max(left_rows, right_rows);
    append(bands_,
           R"(<rect class="band" y="{}" width="{}" height="{}" rx="10"/>)"
           R"(<text class="title cluster" x="{}" y="{}">{}</text>)"
           "\n",
           height_, page_width, bottom - height_, left_column, height_ + 22,
           html_text(cluster.title));
    height_ = bottom + 10;
  }

  void add_node(const Node& node, Point corner) {
    corners_[node.id] = corner;
    std::string hint = node.facts;
    for (const Problem& problem : node.problems) append(hint, "\n{}", problem.text);
    append(nodes_,
           R"svg(<g class="node{}" id="{}" tabindex="0" transform="translate({} {})">)svg"
           R"(<title>{}</title><rect width="{}" height="{}" rx="6"/>)"
           R"(<text class="title" x="10" y="17">{}</text><text x="10" y="34">{}</text></g>)"
           "\n",
           node.problems.empty() ? "" : " troubled", node.id, corner.x, corner.y, html_text(hint),
           box_width, box_height, html_text(node.title), html_text(node.facts));
  }

  /// Where a flow meets a box, and the direction in which it leaves that edge.
  struct Port {
    Point at;
    Point out;
  };
  static Port left(Point box, int y) { return {{box.x, box.y + y}, {-1, 0}}; }
  static Port right(Point box, int y) { return {{box.x + box_width, box.y + y}, {1, 0}}; }
  static Port below(Point box, int x) { return {{box.x + x, box.y + box_height}, {0, 1}}; }

  void add_flow(const Flow& flow) {
    const Point from = corners_.at(flow.from);
    const Point to = corners_.at(flow.to);
    switch (flow.kind) {
      case FlowKind::commands: return add_curve(flow, "commands", left(from, 26), right(to, 26));
      case FlowKind::doorbells: return add_curve(flow, "doorbells", below(from, 130), left(to, 10));
      case FlowKind::receives: return add_curve(flow, "receives", right(from, 21), left(to, 21));
      case FlowKind::notices: return add_curve(flow, "notices", right(from, 12), below(to, 40));
      case FlowKind::requests: return add_curve(flow, "requests", right(from, 17), right(to, 31));
      case FlowKind::completions:
        return add_curve(flow, "completions", left(from, 32), right(to, 28));
    }
  }

  void add_curve(const Flow& flow, std::string_view style, Port from, Port to) {
    constexpr int tip = 8;
    const bool is_arc = flow.kind == FlowKind::requests;
    const int reach = is_arc ? 250 + std::min(150, std::abs(from.at.y - to.at.y) / 4) : 24;
    const auto ahead = [](Port port, int length, int aside = 0) {
      return fmt::format("{},{}", port.at.x + port.out.x * length + port.out.y * aside,
                         port.at.y + port.out.y * length + port.out.x * aside);
    };
    append(flows_,
           R"(<g class="flow {}" data-from="{}" data-to="{}"><title>{}</title>)"
           R"(<path stroke-width="{:.1f}" d="M{} C{} {} {}"/><polygon points="{} {} {}"/>)",
           style, flow.from, flow.to, html_text(flow.label), 1 + std::log10(1.0 + flow.count) / 3,
           ahead(from, 0), ahead(from, reach), ahead(to, reach), ahead(to, tip), ahead(to, 0),
           ahead(to, tip, tip / 2), ahead(to, tip, -tip / 2));
    if (is_arc || flow.kind == FlowKind::commands) {
      const Point start = is_arc ? from.at : to.at;
      append(flows_, R"(<text x="{}" y="{}">{}</text>)", start.x + 12, start.y - 7,
             html_text(flow.label));
    }
    flows_ += "</g>\n";
  }

  std::map<std::string, Point> corners_;
  int height_ = 0;
  std::string bands_, flows_, nodes_;
};

std::string problem_list(const Graph& graph) {
  std::string items;
  for (const Cluster& cluster : graph.clusters) {
    for (const Node& node : cluster.nodes) {
      for (const Problem& problem : node.problems) {
        append(items, "<li><b>{}</b> of {}: {}</li>\n", html_text(node.title),
               html_text(cluster.name), html_text(problem.text));
      }
    }
  }
  return items.empty() ? "" : fmt::format("<h2>Problems</h2>\n<ul>{}</ul>\n", items);
}

}  // namespace

std::string to_html(const View& view) {
  const Graph graph = make_graph(view);
  return fmt::format(
      "{}{}<h2>Actors</h2>\n<p><span class=\"doorbells\">doorbells</span> → "
      "<span class=\"requests\">requests</span> → <span class=\"completions\">completions</span> → "
      "notices; <span class=\"receives\">shared receives</span>. "
      "Click an actor to see its flows alone.</p>\n{}<h2>Details</h2>\n<pre>{}</pre>\n{}",
      page_head, problem_list(graph), Drawing(graph).svg(),
      html_text(to_tree(view, false, Keys::hidden)), page_foot);
}

}  // namespace verbena::inspect
