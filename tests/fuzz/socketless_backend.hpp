#pragma once

#include "backend/roce/roce_transport.hpp"
#include "backend/roce/wire/frame_parser.hpp"
#include "tests/backend/roce/frames.hpp"

namespace verbena::fuzz {

/// The roce backend with no socket: what it sends is laid out, and then lost.
class SocketlessBackend final : public Backend {
 public:
  void start(ActorContext& self, DeviceView view) override {
    view_ = std::move(view);
    outbox_.start(self, view_);
    outbox_.send_from({2});
  }
  std::unique_ptr<Transport> make_transport(QpPort& qp) override {
    return std::make_unique<roce::RoceTransport>(qp, view_, outbox_);
  }

  void receive(roce_test::Frame frame, std::size_t segment_size) const {
    const auto storage =
        std::make_shared<std::pair<roce_test::Frame, std::vector<ReceivedPacket>>>();
    storage->first = std::move(frame);
    storage->first.shrink_to_fit();
    roce::parse_frame(storage->first, segment_size, storage->second);
    for (const ReceivedPacket& packet : storage->second) {
      const auto qp = view_.qps->find(packet.destination);
      if (qp != view_.qps->end()) qp->second.post(WirePackets{storage, {&packet, 1}});
    }
  }

 private:
  Traffic traffic_;
  DeviceView view_;
  roce::Outbox outbox_{-1, true, traffic_, Log(LogLevel::off, {})};
};

}  // namespace verbena::fuzz
