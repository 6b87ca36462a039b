#include "sanitizer/ledger.hpp"

#include <algorithm>

namespace verbena::sanitizer {

std::string to_text(Duration duration) {
  const double milliseconds = std::chrono::duration<double, std::milli>(duration).count();
  return milliseconds < 1000 ? fmt::format("{:.1f} ms", milliseconds)
                             : fmt::format("{:.1f} s", milliseconds / 1000);
}

bool Ledger::count_repeat(PdHandle program, Bug bug, Severity severity, std::uint64_t count) {
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return entry.program == program && entry.bug == bug && entry.finding.severity == severity;
  });
  if (found == entries_.rend()) return false;
  found->finding.count += count;
  return true;
}

void Ledger::add(const QpSpec& qp, Bug bug, Severity severity, Story story, std::uint64_t count) {
  if (entries_.size() == most_findings) {
    entries_.erase(std::ranges::min_element(entries_, {}, [](const Entry& entry) {
      return std::pair(entry.finding.severity, entry.program.has_value());
    }));
  }
  entries_.push_back(
      {bug,
       qp.pd,
       {std::string(bug_names.at(raw(bug))), severity, qp.number, std::move(story.what),
        std::move(story.request), std::move(story.earlier), std::move(story.advice), count}});
  const Finding& finding = entries_.back().finding;
  for (const std::string& line : finding.lines()) say(severity, line);
  if (found_) found_(finding);
}

void Ledger::close(PdHandle program) {
  for (Entry& entry : entries_) {
    if (entry.program != program) continue;
    entry.program.reset();
    const Finding& finding = entry.finding;
    if (finding.count == 1) continue;
    say(finding.severity, fmt::format("{} happened {} times in the program of QP {}", finding.name,
                                      finding.count, raw(finding.qp)));
  }
}

void Ledger::note_unwatched() {
  if (std::exchange(told_of_unwatched_, true)) return;
  say(Severity::warning, "some buffers go unwatched, since max-host-memory is used up");
}

void Ledger::say(Severity severity, const std::string& line) const {
  severity == Severity::error ? error_log_.error("sanitizer: {}", line)
                              : warning_log_.warn("sanitizer: {}", line);
}

std::vector<Finding> Ledger::findings() const {
  std::vector<Finding> findings;
  findings.reserve(entries_.size());
  for (const Entry& entry : entries_) findings.push_back(entry.finding);
  return findings;
}

}  // namespace verbena::sanitizer
