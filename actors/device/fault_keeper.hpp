#pragma once

#include "actors/device/queue_objects.hpp"
#include "messages/faults.hpp"

namespace verbena {

/// The part of the device actor that causes faults on purpose, and keeps the link's state.
class FaultKeeper {
 public:
  struct Parts {
    FaultSettings settings;
    std::shared_ptr<Partition> partition;
  };

  FaultKeeper(TypedContext<DeviceActor>& self, const Log& log, DeviceTables& tables,
              QueueObjects& queues, Backend& backend, Parts parts);

  void start(const DeviceView& view) { partition_->start(view.fabric, view.routes); }
  void inject(const fault::Action& action, const Callback<>& reply);
  /// A new QP suffers what the settings ask for.
  void adopt(const QpSpec& qp);

  void set_cable(bool plugged);
  /// The guest's wish for its link.
  void enable_link(bool enabled);
  /// What was done to the cable, the network and the settings outlasts this.
  void reset();

  /// A load comes before that of the QPs. Their fates start afresh.
  void persist(Archive& archive);

 private:
  void inject(const fault::SetCable& cable, const Callback<>& reply);
  void inject(const fault::CutOff& cut, const Callback<>& reply);
  void inject(const fault::Heal& heal, const Callback<>& reply);
  void inject(const fault::QpError& error, const Callback<>& reply);
  void inject(const fault::CqError& error, const Callback<>& reply);
  void inject(const fault::DeviceFatal& fatal, const Callback<>& reply);
  static void inject(const fault::FailNext& /*the adapter's*/, const Callback<>& reply) {
    reply({});
  }
  void inject(const fault::ChangeSettings& set, const Callback<>& reply);

  Result<> check_own_traffic() const;
  void update_link();
  void follow_settings();
  void wrap(const QpShortcut& qp);
  /// In the order of their numbers, and without QP1.
  std::vector<QpShortcut> qps() const;

  TypedContext<DeviceActor>& self_;
  const Log& log_;
  DeviceTables& tables_;
  QueueObjects& queues_;
  std::shared_ptr<FaultSettings> settings_;  // its QPs read them
  std::shared_ptr<Partition> partition_;
  std::weak_ptr<std::uint64_t> wrapped_;  // the count of QPs; it lives as long as any of them
  bool is_on_nic_;
  bool wraps_ = false;  // each QP, from the first share above 0 on
  bool link_enabled_ = true;
  bool broken_ = false;
};

}  // namespace verbena
