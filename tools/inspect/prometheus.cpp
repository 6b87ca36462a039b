// The text exposition format. A metric's samples must stand together, so they are collected first.

#include "tools/inspect/counters.hpp"
#include "tools/inspect/formats.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

class Metrics {
 public:
  void add(const std::string& name, std::string_view help, std::string_view labels,
           std::uint64_t value) {
    std::string& text = by_name_[name];
    if (text.empty()) {
      append(text, "# HELP verbena_{0} {1}.\n# TYPE verbena_{0} {2}\n", name, help,
             name.ends_with("_total") ? "counter" : "gauge");
    }
    append(text, "verbena_{}{{{}}} {}\n", name, labels, value);
  }

  void add_traffic(std::string_view prefix, const std::string& labels, const Traffic& traffic) {
    for (const auto& counter : traffic_counters) {
      add(fmt::format("{}{}_total", prefix, counter.name), counter.help, labels,
          traffic.*counter.field);
    }
    for_each_error(traffic, [&](std::string_view status, std::uint64_t count) {
      add(fmt::format("{}errors_total", prefix), "Error completions",
          fmt::format("{},status=\"{}\"", labels, status), count);
    });
  }

  std::string text() const {
    std::string out;
    for (const auto& [name, samples] : by_name_) out += samples;
    return out;
  }

 private:
  std::map<std::string, std::string> by_name_;
};

void add_device_metrics(Metrics& metrics, const DeviceView& view, const std::string& labels) {
  const DeviceReport& report = *view.report();
  const auto with = [&](std::string_view label, std::string_view value) {
    return fmt::format("{},{}=\"{}\"", labels, label, value);
  };
  metrics.add("device_active", "Whether a guest's driver has the device", labels,
              report.adapter.active ? 1 : 0);
  metrics.add_traffic("", labels, view.traffic);
  for (const auto& counter : adapter_counters) {
    metrics.add(fmt::format("{}_total", counter.name), counter.help, labels,
                report.adapter.*counter.field);
  }
  for (const Usage& each : usage_of(report)) {
    metrics.add("resource_used", "What the guest holds", with("resource", each.name), each.used);
    metrics.add("resource_limit", "What it may hold", with("resource", each.name), each.limit);
  }
  for (const auto& [state, count] : view.qps_by_state) {
    metrics.add("qps", "QPs by state", with("state", to_string(state)), count);
  }
  metrics.add("troubled_qps", "QPs that are stuck or have failed", labels, view.troubled_qps);
  for (const auto& [kind, count] : view.qps_by_problem) {
    metrics.add("qp_problems", "QPs by kind of problem", with("kind", kind), count);
  }
}

void add_qp_metrics(Metrics& metrics, const QpReport& qp, const std::string& device) {
  const std::string labels = fmt::format("{},qp=\"{}\"", device, id_of(qp));
  metrics.add_traffic("qp_", labels, qp.traffic);
  metrics.add("qp_pending_sends", "Sends that have not completed", labels, qp.pending_sends);
  metrics.add("qp_pending_receives", "Receives that are posted", labels, qp.pending_receives);
}

}  // namespace

std::string to_prometheus(const View& view, bool with_qps) {
  Metrics metrics;
  const auto& workers = view.snapshot->workers;
  for (std::size_t index = 0; index < workers.size(); ++index) {
    metrics.add("worker_up", "Whether the worker answered in time",
                fmt::format("worker=\"{}\"", index), workers[index].answered ? 1 : 0);
  }
  for (const DeviceView& device : view.devices) {
    const std::string labels =
        fmt::format("device=\"{}\"", escaped(device.name(), {{'\\', "\\\\"}, {'"', "\\\""}}));
    metrics.add("device_up", "Whether the device answered in time", labels,
                device.report() != nullptr ? 1 : 0);
    if (device.report() != nullptr) add_device_metrics(metrics, device, labels);
    if (!with_qps) continue;
    for (const QpView& qp : device.qps.shown) add_qp_metrics(metrics, *qp.report, labels);
  }
  return metrics.text();
}

}  // namespace verbena::inspect
