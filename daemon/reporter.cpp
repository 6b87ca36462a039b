#include "daemon/reporter.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "messages/types/gid.hpp"

namespace verbena {
namespace {

using Event = nlohmann::ordered_json;

std::string event_line(const Event& event) {
  return event.dump(-1, ' ', false, Event::error_handler_t::replace);
}

std::string log_line(LogLevel level, std::string_view text) {
  constexpr std::array<std::string_view, 4> levels{"debug", "info", "warning", "error"};
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return fmt::format("{:%FT%T}.{:03}Z {}: {}", fmt::gmtime(now.tv_sec), now.tv_nsec / 1'000'000,
                     levels.at(static_cast<std::size_t>(level)), text);
}

Event live_counts(const verbena_stats& counts) {
  return {{"contexts", counts.contexts},
          {"pds", counts.pds},
          {"mrs", counts.mrs},
          {"cqs", counts.cqs},
          {"srqs", counts.srqs},
          {"qps", counts.qps},
          {"gids", counts.gids},
          {"pending_sends", counts.pending_sends},
          {"pending_receives", counts.pending_receives},
          {"actors", counts.actors},
          {"host_memory_bytes", counts.host_memory_bytes}};
}

Event traffic_counts(const verbena_stats& counts) {
  return {{"sends", counts.sends},
          {"writes", counts.writes},
          {"reads", counts.reads},
          {"atomics", counts.atomics},
          {"receives", counts.receives},
          {"bytes_sent", counts.bytes_sent},
          {"bytes_received", counts.bytes_received},
          {"mads_sent", counts.mads_sent},
          {"mads_received", counts.mads_received},
          {"completions", counts.completions},
          {"error_completions", counts.error_completions},
          {"missing_completions", counts.missing_completions},
          {"retries", counts.retries},
          {"rnr_retries", counts.rnr_retries},
          {"dropped", counts.dropped},
          {"commands", counts.commands},
          {"failed_commands", counts.failed_commands},
          {"interrupts", counts.interrupts}};
}

}  // namespace

Reporter::Reporter()
    : events_(STDOUT_FILENO,
              [](std::uint64_t lost) {
                return event_line({{"event", "lost"}, {"count", lost}});
              }),
      log_(STDERR_FILENO, [](std::uint64_t lost) {
        return log_line(LogLevel::warning, fmt::format("{} lines were not read in time", lost));
      }) {}

void Reporter::log(LogLevel level, std::string_view line) { log_.write(log_line(level, line)); }

void Reporter::event(std::string_view name) { events_.write(event_line({{"event", name}})); }

void Reporter::device_event(std::string_view name, const std::string& device) {
  events_.write(event_line({{"event", name}, {"device", device}}));
}

void Reporter::renamed(const std::string& device, const std::string& old_name) {
  events_.write(event_line({{"event", "renamed"}, {"device", device}, {"from", old_name}}));
}

void Reporter::failed(std::string_view name, const std::string& cause) {
  events_.write(event_line({{"event", name}, {"error", cause}}));
}

void Reporter::succession(std::string_view name, std::uint64_t pid,
                          std::chrono::nanoseconds pause) {
  events_.write(event_line(
      {{"event", name}, {"pid", pid}, {"pause_us", pause / std::chrono::microseconds(1)}}));
}

void Reporter::finish() {
  events_.finish();
  log_.finish();
}

void Reporter::gid_changed(const std::string& device, const verbena_gid_event& change) {
  Gid gid;
  std::memcpy(gid.bytes.data(), change.gid, gid.bytes.size());
  // As text, since many JSON readers round a number of 64 bits.
  const auto half = [&](std::size_t first) {
    return fmt::format("0x{:02x}", fmt::join(std::span(gid.bytes).subspan(first, 8), ""));
  };
  events_.write(event_line({{"event", "gid"},
                            {"device", device},
                            {"netdev", change.netdev},
                            {"added", change.added != 0},
                            {"index", change.index},
                            {"address", to_string(gid)},
                            {"subnet_prefix", half(0)},
                            {"interface_id", half(8)}}));
}

void Reporter::found(const std::string& device, const verbena_finding& finding) {
  events_.write(event_line({{"event", "finding"},
                            {"device", device},
                            {"name", finding.name},
                            {"level", finding.is_error != 0 ? "error" : "warning"},
                            {"qp", finding.qp},
                            {"text", finding.text}}));
}

void Reporter::stats(const std::string& device, const verbena_stats& counts) {
  events_.write(event_line({{"event", "stats"},
                            {"device", device},
                            {"live", live_counts(counts)},
                            {"traffic", traffic_counts(counts)}}));
}

}  // namespace verbena
