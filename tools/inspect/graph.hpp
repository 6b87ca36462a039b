#pragma once

// The actors of a view and the messages that flow between them, for --dot and --html.

#include "tools/inspect/view.hpp"

namespace verbena::inspect {

struct Node {
  std::string id;  // letters, digits and underscores
  ActorKind kind{};
  std::string title;
  std::string facts;
  Problems problems;
};

enum class FlowKind : std::uint8_t {
  commands,
  doorbells,
  receives,
  completions,
  notices,
  requests
};

struct Flow {
  std::string from;
  std::string to;
  FlowKind kind{};
  std::string label;
  std::uint64_t count = 0;  // where the actors count it
};

/// A device's actors.
struct Cluster {
  std::string name;
  std::string title;
  std::vector<Node> nodes;
};

struct Graph {
  std::vector<Cluster> clusters;  // the last holds the peers that no device shows, if there are any
  std::vector<Flow> flows;
};

Graph make_graph(const View& view);

}  // namespace verbena::inspect
