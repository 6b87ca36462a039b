#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "adapter/control/protocol.hpp"
#include "base/unique_fd.hpp"
#include "messages/interfaces.hpp"

namespace verbena::control {

/// Answered by a worker. `answer` is for others once `answered` is set.
template <class T>
struct Question {
  Result<T> answer;
  std::atomic<bool> answered{false};
  std::atomic<std::uint32_t> waiting{0};  // inquiries
};

/// While it lives, it counts among those that wait.
template <class T>
using Interest = std::shared_ptr<Question<T>>;

/// The questions that one request has put to the actors.
struct Inquiry {
  struct Device {
    DeviceLabel label;
    Interest<DeviceReport> report;
    Interest<TraceReport> trace;
  };

  bool answered() const;
  /// It joined a question just as the device dropped that, because nobody was waiting.
  bool must_ask_again() const;
  /// With the answers that have come so far.
  Snapshot snapshot() const;

  TimePoint runtime_start;
  std::vector<Interest<void>> workers;
  std::vector<Device> devices;
  bool detailed = false;
};

struct ListedDevice {
  std::string name;
  std::string backend;
  DeviceId id{};
  AdapterActor adapter;
};

/// A runtime's workers and devices, and how to ask them. It never waits for one. Requests share a
/// question that is still open, so none pile up before an actor that is stuck.
class DeviceRegistry {
 public:
  /// `bell` is an eventfd that each answer rings.
  DeviceRegistry(const std::vector<WorkerAgentActor>& agents, UniqueFd bell);

  /// For any thread. A name that is taken gets a suffix.
  void add(DeviceLabel label, DeviceId id, const AdapterActor& adapter);
  void remove(const AdapterActor& adapter);
  std::vector<ListedDevice> list();
  std::vector<WorkerAgentActor> agents() const;
  /// Rings the bell, and may outlive the registry.
  std::function<void()> ringer() const;

  /// For one thread.
  Inquiry ask(const Request& request);
  int bell() const { return bell_->get(); }

 private:
  struct WorkerEntry {
    WorkerAgentActor agent;
    std::weak_ptr<Question<void>> open;
  };
  struct DeviceEntry {
    DeviceLabel label;
    DeviceId id;
    AdapterActor adapter;
    std::weak_ptr<Question<DeviceReport>> open;
  };

  template <class Value, class Put>
  Interest<Value> question(std::weak_ptr<Question<Value>>& open, Put put);

  TimePoint start_ = std::chrono::steady_clock::now();
  std::shared_ptr<UniqueFd> bell_;  // a late answer may outlive the registry
  std::vector<WorkerEntry> workers_;
  std::mutex listing_;  // a VMM's threads add and remove devices
  std::vector<DeviceEntry> devices_;
};

}  // namespace verbena::control
