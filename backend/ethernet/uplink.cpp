#include "backend/ethernet/uplink.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "backend/ethernet/stream_uplink.hpp"

namespace verbena::ethernet {
namespace {

class VmmUplink final : public Uplink {
 public:
  explicit VmmUplink(FrameCallback to_vmm) : to_vmm_(std::move(to_vmm)) {}

  void send(std::span<const Frame> frames) override {
    for (const Frame& frame : frames) to_vmm_(*frame);
  }

 private:
  FrameCallback to_vmm_;
};

class TapUplink final : public Uplink {
 public:
  TapUplink(UniqueFd tap, Log log, bool is_held)
      : tap_(std::move(tap)), log_(std::move(log)), is_held_(is_held) {}

  void start(ActorContext& port) override {
    port_ = &port;
    set_held(is_held_);
  }
  void stop() override { watch_.reset(); }
  void set_held(bool is_held) override {
    is_held_ = is_held;
    watch_.reset();
    if (!is_held_ && port_ != nullptr) watch_ = port_->watch(tap_.get(), EPOLLIN);
  }

  void send(std::span<const Frame> frames) override {
    for (const Frame& frame : frames) {
      if (::write(tap_.get(), frame->data(), frame->size()) < 0) return;
    }
  }

  std::vector<Frame> receive(const Readable& /*readable*/) override {
    constexpr std::size_t most_frames = 64;
    std::array<std::byte, max_frame_size + 1> bytes;  // one more, so that a longer one shows
    std::vector<Frame> frames;
    while (!is_held_ && frames.size() < most_frames) {
      const ssize_t size = ::read(tap_.get(), bytes.data(), bytes.size());
      if (size < 0 && errno != EAGAIN) {
        log_.error("{}", system_failure("ethernet-tap is lost").value().message);
        stop();
      }
      if (size < 0) break;
      frames.push_back(std::make_shared<const FrameBytes>(bytes.begin(), bytes.begin() + size));
    }
    return frames;
  }

 private:
  UniqueFd tap_;
  Log log_;
  bool is_held_;
  ActorContext* port_ = nullptr;
  Watch watch_;
};

Result<std::shared_ptr<Uplink>> open_tap(const std::string& name, const Log& log, Parcel& parcel) {
  if (UniqueFd tap = parcel.take("tap"))
    return std::make_shared<TapUplink>(std::move(tap), log, true);
  // The kernel would make a tap that is missing, and that would lead nowhere.
  if (::if_nametoindex(name.c_str()) == 0) return system_failure("ethernet-tap " + name);
  UniqueFd tap(::open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  if (!tap || ::ioctl(tap.get(), TUNSETIFF, &request) != 0) {
    return system_failure(fmt::format("ethernet-tap {} must be a free tap of this user", name));
  }
  parcel.lend("tap", tap.get());
  return std::make_shared<TapUplink>(std::move(tap), log, false);
}

Result<std::shared_ptr<Uplink>> open_stream(const std::string& path, const Log& log,
                                            Parcel& parcel) {
  const bool is_inherited = parcel.fd("listener") >= 0;
  const std::string place = is_inherited ? std::string(parcel.text("path")) : path;
  // systemd removes the service's sockets at a restart.
  const bool is_kept = is_inherited && ::access(place.c_str(), F_OK) == 0;
  auto listener = is_kept ? UnixListener::unpack(parcel) : UnixListener::create(place);
  VERBENA_TRY(listener);
  listener->pack(parcel);
  return std::make_shared<StreamUplink>(std::move(*listener), log, is_inherited);
}

}  // namespace

Result<std::shared_ptr<Uplink>> open_uplink(const BackendSettings& settings, FrameCallback to_vmm,
                                            const Log& log, Parcel& parcel) {
  if (!settings.ethernet_tap.empty()) return open_tap(settings.ethernet_tap, log, parcel);
  if (!settings.ethernet_socket.empty()) return open_stream(settings.ethernet_socket, log, parcel);
  return to_vmm ? std::make_shared<VmmUplink>(std::move(to_vmm)) : nullptr;
}

}  // namespace verbena::ethernet
