#pragma once

// Two ends of a connection, as bare state machines on a network and a clock that a seed rules.

#include <functional>
#include <map>
#include <random>

#include "backend/roce/protocol/rc_requester.hpp"
#include "backend/roce/protocol/rc_responder.hpp"
#include "tests/backend/fake_qp.hpp"
#include "tests/backend/roce/frames.hpp"

namespace verbena::roce_test {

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
