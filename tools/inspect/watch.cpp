#include "tools/inspect/counters.hpp"
#include "tools/inspect/formats.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

struct Rates {
  Rates(const Traffic& now, const Traffic& before, double seconds) {
    // A count that fell is that of a newcomer with the same name.
    const auto rate = [&](std::uint64_t later, std::uint64_t earlier) {
      return (later >= earlier ? later - earlier : later) / seconds;
    };
    requests = rate(requests_of(now), requests_of(before));
    receives = rate(arrivals_of(now), arrivals_of(before));
    bytes_out = rate(now.bytes_sent, before.bytes_sent);
    bytes_in = rate(now.bytes_received, before.bytes_received);
    retries = rate(now.retries + now.rnr_retries, before.retries + before.rnr_retries);
    errors = rate(now.error_completions(), before.error_completions());
  }

  std::string columns() const {
    return fmt::format("{:>7} {:>7} {:>8} {:>8} {:>7} {:>6}", short_number(requests),
                       short_number(receives), short_bytes(bytes_out), short_bytes(bytes_in),
                       short_number(retries), short_number(errors));
  }

  double requests, receives, bytes_out, bytes_in, retries, errors;
};

constexpr std::string_view rate_heads = "  REQ/s  RECV/s    OUT/s     IN/s RETRY/s  ERR/s";

struct QpRow {
  const DeviceView* device;
  const QpView* qp;
  Rates rates;

  /// Problems first, and then the busiest.
  auto rank() const {
    return std::tuple(qp->problems.empty(), -(rates.bytes_out + rates.bytes_in),
                      -(rates.requests + rates.receives), device, qp);
  }
};

const DeviceReport* earlier_report(const control::Snapshot& before, const std::string& name) {
  for (const control::DeviceSnapshot& device : before.devices) {
    if (device.label.name == name) return device.report.get();
  }
  return nullptr;
}

std::string problem_text(const Problems& problems) {
  return problems.empty() ? "" : "  ! " + problems.back().text;
}

}  // namespace

std::string to_frame(const View& view, const control::Snapshot& before, std::size_t rows) {
  const std::uint64_t now = view.snapshot->uptime_ns;
  // A restarted daemon has counted from its start.
  const double seconds =
      std::max(1e-6, (now > before.uptime_ns ? now - before.uptime_ns : now) / 1e9);
  std::vector<std::string> lines{
      fmt::format("verbena, pid {}: {}, {}; rates over {:.2f} s", view.snapshot->pid,
                  counted(view.snapshot->workers.size(), "worker"),
                  counted(view.snapshot->devices.size(), "device"), seconds),
      "", fmt::format("{:<12} {:>8} {:>8} {:>7} {}", "DEVICE", "QPS", "TROUBLED", "", rate_heads)};

  std::vector<QpRow> qps;
  for (const DeviceView& device : view.devices) {
    const DeviceReport* earlier = earlier_report(before, device.name());
    if (device.report() == nullptr) {
      lines.push_back(fmt::format("{:<12}{}", device.name(), problem_text(device.problems)));
      continue;
    }
    // Without an earlier report there is no rate yet.
    if (earlier == nullptr) earlier = device.report();
    lines.push_back(fmt::format("{:<12} {:>8} {:>8} {:>7} {}{}", device.name(),
                                device.report()->qps.size(), device.troubled_qps, "",
                                Rates(device.traffic, earlier->total_traffic(), seconds).columns(),
                                problem_text(device.problems)));
    for (const QpView& qp : device.qps.shown) {
      const QpReport* was = find_queue(earlier->qps, qp.report->spec.number);
      qps.push_back(
          {&device, &qp, {qp.report->traffic, was != nullptr ? was->traffic : Traffic{}, seconds}});
    }
  }

  lines.emplace_back();
  lines.push_back(
      fmt::format("{:<12} {:>8} {:>8} {:>7} {}", "DEVICE", "QP", "STATE", "PENDING", rate_heads));
  const std::size_t room = std::min(qps.size(), rows - std::min(rows, lines.size()));
  std::partial_sort(qps.begin(), qps.begin() + room, qps.end(),
                    [](const QpRow& a, const QpRow& b) { return a.rank() < b.rank(); });
  for (const QpRow& row : std::span(qps).first(room)) {
    const QpReport& qp = *row.qp->report;
    lines.push_back(fmt::format("{:<12} {:>8} {:>8} {:>7} {}{}", row.device->name(), id_of(qp),
                                to_string(qp.attributes.state), qp.pending_sends,
                                row.rates.columns(), problem_text(row.qp->problems)));
  }
  lines.resize(std::min(rows, lines.size()));
  return joined(lines, "\n") + "\n";
}

}  // namespace verbena::inspect
