#pragma once

// The ways to show a view. Each is in the file of its name.

#include <span>

#include "tools/inspect/view.hpp"

namespace verbena::inspect {

std::string to_tree(const View& view, bool coloured = false, Keys keys = Keys::shown);
/// One line.
std::string to_json(const View& view);
std::string to_dot(const View& view);
std::string to_html(const View& view);
std::string to_prometheus(const View& view, bool with_qps);

/// One frame of --watch, of at most `rows` lines, with the rates since `before`.
std::string to_frame(const View& view, const control::Snapshot& before, std::size_t rows);

struct TraceLine {
  std::string_view device;
  const control::TracedMessage* message = nullptr;
};
/// The messages of all traced devices, or of one QP of each, in order of time.
std::vector<TraceLine> merge_traces(const control::Snapshot& snapshot,
                                    std::optional<std::uint32_t> qp);
std::string to_text(std::span<const TraceLine> lines);
std::string to_json(std::span<const TraceLine> lines);
std::string_view kind_name(ActorKind kind);

}  // namespace verbena::inspect
