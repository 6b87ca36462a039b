#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace verbena::bench {

/// What was measured. Fields that do not apply stay empty.
struct Subject {
  std::string test;
  std::string operation;
  std::string layout;
  std::uint64_t bytes = 0;
  std::uint64_t qps = 0;
  bool operator==(const Subject&) const = default;
};

/// The value below which `share` of the samples lie.
double quantile(std::vector<double> samples, double share);

/// One sample from each round, for each figure of each subject.
class Results {
 public:
  /// The figure's name ends in its unit.
  void add(const Subject& subject, const std::string& figure, double sample);
  void print_tables() const;
  void print_json() const;

 private:
  struct Row {
    Subject subject;
    std::vector<std::pair<std::string, std::vector<double>>> figures;
  };
  std::vector<Row> rows_;
};

}  // namespace verbena::bench
