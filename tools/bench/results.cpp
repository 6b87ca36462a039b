#include "tools/bench/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace verbena::bench {

double quantile(std::vector<double> samples, double share) {
  const auto rank = static_cast<std::ptrdiff_t>(share * static_cast<double>(samples.size()));
  std::nth_element(samples.begin(), samples.begin() + rank, samples.end());
  return samples.begin()[rank];
}

void Results::add(const Subject& subject, const std::string& figure, double sample) {
  auto row = std::find_if(rows_.begin(), rows_.end(),
                          [&](const Row& each) { return each.subject == subject; });
  if (row == rows_.end()) row = rows_.insert(row, {subject});
  for (auto& [name, samples] : row->figures) {
    if (name == figure) return samples.push_back(sample);
  }
  row->figures.emplace_back(figure, std::vector{sample});
}

void Results::print_tables() const {
  const auto count = [](std::uint64_t value) { return value == 0 ? "" : std::to_string(value); };
  constexpr std::string_view lead = "{:<10} {:<10} {:>10} {:>6}";
  std::string last_heading;
  for (const Row& row : rows_) {
    const Subject& subject = row.subject;
    std::string heading = fmt::format("\n{}\n", subject.test) +
                          fmt::format(lead, "operation", "pages", "bytes", "QPs");
    std::string line = fmt::format(lead, subject.operation, subject.layout, count(subject.bytes),
                                   count(subject.qps));
    for (const auto& [name, samples] : row.figures) {
      const std::size_t width = std::max<std::size_t>(name.size(), 9);
      const double median = quantile(samples, 0.5);
      heading += fmt::format("  {:>{}}", name, width);
      line +=
          fmt::format("  {:>{}.{}f}", median, width, median < 1000 && name != "requests" ? 3 : 0);
    }
    if (heading != last_heading) fmt::print("{}\n", heading);
    last_heading = heading;
    fmt::print("{}\n", line);
  }
}

void Results::print_json() const {
  auto list = nlohmann::ordered_json::array();
  for (const Row& row : rows_) {
    nlohmann::ordered_json json{{"test", row.subject.test},
                                {"operation", row.subject.operation},
                                {"layout", row.subject.layout},
                                {"bytes", row.subject.bytes},
                                {"qps", row.subject.qps}};
    for (const auto& [name, samples] : row.figures) {
      json[name] = quantile(samples, 0.5);
      json["samples"][name] = samples;
    }
    list.push_back(std::move(json));
  }
  fmt::print("{}\n", list.dump(2));
}

}  // namespace verbena::bench
