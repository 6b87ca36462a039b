#include "backend/roce/outbox.hpp"

#include <sys/socket.h>

#include "backend/capture/tap.hpp"

namespace verbena::roce {
namespace {

// Only the last words of failing QPs are added to a backlog that has begun.
constexpr std::size_t largest_backlog = 2 * 1024 * 1024;

}  // namespace

void Outbox::add(const Path& path, QpNumber sender, const Packet& packet, const Payload& payload) {
  if (!mac_) {
    ++traffic_.dropped;
    return log_.warn("cannot send: the guest has no GID that tells its MAC address; set `mac`");
  }
  sender_ = sender;
  const Flow flow{path, *mac_, source_port(path, sender, packet.destination)};
  // A kernel that refuses trains loses the first, which only a connection makes up for.
  const bool may_join = joins_trains_ && packet.kind != PacketKind::datagram;
  while (!batch_.add(flow, packet, payload, may_join)) flush();
}

void Outbox::flush() {
  const std::size_t count = batch_.frame_count();
  if (count == 0) return;
  batch_.seal();
  if (capture::Tap* tap = view_->tap()) tap->sent(view_->id, sender_, batch_);
  std::array<mmsghdr, FrameBatch::most_frames> messages;
  for (std::size_t i = 0; i < count; ++i) {
    const std::span<iovec> pieces = batch_.pieces_of(i);
    messages[i] = {.msg_hdr = {.msg_iov = pieces.data(), .msg_iovlen = pieces.size()}};
  }

  std::size_t next = 0;
  while (next < count && !congested()) {
    const int sent = ::sendmmsg(socket_, &messages[next], count - next, 0);
    if (sent > 0) {
      next += sent;
    } else if (errno == EAGAIN) {
      device_->resume_later();
      break;
    } else {
      lose(errno, batch_.packets_in(next++));
    }
  }
  for (; next < count; ++next) keep(batch_.pieces_of(next), batch_.packets_in(next));
  batch_.clear();
}

void Outbox::keep(std::span<const iovec> pieces, std::size_t packets) {
  if (backlog_bytes_ > largest_backlog) return lose(ENOBUFS, packets);
  std::vector<std::byte>& frame = backlog_.push_back();
  for (const iovec& piece : pieces) {
    const auto* start = static_cast<const std::byte*>(piece.iov_base);
    frame.insert(frame.end(), start, start + piece.iov_len);
  }
  backlog_bytes_ += frame.size();
}

void Outbox::wait_for_room(ActorContext& qp) {
  // A guest may make and destroy QPs without end while the link stands still.
  if (waiting_.size() == waiting_.capacity()) {
    std::erase_if(waiting_, [](const QpShortcut& each) { return each.context().has_ended(); });
  }
  waiting_.emplace_back(qp);
}

void Outbox::drain() {
  while (congested()) {
    const std::vector<std::byte>& frame = backlog_.front();
    if (::send(socket_, frame.data(), frame.size(), 0) < 0) {
      if (errno == EAGAIN) return;
      lose(errno, 1);
    }
    backlog_bytes_ -= frame.size();
    backlog_.pop_front();
  }
  for (const QpShortcut& qp : std::exchange(waiting_, {})) {
    if (!qp.context().has_ended()) qp.context().resume_later();
  }
}

void Outbox::lose(int error, std::size_t packets) {
  traffic_.dropped += packets;
  if (error == EINVAL && packets > 1) {
    if (std::exchange(joins_trains_, false)) {
      log_.info("this kernel cannot segment UDP for a packet socket, as Linux 6.2 can");
    }
  } else if (error != ENOBUFS && std::exchange(last_error_, error) != error) {
    log_.warn("{}", system_failure("cannot send on netdev", error).value().message);
  }
}

}  // namespace verbena::roce
