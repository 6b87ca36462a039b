#pragma once

// Two ends of a connection, as bare state machines on a network and a clock that a seed rules.

#include <functional>
#include <map>
#include <random>

#include "backend/roce/protocol/rc_requester.hpp"
#include "backend/roce/protocol/rc_responder.hpp"
#include "tests/backend/roce/frames.hpp"

namespace verbena::roce_test {

inline constexpr MemoryKey test_key{0x4200};

/// A QP with no actor: one region under `test_key`, whose addresses start at 0.
class FakeQp final : public QpPort {
 public:
  struct Received {
    std::uint64_t id;
    Arrival arrival;
  };

  FakeQp() { show({&spec_, &settings, &counts, &sends_, &receives_}); }

  void post(std::uint64_t id, const Operation& operation, std::size_t offset);
  void post_receive(std::uint64_t id, std::size_t offset, std::uint32_t length);
  void deregister() const { region_->revoke(); }

  Frame memory = Frame(std::size_t{4} << 20);
  QpAttributes settings;
  Traffic counts;
  std::vector<std::uint64_t> completed;
  std::vector<Received> received;
  std::vector<MemoryKey> invalidated;
  Fault fault = Fault::none;

  Self& self() override { throw std::logic_error("a state machine asked for its actor"); }
  const Log& log() const override { return log_; }
  bool holds(const Gid& /*gid*/) const override { return true; }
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
  Fifo<SendRequest> sends_;
  Fifo<ReceiveRequest> receives_;
};

struct Weather {
  double loss = 0;
  double duplication = 0;
  double reordering = 0;
  std::uint32_t packets_per_turn = 128;
};

class SimulatedLink {
 public:
  class End final : public roce::PacketSink {
   public:
    End(SimulatedLink& link, unsigned index) : link_(link), index_(index) {}
    bool has_room() override;
    void send(const Path& path, const Packet& packet, const roce::Payload& payload) override;
    void take_turn();

    FakeQp qp;
    roce::RcRequester requester{qp, *this};
    roce::RcResponder responder{qp, *this};
    std::vector<Packet> sent;
    bool wants_turn = false;

   private:
    SimulatedLink& link_;
    unsigned index_;
    std::uint32_t budget_ = 0;
    roce::FrameBatch batch_;
  };

  explicit SimulatedLink(std::uint32_t seed = 1, Weather weather = {}, Mtu mtu = Mtu::bytes_1024);

  /// Until nothing is left to happen, or `limit` has passed on the clock.
  void run(Duration limit = std::chrono::minutes{10});
  /// Hands `b` a packet as if from `a`.
  void inject(const Packet& packet, Frame payload = {});

  static constexpr std::uint32_t first_psn = 0xff'fff0;  // wraps soon
  End a{*this, 0}, b{*this, 1};
  TimePoint now;
  /// Loses the packets for which it holds.
  std::function<bool(const Packet&)> loses = [](const Packet&) { return false; };

 private:
  void carry(unsigned from, const Frame& frame);
  bool chance(double share) { return random_() < share * std::mt19937::max(); }

  std::mt19937 random_;
  Weather weather_;
  std::multimap<TimePoint, std::pair<End*, Frame>> under_way_;
};

}  // namespace verbena::roce_test
