#include "tools/stress/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace verbena::stress {

std::string to_text(const NamedCounts& counts) {
  std::string text;
  for (const auto& [name, count] : counts) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name);
  }
  std::replace(text.begin(), text.end(), '_', ' ');
  return text;
}

void print_report(const StressOptions& options, const Report& report) {
  if (!options.json) {
    fmt::print("done: {}\nlive: {}\n", to_text(report.done), to_text(report.live));
    if (report.violation) {
      fmt::print("FAILED with seed {}: {}\n", options.seed, *report.violation);
    } else {
      fmt::print("passed\n");
    }
    return;
  }
  nlohmann::ordered_json json{{"passed", !report.violation}, {"violation", nullptr},
                              {"qps", options.qps},          {"seconds", options.seconds},
                              {"seed", options.seed},        {"workers", options.workers},
                              {"threads", options.threads},  {"backend", options.backend}};
  if (report.violation) json["violation"] = *report.violation;
  for (const auto& [name, count] : report.done) json["done"][name] = count;
  for (const auto& [name, count] : report.live) json["live"][name] = count;
  fmt::print("{}\n", json.dump(2));
}

}  // namespace verbena::stress
