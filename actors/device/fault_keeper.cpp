#include "actors/device/fault_keeper.hpp"

#include <map>

#include <bit>
#include <cmath>
#include "backend/faults/faulty_transport.hpp"
#include "messages/cq.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

FaultKeeper::FaultKeeper(TypedContext<DeviceActor>& self, const Log& log, DeviceTables& tables,
                         QueueObjects& queues, Backend& backend, Parts parts)
    : self_(self),
      log_(log),
      tables_(tables),
      queues_(queues),
      settings_(std::make_shared<FaultSettings>(parts.settings)),
      partition_(std::move(parts.partition)),
      is_on_nic_(backend.nic_objects() != nullptr) {
  follow_settings();
}

void FaultKeeper::inject(const fault::Action& action, const Callback<>& reply) {
  std::visit([&](const auto& each) { this->inject(each, reply); }, action);
}

void FaultKeeper::persist(Archive& archive) {
  FaultSettings settings = *settings_;
  std::uint64_t longest_delay = settings.longest_delay.count();
  archive(tables_.cable_plugged, link_enabled_, broken_, *partition_, settings.seed,
          settings.spared, settings.error);
  archive.at_most(longest_delay, UINT32_MAX, "fault-delay-us");
  archive.require(longest_delay > 0 && settings.error != Fault::none, "a fault's setting is 0");
  settings.longest_delay = std::chrono::microseconds(longest_delay);
  for (double* share : {&settings.drop, &settings.delay, &settings.fail}) {
    // Doubles from 0 to 1 are in the order of their bits.
    auto bits = std::bit_cast<std::uint64_t>(std::abs(*share));
    archive.at_most(bits, std::bit_cast<std::uint64_t>(1.0), "a fault's share");
    *share = std::bit_cast<double>(bits);
  }
  if (!archive.loading() || !archive.ok()) return;
  *settings_ = settings;
  update_link();
  follow_settings();
}

// ---- The link and the network ----

Result<> FaultKeeper::check_own_traffic() const {
  if (!is_on_nic_) return {};
  return failure("on the verbs backend the host's NIC carries the traffic, so it cannot be cut");
}

void FaultKeeper::inject(const fault::SetCable& cable, const Callback<>& reply) {
  reply(check_own_traffic().map([&] { set_cable(cable.plugged); }));
}

void FaultKeeper::set_cable(bool plugged) {
  tables_.cable_plugged = plugged;
  update_link();
}

void FaultKeeper::inject(const fault::CutOff& cut, const Callback<>& reply) {
  reply(check_own_traffic().and_then([&] { return partition_->add(cut); }));
}

void FaultKeeper::inject(const fault::Heal& heal, const Callback<>& reply) {
  partition_->heal(heal);
  reply({});
}

void FaultKeeper::enable_link(bool enabled) {
  link_enabled_ = enabled;
  update_link();
}

void FaultKeeper::reset() {
  broken_ = false;
  enable_link(true);
}

void FaultKeeper::update_link() {
  tables_.link_up = tables_.cable_plugged && link_enabled_ && !broken_;
}

// ---- Queues ----

void FaultKeeper::inject(const fault::QpError& error, const Callback<>& reply) {
  const auto found = queues_.directory()->find(error.qp);
  if (found == queues_.directory()->end())
    return reply(failure("there is no QP {}", raw(error.qp)));
  if (error.qp == QpNumber::gsi) {
    return reply(failure("a guest cannot recover QP 1; device-fatal fails the whole device"));
  }
  const QpActor qp = found->second.handle();
  self_.ask(qp, InspectQueue{}, [qp, reply](const Result<QpReport>& report) {
    if (!report) return reply(tl::unexpected(report.error()));
    const QpState state = report->attributes.state;
    if (state == QpState::reset || state == QpState::error) {
      return reply(failure("QP {} is in {}, where it cannot fail", raw(report->spec.number),
                           to_string(state)));
    }
    caf::anon_send(qp, FailQp{Fault::injected});
    reply({});
  });
}

void FaultKeeper::inject(const fault::CqError& error, const Callback<>& reply) {
  const Result<CqShortcut> cq = queues_.find(error.cq);
  if (!cq) return reply(failure("there is no CQ {}", raw(error.cq)));
  caf::anon_send(cq->handle(), FailCq{self_.fence_then([reply] { reply({}); })});
}

void FaultKeeper::inject(const fault::DeviceFatal& /*fatal*/, const Callback<>& reply) {
  broken_ = true;
  update_link();
  for (const QpShortcut& qp : qps()) caf::anon_send(qp.handle(), FailQp{Fault::injected});
  reply({});
}

std::vector<QpShortcut> FaultKeeper::qps() const {
  const std::map sorted(queues_.directory()->begin(), queues_.directory()->end());
  std::vector<QpShortcut> qps;
  for (const auto& [number, qp] : sorted) {
    if (number != QpNumber::gsi) qps.push_back(qp);
  }
  return qps;
}

// ---- Work requests ----

void FaultKeeper::inject(const fault::ChangeSettings& set, const Callback<>& reply) {
  set.change(*settings_);
  follow_settings();
  reply({});
}

// Until then a QP has nothing between it and its transport, so faults that are off cost nothing.
void FaultKeeper::follow_settings() {
  if (wraps_ || (settings_->drop == 0 && settings_->delay == 0 && settings_->fail == 0)) return;
  log_.warn("work requests are dropped, delayed or failed on purpose, by seed {}", settings_->seed);
  wraps_ = true;
  for (const QpShortcut& qp : qps()) wrap(qp);
}

// The guest's kernel shares QP1 among all programs, so faults there could not be repeated.
void FaultKeeper::adopt(const QpSpec& qp) {
  if (wraps_ && qp.type != QpType::gsi) wrap(queues_.directory()->at(qp.number));
}

// The count starts afresh with a program's first QP, so that its next run fares alike.
void FaultKeeper::wrap(const QpShortcut& qp) {
  std::shared_ptr<std::uint64_t> count = wrapped_.lock();
  if (!count) wrapped_ = count = std::make_shared<std::uint64_t>(0);
  const auto with_faults = [settings = settings_, place = (*count)++, count](
                               QpPort& port, std::unique_ptr<Transport>& transport) {
    transport =
        std::make_unique<FaultyTransport>(port, std::move(transport), settings, place, count);
  };
  caf::anon_send(qp.handle(), WrapTransport{with_faults});
}

}  // namespace verbena
