#pragma once

#include <optional>
#include <vector>

#include "base/time.hpp"
#include "sanitizer/sanitizer.hpp"

namespace verbena::sanitizer {

/// A finding's words.
struct Story {
  std::string what;
  std::string request;
  std::string earlier;
  std::string advice;
};

/// "1.2 ms".
std::string to_text(Duration duration);

/// A device's findings. It tells each once for each program, and counts its repeats.
class Ledger {
 public:
  static constexpr std::size_t most_findings = 256;
  static constexpr std::size_t footprint = most_findings * 1024;

  explicit Ledger(const Sanitizer::Parts& parts)
      : suppressed_(parts.settings.suppressed),
        error_log_(parts.error_log),
        warning_log_(parts.warning_log),
        found_(parts.found) {}

  /// `tell` returns the `Story`, and is called only for a new finding.
  template <class Tell>
  void report(const QpSpec& qp, Bug bug, Severity severity, Tell tell, std::uint64_t count = 1) {
    if (suppressed_[raw(bug)] || count_repeat(qp.pd, bug, severity, count)) return;
    add(qp, bug, severity, tell(), count);
  }
  /// The program has ended. What the next one with its PD does is new.
  void close(PdHandle program);
  /// Says, once, that there was no host memory to watch a request.
  void note_unwatched();

  std::vector<Finding> findings() const;

 private:
  struct Entry {
    Bug bug;
    std::optional<PdHandle> program;  // while it runs
    Finding finding;
  };

  bool count_repeat(PdHandle program, Bug bug, Severity severity, std::uint64_t count);
  void add(const QpSpec& qp, Bug bug, Severity severity, Story story, std::uint64_t count);
  void say(Severity severity, const std::string& line) const;

  BugSet suppressed_;
  Log error_log_;
  Log warning_log_;
  FindingCallback found_;
  std::vector<Entry> entries_;  // oldest first
  bool told_of_unwatched_ = false;
};

}  // namespace verbena::sanitizer
