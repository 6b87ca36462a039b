#include "backend/capture/tap.hpp"

#include <net/ethernet.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "backend/roce/wire/offload.hpp"

namespace verbena::capture {
namespace {

/// Of its Ethernet, IP and UDP headers, or 0 if it is no frame that RoCEv2 allows.
std::size_t envelope_size(roce::Bytes frame) {
  using namespace roce;
  if (frame.size() <= ethernet_size) return 0;
  const std::uint64_t type = load_big<2>(&frame[ethernet_size - 2]);
  const bool is_ipv4 = type == ETHERTYPE_IP && load_big<1>(&frame[ethernet_size]) == 0x45;
  const std::size_t size = ethernet_size + (is_ipv4 ? ipv4_size : ipv6_size) + udp_size;
  return (is_ipv4 || type == ETHERTYPE_IPV6) && size + bth_size <= frame.size() ? size : 0;
}

/// Gives a train's packet the lengths, IP id and checksums that the kernel does when it cuts it
/// out.
void finish_segment(std::span<std::byte> frame, std::size_t envelope, std::size_t place) {
  using namespace roce;
  const std::span<std::byte> udp = frame.subspan(envelope - udp_size);
  const std::span<std::byte> ip = frame.first(envelope - udp_size).subspan(ethernet_size);
  const bool is_ipv4 = ip.size() == ipv4_size;
  if (is_ipv4) {
    store_big<2>(&ip[2], ipv4_size + udp.size());
    store_big<2>(&ip[4], load_big<2>(&ip[4]) + place);
    store_big<2>(&ip[10], 0);
    store_big<2>(&ip[10], ~internet_sum(ip));
  } else {
    store_big<2>(&ip[4], udp.size());
  }
  store_big<4>(&udp[4], udp.size() << 16);
  const std::uint16_t sum =
      ~internet_sum(udp, internet_sum(ip.last(is_ipv4 ? 8 : 32), IPPROTO_UDP + udp.size()));
  store_big<2>(&udp[6], sum == 0 ? 0xffff : sum);
}

}  // namespace

bool Tap::choose(std::span<const End> ends) {
  chosen_.clear();
  for (const std::shared_ptr<Capture>& capture : captures_) {
    if (std::ranges::any_of(ends, [&](const End& end) { return capture->wants(end); })) {
      chosen_.push_back(capture.get());
    }
  }
  return !chosen_.empty();
}

bool Tap::record(roce::Bytes frame) {
  bool kept = false;
  for (Capture* capture : chosen_) kept |= capture->record(frame);
  return kept;
}

void Tap::lose(std::uint64_t packets) {
  for (Capture* capture : chosen_) capture->lose(packets);
}

void Tap::received(DeviceId device, roce::Bytes frame, std::size_t segment_size) {
  cut_up({device}, frame, segment_size);
}

void Tap::sent(DeviceId device, QpNumber sender, roce::FrameBatch& batch) {
  const End end{device, sender};
  if (!choose({&end, 1})) return;
  for (std::size_t index = 0; index < batch.frame_count(); ++index) {
    gathered_.clear();
    for (const iovec& piece : batch.pieces_of(index)) {
      const auto* start = static_cast<const std::byte*>(piece.iov_base);
      gathered_.insert(gathered_.end(), start, start + piece.iov_len);
    }
    roce::Offload offload;
    std::memcpy(&offload, gathered_.data(), sizeof offload);
    cut_up(end, std::span(gathered_).subspan(sizeof offload), offload.segment_size);
  }
}

// An end that names no QP is the one that the packet is for.
void Tap::cut_up(End end, roce::Bytes frame, std::size_t segment_size) {
  const std::size_t envelope = envelope_size(frame);
  const auto record_if_wanted = [&](roce::Bytes packet) {
    End known = end;
    if (!end.qp && envelope > 0 && packet.size() >= envelope + roce::bth_size) {
      known.qp = QpNumber{static_cast<std::uint32_t>(load_big<3>(&packet[envelope + 5]))};
    }
    if (choose({&known, 1})) record(packet);
  };
  roce::Bytes rest = frame.subspan(envelope);
  if (envelope == 0 || segment_size == 0 || rest.size() > segment_size * roce::most_segments) {
    return record_if_wanted(frame);
  }
  for (std::size_t place = 0; !rest.empty(); ++place) {
    const roce::Bytes body = rest.first(std::min(segment_size, rest.size()));
    rest = rest.subspan(body.size());
    segment_.resize(envelope + body.size());
    std::ranges::copy(body, std::ranges::copy(frame.first(envelope), segment_.begin()).out);
    finish_segment(segment_, envelope, place);
    record_if_wanted(segment_);
  }
}

}  // namespace verbena::capture
