#pragma once

// The part of a snapshot that is to be shown, with its diagnoses. It points into the snapshot.

#include "tools/inspect/diagnosis.hpp"
#include "tools/inspect/inspect.hpp"

namespace verbena::inspect {

template <class Report>
struct QueueView {
  const Report* report = nullptr;
  Problems problems;
  Peer peer;  // of a QP
};
using QpView = QueueView<QpReport>;

template <class Report>
struct QueueList {
  std::vector<QueueView<Report>> shown;  // by id
  std::size_t left_out = 0;              // that pass the filter, but only the summary counts
};

struct DeviceView {
  const std::string& name() const { return snapshot->label.name; }
  const DeviceReport* report() const { return snapshot->report.get(); }

  const control::DeviceSnapshot* snapshot = nullptr;
  Problems problems;
  QueueList<QpReport> qps;
  QueueList<CqReport> cqs;
  QueueList<SrqReport> srqs;
  std::vector<const Finding*> findings;

  // Of the whole device, whatever the filter.
  Traffic traffic;
  std::map<QpState, std::size_t> qps_by_state;
  std::map<std::string_view, std::size_t> qps_by_problem;
  std::size_t troubled_qps = 0;
};

struct View {
  const control::Snapshot* snapshot = nullptr;
  std::vector<DeviceView> devices;
};

/// Sorts the snapshot's queues, and makes its names printable.
void tidy(control::Snapshot& snapshot);

/// Fails, with the names that there are, unless `name` is empty or a device's.
Result<> check_device(const control::Snapshot& snapshot, const std::string& name);

/// Of a tidy snapshot.
View make_view(const control::Snapshot& snapshot, const Filter& filter);

/// "QP 5", or "MAD channel".
std::string title_of(const QpReport& qp);
/// Empty if it has no peer.
std::string peer_text(const QpView& qp);

}  // namespace verbena::inspect
