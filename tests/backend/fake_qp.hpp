#pragma once

#include <stdexcept>
#include <vector>

#include "backend/transport.hpp"
#include "tests/backend/buffer_over.hpp"

namespace verbena {

inline constexpr MemoryKey test_key{0x4200};

/// A QP with no actor: one region under `test_key`, whose addresses start at 0.
class FakeQp final : public QpPort {
 public:
  struct Received {
    std::uint64_t id;
    Arrival arrival;
  };

  FakeQp() { show({&spec_, &settings, &counts, &sends_, &receives_, &link_up_, &counter_sets}); }

  void post(std::uint64_t id, const Operation& operation, std::size_t offset);
  void post_receive(std::uint64_t id, std::size_t offset, std::uint32_t length);
  void deregister() const { region_->revoke(); }

  std::vector<std::byte> memory = std::vector<std::byte>(std::size_t{4} << 20);
  ActorContext* actor = nullptr;
  QpAttributes settings;
  Traffic counts;
  CounterSets counter_sets{};
  EndlessRetriers retriers;
  std::vector<std::uint64_t> completed;
  std::vector<Received> received;
  std::vector<MemoryKey> invalidated;
  Fault fault = Fault::none;

  ActorContext& self() override {
    if (actor == nullptr) throw std::logic_error("a state machine asked for its actor");
    return *actor;
  }
  const Log& log() const override { return log_; }
  bool holds(const Gid& /*gid*/) const override { return true; }
  const EndlessRetriers& endless_retriers() const override { return retriers; }
  void complete_sends(std::size_t count) override;
  void fail_send(Fault cause) override { fail(cause, {}); }
  ReceiveSupply fetch_receive() override { return ReceiveSupply::empty; }
  void adopt_receive(ReceiveRequest /*receive*/) override { std::abort(); }
  void complete_receive(const Arrival& arrival) override {
    received.push_back({receives_.take_front().wr_id, arrival});
  }
  void fail_receive(Fault cause) override { fail(cause, {}); }
  Checked<Buffer> remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                Access access) const override;
  Checked<> invalidate(MemoryKey key) override;
  void peer_heard() override {}
  void fail(Fault cause, AsyncEvent event) override;

 private:
  Buffer range(std::size_t offset, std::uint32_t length) const;

  RegionPtr region_ = buffer_over(memory).segment(0).region;
  Log log_{LogLevel::off, {}};
  QpSpec spec_;
  bool link_up_ = true;
  Fifo<SendRequest> sends_;
  Fifo<ReceiveRequest> receives_;
};

}  // namespace verbena
