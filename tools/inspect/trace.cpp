#include <ctime>

#include "tools/inspect/formats.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

std::string time_of_day(std::uint64_t unix_ns) {
  constexpr std::uint64_t second = 1'000'000'000;
  const auto seconds = static_cast<std::time_t>(unix_ns / second);
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return fmt::format("{:02}:{:02}:{:02}.{:06}", local.tm_hour, local.tm_min, local.tm_sec,
                     unix_ns % second / 1000);
}

}  // namespace

std::string_view kind_name(ActorKind kind) {
  switch (kind) {
    case ActorKind::adapter: return "adapter";
    case ActorKind::device: return "device";
    case ActorKind::qp: return "QP";
    case ActorKind::cq: return "CQ";
    case ActorKind::srq: return "SRQ";
    case ActorKind::other: break;
  }
  return "other";
}

std::vector<TraceLine> merge_traces(const control::Snapshot& snapshot,
                                    std::optional<std::uint32_t> qp) {
  std::vector<TraceLine> lines;
  for (const control::DeviceSnapshot& device : snapshot.devices) {
    if (!device.trace) continue;
    for (const control::TracedMessage& message : device.trace->messages) {
      if (qp && (message.actor.kind != ActorKind::qp || message.actor.number != *qp)) continue;
      lines.push_back({device.label.name, &message});
    }
  }
  std::stable_sort(lines.begin(), lines.end(), [](const TraceLine& a, const TraceLine& b) {
    return a.message->unix_ns < b.message->unix_ns;
  });
  return lines;
}

std::string to_text(std::span<const TraceLine> lines) {
  constexpr std::string_view row = "{:<15} {:>11}  {:<12} {:<11} {:>7}  {}\n";
  std::string out;
  append(out, row, "TIME", "+µs", "DEVICE", "ACTOR", "MAILBOX", "MESSAGE");
  std::uint64_t before = lines.empty() ? 0 : lines.front().message->unix_ns;
  for (const TraceLine& line : lines) {
    const control::TracedMessage& traced = *line.message;
    std::string actor(kind_name(traced.actor.kind));
    if (traced.actor.kind >= ActorKind::qp) append(actor, " {}", traced.actor.number);
    const double gap = traced.unix_ns - std::exchange(before, traced.unix_ns);
    append(out, row, time_of_day(traced.unix_ns), fmt::format("{:.1f}", gap / 1000), line.device,
           actor, traced.mailbox_depth, printable(traced.message));
  }
  return out;
}

}  // namespace verbena::inspect
