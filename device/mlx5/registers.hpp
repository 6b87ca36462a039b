#pragma once

#include "device/mlx5/counter_commands.hpp"
#include "device/mlx5/plain_objects.hpp"
#include "device/mlx5/port_commands.hpp"
#include "device/mlx5/verbs_commands.hpp"

namespace verbena::mlx5 {

/// The start of BAR 0, through which the driver finds the card and rings for its commands. Those
/// run one at a time, while that write is held up.
class Registers final : public RegisterFile {
 public:
  Registers(AdapterPort& adapter, const CardIdentity& identity)
      : adapter_(adapter), identity_(identity) {}

  std::uint64_t read(std::uint32_t offset, std::uint32_t size) override;
  void write(std::uint32_t offset, std::uint32_t size, std::uint64_t value,
             const Fence& done) override;
  bool has_driver() const override { return command_queue_.has_value(); }
  void reset() override;
  void break_down(const Fence& done) override;
  void lose(const HostRanges& ranges) override { events_.lose(ranges); }
  void notify(CqHandle cq) override { events_.notify(cq); }
  void raise(AsyncEvent event, QueueId queue) override { events_.raise(event, queue); }
  void forget_events(QueueId queue) override { events_.forget(queue); }
  Delivery deliver_events() override { return events_.deliver(); }
  void report(AdapterReport& report) const override;
  void persist(Archive& archive) override;

 private:
  std::uint32_t word_at(std::uint32_t offset) const;
  /// `slots` has a bit for each.
  void run_commands(std::uint32_t slots, const Fence& done);

  AdapterPort& adapter_;
  CardIdentity identity_;
  Events events_{adapter_};
  VerbsCommands verbs_{events_};
  PortCommands port_{identity_};
  PlainObjects plain_{adapter_.tables().limits};
  CounterCommands counters_;
  bool disabled_ = false;
  std::uint32_t queue_high_ = 0;
  std::optional<GuestAddress> command_queue_;
  std::uint64_t commands_ = 0;
  std::uint64_t failed_commands_ = 0;
};

}  // namespace verbena::mlx5
