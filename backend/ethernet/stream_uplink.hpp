#pragma once

#include "backend/ethernet/uplink.hpp"
#include "base/unix_socket.hpp"

namespace verbena::ethernet {

/// Listens at a Unix socket for one peer at a time. As with QEMU's `-netdev stream`, each frame
/// follows its length, which has four bytes in network order.
class StreamUplink final : public Uplink {
 public:
  StreamUplink(UnixListener listener, Log log, bool is_held)
      : listener_(std::move(listener)), log_(std::move(log)), is_held_(is_held) {}

  void start(ActorContext& port) override;
  void stop() override;
  void send(std::span<const Frame> frames) override;
  std::vector<Frame> receive(const Readable& readable) override;
  void set_held(bool is_held) override;
  void pack(Parcel& parcel) const override;
  void unpack(Parcel& parcel) override;

 private:
  void watch();
  void hang_up();
  void flush();
  std::vector<Frame> take_whole_frames();

  UnixListener listener_;
  Log log_;
  bool is_held_;
  ActorContext* port_ = nullptr;
  UniqueFd peer_;
  Watch watch_;  // of the peer, or else of the listener
  FrameBytes incoming_;
  FrameBytes outgoing_;
  bool waits_for_room_ = false;
};

}  // namespace verbena::ethernet
