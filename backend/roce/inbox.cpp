#include "backend/roce/inbox.hpp"

#include <linux/if_packet.h>
#include <sys/socket.h>

#include <algorithm>

#include "backend/capture/tap.hpp"
#include "backend/roce/wire/frame_parser.hpp"
#include "backend/roce/wire/offload.hpp"

namespace verbena::roce {
namespace {

constexpr unsigned most_batch_frames = 32;
// A batch should still be in the cache when it is copied to the guest.
constexpr std::size_t wanted_batch_bytes = 256 * 1024;
// Any IP packet. The odd number of cache lines spreads small frames over the cache's sets.
constexpr std::size_t slot_size = 65'536 + 3 * 64;

}  // namespace

struct Inbox::Storage {
  Storage() : frames(new std::byte[most_batch_frames * slot_size]) {
    for (unsigned i = 0; i < most_batch_frames; ++i) {
      pieces[i] = {{{&offloads[i], sizeof(Offload)}, {&frames[i * slot_size], slot_size}}};
      messages[i].msg_hdr = {.msg_iov = pieces[i].data(), .msg_iovlen = pieces[i].size()};
    }
  }

  std::unique_ptr<std::byte[]> frames;
  std::array<Offload, most_batch_frames> offloads;
  std::array<std::array<iovec, 2>, most_batch_frames> pieces{};
  std::array<mmsghdr, most_batch_frames> messages{};
  std::vector<ReceivedPacket> packets;
};

Inbox::Inbox(int socket, Traffic& traffic)
    : socket_(socket),
      traffic_(traffic),
      storage_(std::make_shared<Storage>()),
      batch_frames_(most_batch_frames) {}

bool Inbox::receive(const DeviceView& view) {
  Storage& storage = *storage_;
  storage.packets.clear();
  ++traffic_.backend_polls;
  const int count = ::recvmmsg(socket_, storage.messages.data(), batch_frames_, 0, nullptr);
  if (count <= 0) {
    // The kernel drops a frame whose offload it cannot describe.
    if (errno == EINVAL) ++traffic_.dropped;
    return false;
  }

  std::size_t largest = 1;
  for (int i = 0; i < count; ++i) {
    const std::size_t size = storage.messages[i].msg_len - sizeof(Offload);
    const Offload& offload = storage.offloads[i];
    const Bytes frame(&storage.frames[i * slot_size], size);
    const std::size_t segment = offload.kind == Offload::udp_segments ? offload.segment_size : 0;
    if (capture::Tap* tap = view.tap()) tap->received(view.id, frame, segment);
    traffic_.dropped += parse_frame(frame, segment, storage.packets);
    largest = std::max(largest, size);
  }
  const bool was_full = static_cast<unsigned>(count) == batch_frames_;
  batch_frames_ =
      std::min<std::size_t>({wanted_batch_bytes / largest, 2 * batch_frames_, most_batch_frames});
  return was_full;
}

std::span<const ReceivedPacket> Inbox::packets() const { return storage_->packets; }

void Inbox::count_overflow() const {
  tpacket_stats since_last{};
  socklen_t size = sizeof since_last;
  if (::getsockopt(socket_, SOL_PACKET, PACKET_STATISTICS, &since_last, &size) == 0) {
    traffic_.dropped += since_last.tp_drops;
  }
}

}  // namespace verbena::roce
