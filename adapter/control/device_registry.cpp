#include "adapter/control/device_registry.hpp"

#include <cxxabi.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <caf/send.hpp>
#include <map>

#include "actors/runtime/outside_request.hpp"
#include "messages/adapter.hpp"

namespace verbena::control {
namespace {

std::string message_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> full(
      __cxxabiv1::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string name = full ? full.get() : type.name();
  for (const std::string_view scope : {"verbena::msg::", "verbena::", "caf::"}) {
    for (auto at = name.find(scope); at != std::string::npos; at = name.find(scope)) {
      name.erase(at, scope.size());
    }
  }
  return name;
}

Trace to_trace(const TraceReport& report) {
  const auto epoch_gap = std::chrono::system_clock::now().time_since_epoch() -
                         std::chrono::steady_clock::now().time_since_epoch();
  std::map<const std::type_info*, std::string> names;
  Trace trace{report.scope_changed};
  for (const TraceEntry& entry : report.entries) {
    std::string& name = names[entry.message];
    if (name.empty()) name = message_name(*entry.message);
    const std::chrono::nanoseconds time = entry.time.time_since_epoch() + epoch_gap;
    trace.messages.push_back(
        {static_cast<std::uint64_t>(time.count()), entry.actor, name, entry.mailbox_depth});
  }
  return trace;
}

}  // namespace

bool Inquiry::answered() const {
  const auto settled = [](const auto& question) { return !question || question->answered; };
  return std::all_of(workers.begin(), workers.end(), settled) &&
         std::all_of(devices.begin(), devices.end(), [&](const Device& device) {
           return settled(device.report) && settled(device.trace);
         });
}

bool Inquiry::must_ask_again() const {
  return std::any_of(devices.begin(), devices.end(), [](const Device& device) {
    return device.report && device.report->answered && !device.report->answer &&
           device.report->answer.error().system_code == ECANCELED;
  });
}

Snapshot Inquiry::snapshot() const {
  const std::chrono::nanoseconds uptime = std::chrono::steady_clock::now() - runtime_start;
  Snapshot snapshot{static_cast<std::uint32_t>(::getpid()),
                    static_cast<std::uint64_t>(uptime.count())};
  snapshot.detailed = detailed;
  for (const auto& worker : workers) snapshot.workers.push_back({worker->answered});
  for (const Device& device : devices) {
    DeviceSnapshot seen{device.label};
    if (device.report && device.report->answered) {
      Result<DeviceReport>& report = device.report->answer;
      if (!report && report.error().system_code != ECANCELED) continue;  // it has ended since
      if (report) seen.report = {device.report, &*report};
    }
    if (device.trace && device.trace->answered) {
      if (!device.trace->answer) continue;
      seen.trace = to_trace(*device.trace->answer);
    }
    snapshot.devices.push_back(std::move(seen));
  }
  return snapshot;
}

DeviceRegistry::DeviceRegistry(const std::vector<WorkerAgentActor>& agents, UniqueFd bell)
    : bell_(std::make_shared<UniqueFd>(std::move(bell))) {
  for (const WorkerAgentActor& agent : agents) workers_.push_back({agent});
}

void DeviceRegistry::add(DeviceLabel label, DeviceId id, const AdapterActor& adapter) {
  const std::scoped_lock lock(listing_);
  const auto is_namesake = [&](const DeviceEntry& other) { return other.label.name == label.name; };
  const std::string wanted = label.name;
  for (int copy = 2; std::any_of(devices_.begin(), devices_.end(), is_namesake); ++copy) {
    label.name = fmt::format("{}#{}", wanted, copy);
  }

  devices_.push_back({std::move(label), id, adapter});
}

void DeviceRegistry::remove(const AdapterActor& adapter) {
  const std::scoped_lock lock(listing_);
  std::erase_if(devices_, [&](const DeviceEntry& device) { return device.adapter == adapter; });
}

std::vector<ListedDevice> DeviceRegistry::list() {
  const std::scoped_lock lock(listing_);
  std::vector<ListedDevice> list;
  list.reserve(devices_.size());
  for (const DeviceEntry& device : devices_) {
    list.push_back({device.label.name, device.label.backend, device.id, device.adapter});
  }
  return list;
}

std::vector<WorkerAgentActor> DeviceRegistry::agents() const {
  std::vector<WorkerAgentActor> agents;
  agents.reserve(workers_.size());
  for (const WorkerEntry& worker : workers_) agents.push_back(worker.agent);
  return agents;
}

std::function<void()> DeviceRegistry::ringer() const {
  return [bell = bell_] { ::eventfd_write(bell->get(), 1); };
}

template <class Value, class Put>
Interest<Value> DeviceRegistry::question(std::weak_ptr<Question<Value>>& open, Put put) {
  std::shared_ptr<Question<Value>> asked = open.lock();
  const bool is_new = !asked || asked->answered;
  if (is_new) open = asked = std::make_shared<Question<Value>>();
  ++asked->waiting;
  Interest<Value> interest(asked.get(), [asked](Question<Value>* /*same*/) { --asked->waiting; });
  if (!is_new) return interest;
  put(asked, [asked, ring = ringer()](Result<Value> answer) {
    asked->answer = std::move(answer);
    asked->answered = true;
    ring();
  });
  return interest;
}

Inquiry DeviceRegistry::ask(const Request& request) {
  Inquiry inquiry{start_};
  inquiry.detailed = request.detailed;
  for (WorkerEntry& worker : workers_) {
    inquiry.workers.push_back(question(worker.open, [&](const auto& /*asked*/, auto then) {
      caf::anon_send(worker.agent, Barrier{Fence([then] { then({}); })});
    }));
  }
  const std::scoped_lock lock(listing_);
  for (DeviceEntry& device : devices_) {
    Inquiry::Device& part = inquiry.devices.emplace_back(Inquiry::Device{device.label});
    if (!request.trace) {
      part.report = question(device.open, [&](const auto& asked, auto then) {
        verbena::ask(device.adapter, InspectDevice{{asked, &asked->waiting}}, then);
      });
    } else if (request.traced_device.empty() || request.traced_device == device.label.name) {
      std::weak_ptr<Question<TraceReport>> unshared;  // each sets a scope of its own
      part.trace = question(unshared, [&](const auto& /*asked*/, auto then) {
        verbena::ask(device.adapter, Retrace{*request.trace}, then);
      });
    }
  }
  return inquiry;
}

}  // namespace verbena::control
