#pragma once

#include <optional>

#include "tools/stress/stress.hpp"

namespace verbena::stress {

using NamedCounts = std::vector<std::pair<std::string, std::int64_t>>;

struct Report {
  NamedCounts done;
  NamedCounts live;  // what was left at the end; each must be zero
  std::optional<std::string> violation;
};

std::string to_text(const NamedCounts& counts);
void print_report(const StressOptions& options, const Report& report);

}  // namespace verbena::stress
