#pragma once

#include <optional>

#include "device/model/registers.hpp"
#include "device/pvrdma/shared_region.hpp"

namespace verbena::pvrdma {

/// BAR 1, through which the driver probes, resets and runs commands, and the two event rings.
class Registers final : public RegisterFile {
 public:
  Registers(AdapterPort& adapter, std::uint64_t node_guid);

  std::uint64_t read(std::uint32_t offset, std::uint32_t size) override;
  void write(std::uint32_t offset, std::uint32_t size, std::uint64_t value,
             const Fence& done) override;
  bool has_driver() const override { return shared_.has_value(); }
  void reset() override;
  void break_down(const Fence& /*done*/) override { raise(AsyncEvent::device_fatal, whole_card); }
  void lose(const HostRanges& ranges) override;
  void notify(CqHandle cq) override;
  void raise(AsyncEvent event, QueueId queue) override;
  void forget_events(QueueId queue) override;
  Delivery deliver_events() override;
  void report(AdapterReport& report) const override;
  void persist(Archive& archive) override;

 private:
  void control(std::uint32_t value, const Fence& done);
  void open_shared_region(GuestAddress address);
  void run_command(const Fence& done);
  void finish_command(const Result<std::optional<ResponseBytes>>& outcome);
  void interrupt(abi::Vector vector);
  void set_error(const Result<>& outcome);

  AdapterPort& adapter_;
  std::uint64_t node_guid_;
  std::optional<SharedRegion> shared_;
  bool active_ = false;
  bool error_unread_ = false;
  std::uint32_t error_ = 0;
  std::uint32_t causes_ = 0;  // a bit for each vector, until it is read
  std::uint32_t shared_region_low_ = 0;
  std::uint64_t commands_ = 0;
  std::uint64_t failed_commands_ = 0;
};

}  // namespace verbena::pvrdma
