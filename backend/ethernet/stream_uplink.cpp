#include "backend/ethernet/stream_uplink.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/big_endian.hpp"

namespace verbena::ethernet {
namespace {

constexpr std::size_t prefix_size = 4;
constexpr std::size_t read_size = 64 * 1024;
constexpr std::size_t most_outgoing_bytes = 1024 * 1024;
constexpr std::size_t longest_in_stream = 68 * 1024;  // what QEMU can send

}  // namespace

void StreamUplink::start(ActorContext& port) {
  port_ = &port;
  watch();
}

void StreamUplink::stop() { watch_.reset(); }

void StreamUplink::watch() {
  watch_.reset();
  if (is_held_ || port_ == nullptr) return;
  watch_ = port_->watch(peer_ ? peer_.get() : listener_.fd(),
                        waits_for_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void StreamUplink::hang_up() {
  watch_.reset();
  peer_ = {};
  incoming_ = {};
  outgoing_ = {};
  waits_for_room_ = false;
  watch();
}

void StreamUplink::set_held(bool is_held) {
  is_held_ = is_held;
  waits_for_room_ = !outgoing_.empty();
  watch();
}

void StreamUplink::pack(Parcel& parcel) const {
  parcel.lend("peer", peer_.get());
  parcel.put_bytes("incoming", incoming_);
  parcel.put_bytes("outgoing", outgoing_);
}

void StreamUplink::unpack(Parcel& parcel) {
  peer_ = parcel.take("peer");
  incoming_.assign(parcel.bytes("incoming").begin(), parcel.bytes("incoming").end());
  outgoing_.assign(parcel.bytes("outgoing").begin(), parcel.bytes("outgoing").end());
}

void StreamUplink::send(std::span<const Frame> frames) {
  if (!peer_) return;
  for (const Frame& frame : frames) {
    if (outgoing_.size() + frame->size() > most_outgoing_bytes) break;
    outgoing_.resize(outgoing_.size() + prefix_size);
    store_big<prefix_size>(&outgoing_[outgoing_.size() - prefix_size], frame->size());
    outgoing_.insert(outgoing_.end(), frame->begin(), frame->end());
  }
  if (!waits_for_room_ && !is_held_) flush();
}

void StreamUplink::flush() {
  const ssize_t sent = ::send(peer_.get(), outgoing_.data(), outgoing_.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) return hang_up();
  if (sent > 0) outgoing_.erase(outgoing_.begin(), outgoing_.begin() + sent);
  if (std::exchange(waits_for_room_, !outgoing_.empty()) != !outgoing_.empty()) watch();
}

std::vector<Frame> StreamUplink::receive(const Readable& readable) {
  if (is_held_) return {};
  if (!peer_) {
    if (auto accepted = listener_.accept(SOCK_NONBLOCK)) {
      peer_ = std::move(*accepted);
      watch();
    }
    return {};
  }
  if ((readable.events & EPOLLOUT) != 0) flush();
  if (!peer_) return {};
  const std::size_t before = incoming_.size();
  incoming_.resize(before + read_size);
  const ssize_t count = ::recv(peer_.get(), &incoming_[before], read_size, 0);
  incoming_.resize(before + std::max<ssize_t>(count, 0));
  if (count == 0 || (count < 0 && errno != EAGAIN)) hang_up();
  return take_whole_frames();
}

std::vector<Frame> StreamUplink::take_whole_frames() {
  std::vector<Frame> frames;
  std::span<const std::byte> rest = incoming_;
  while (rest.size() >= prefix_size) {
    const std::size_t size = load_big<prefix_size>(rest.data());
    if (size > longest_in_stream) {
      log_.warn("ethernet-socket: the peer announces a frame of {} bytes, and is cut off", size);
      hang_up();
      return frames;
    }
    if (rest.size() - prefix_size < size) break;
    const auto frame = rest.subspan(prefix_size, size);
    frames.push_back(std::make_shared<const FrameBytes>(frame.begin(), frame.end()));
    rest = rest.subspan(prefix_size + size);
  }
  incoming_.erase(incoming_.begin(), incoming_.end() - std::ssize(rest));
  return frames;
}

}  // namespace verbena::ethernet
