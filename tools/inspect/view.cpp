#include "tools/inspect/view.hpp"

#include <set>

#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

// A list longer than the first is cut to the second.
constexpr std::size_t longest_list = 24;
constexpr std::size_t summary_length = 8;

template <class Report>
void sort_by_id(std::vector<Report>& reports) {
  const auto before = [](const Report& a, const Report& b) { return id_of(a) < id_of(b); };
  if (!std::is_sorted(reports.begin(), reports.end(), before)) {
    std::sort(reports.begin(), reports.end(), before);
  }
}

void tidy_texts(DeviceReport& report) {
  const auto tidy = [](auto&... texts) { ((texts = printable(texts)), ...); };
  for (Finding& found : report.findings) {
    tidy(found.name, found.what, found.request, found.earlier, found.advice);
  }
  for (QpReport& qp : report.qps) {
    for (Failure& failure : qp.failures) {
      tidy(failure.peer);
      if (failure.request) tidy(failure.request->opcode);
      if (failure.refused) tidy(failure.refused->opcode);
    }
  }
}

/// Keeps those with problems first, and then those that have handled the most messages.
template <class Report>
void summarise(QueueList<Report>& list) {
  auto& shown = list.shown;
  if (shown.size() <= longest_list) return;
  const auto rank = [](const QueueView<Report>& queue) {
    return std::tuple(queue.problems.empty(), ~queue.report->actor.messages, queue.report);
  };
  std::partial_sort(shown.begin(), shown.begin() + summary_length, shown.end(),
                    [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  list.left_out = shown.size() - summary_length;
  shown.resize(summary_length);
  std::sort(shown.begin(), shown.end(),
            [](const auto& a, const auto& b) { return a.report < b.report; });
}

void add_qps(DeviceView& view, const Network& network, const Filter& filter) {
  for (const QpReport& qp : view.report()->qps) {
    Problems problems = diagnose(qp, *view.snapshot, network);
    ++view.qps_by_state[qp.attributes.state];
    view.troubled_qps += problems.empty() ? 0 : 1;
    for (auto problem = problems.begin(); problem != problems.end(); ++problem) {
      const bool repeats = problem != problems.begin() && problem[-1].kind == problem->kind;
      if (!repeats) ++view.qps_by_problem[problem->kind];
    }
    if (filter.qp && id_of(qp) != *filter.qp) continue;
    if (filter.errors && problems.empty() && qp.traffic.error_completions() == 0 &&
        qp.failures.empty()) {
      continue;
    }
    view.qps.shown.push_back({&qp, std::move(problems), network.peer_of(*view.snapshot, qp)});
  }
}

/// With --qp, only what that QP uses; with --errors, also what has a problem of its own.
template <class Report>
void add_shared_queues(QueueList<Report>& list, const std::vector<Report>& reports,
                       const std::set<std::uint32_t>& used, const Filter& filter) {
  for (const Report& report : reports) {
    Problems problems = diagnose(report);
    const bool wanted = !filter.qp && (!filter.errors || !problems.empty());
    if (wanted || used.contains(id_of(report)))
      list.shown.push_back({&report, std::move(problems)});
  }
  if (!filter.all) summarise(list);
}

void add_all_queues(DeviceView& view, const Network& network, const Filter& filter) {
  view.traffic = view.report()->total_traffic();
  add_qps(view, network, filter);
  if (!filter.all) summarise(view.qps);
  std::set<std::uint32_t> cqs;
  std::set<std::uint32_t> srqs;
  for (const QpView& qp : view.qps.shown) {
    const QpSpec& spec = qp.report->spec;
    cqs.insert({raw(spec.send_cq), raw(spec.receive_cq)});
    if (spec.uses_srq) srqs.insert(raw(spec.srq));
  }
  add_shared_queues(view.cqs, view.report()->cqs, cqs, filter);
  add_shared_queues(view.srqs, view.report()->srqs, srqs, filter);
  for (const Finding& finding : view.report()->findings) {
    if (!filter.qp || raw(finding.qp) == *filter.qp) view.findings.push_back(&finding);
  }
}

bool passes(const DeviceView& view, const Filter& filter) {
  if (view.report() == nullptr || !view.qps.shown.empty() || !view.findings.empty()) return true;
  if (filter.qp) return false;
  return !filter.errors || !view.problems.empty() || !view.cqs.shown.empty() ||
         !view.srqs.shown.empty();
}

}  // namespace

void tidy(control::Snapshot& snapshot) {
  for (control::DeviceSnapshot& device : snapshot.devices) {
    control::DeviceLabel& label = device.label;
    for (std::string* text : {&label.name, &label.backend, &label.fabric}) *text = printable(*text);
    if (!device.report) continue;
    tidy_texts(*device.report);
    sort_by_id(device.report->qps);
    sort_by_id(device.report->cqs);
    sort_by_id(device.report->srqs);
  }
}

Result<> check_device(const control::Snapshot& snapshot, const std::string& name) {
  const std::string wanted = printable(name);
  std::vector<std::string> names;
  names.reserve(snapshot.devices.size());
  for (const control::DeviceSnapshot& device : snapshot.devices) names.push_back(device.label.name);
  if (name.empty() || std::find(names.begin(), names.end(), wanted) != names.end()) return {};
  return failure("there is no device {}; the devices are: {}", wanted,
                 names.empty() ? "none" : joined(names, ", "));
}

View make_view(const control::Snapshot& snapshot, const Filter& filter) {
  const Network network(snapshot);
  const std::string wanted = printable(filter.device);
  View view{&snapshot};
  for (const control::DeviceSnapshot& device : snapshot.devices) {
    if (!wanted.empty() && device.label.name != wanted) continue;
    DeviceView seen{&device, diagnose(device, snapshot)};
    if (device.report) add_all_queues(seen, network, filter);
    if (passes(seen, filter)) view.devices.push_back(std::move(seen));
  }
  return view;
}

std::string title_of(const QpReport& qp) {
  return qp.spec.number == QpNumber::gsi ? "MAD channel" : fmt::format("QP {}", id_of(qp));
}

std::string peer_text(const QpView& qp) {
  return is_connected(*qp.report) ? peer_name(*qp.report, qp.peer) : "";
}

}  // namespace verbena::inspect
