#include "backend/roce/wire/frame_batch.hpp"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "backend/network_header.hpp"
#include "backend/roce/wire/icrc.hpp"
#include "backend/roce/wire/offload.hpp"

namespace verbena::roce {
namespace {

// What every kernel with UDP segmentation takes in one frame.
constexpr std::size_t longest_train = 64;
constexpr std::size_t largest_train_body = 65'000;

// The kernel's copy should find the payload in the cache, where the ICRC left it.
constexpr std::size_t full_batch_bytes = 100'000;
constexpr std::size_t largest_envelope = sizeof(Offload) + ethernet_size + ipv6_size + udp_size;
constexpr std::size_t own_capacity =
    full_batch_bytes + largest_train_body + FrameBatch::most_frames * largest_envelope;

// A copy is cheaper than small or many pieces. An SGE puts at most two pages in a packet.
constexpr std::size_t largest_copied_payload = 512;
constexpr std::size_t most_gathered_sges = 4;
static_assert(longest_train * (2 * most_gathered_sges + 2) <= IOV_MAX);

constexpr std::uint8_t default_hop_limit = 64;
constexpr std::uint32_t ecn_bits = 0x03;

template <std::size_t size>
std::byte* store_bytes(std::byte* at, const std::uint8_t* bytes) {
  std::memcpy(at, bytes, size);
  return at + size;
}

/// Leaves the lengths and checksums zero.
void write_envelope(std::byte* at, const Flow& flow) {
  const Path& path = flow.path;
  const std::uint8_t hop_limit = path.hop_limit == 0 ? default_hop_limit : path.hop_limit;
  // We never slow down for a congestion mark, so a switch must drop instead (CA17-5, CA17-14).
  const std::uint32_t traffic_class = path.traffic_class & ~ecn_bits;
  at = store_bytes<6>(at, path.destination_mac.data());
  at = store_bytes<6>(at, flow.source_mac.data());
  if (path.source.is_ipv4()) {
    at = store_big<2>(at, ETHERTYPE_IP);
    at = store_big<4>(at, 0x45U << 24 | traffic_class << 16);
    at = store_big<4>(at, IP_DF);  // with id 0, which a packet that is never fragmented may have
    at = store_big<4>(at, std::uint32_t{hop_limit} << 24 | IPPROTO_UDP << 16);
    at = store_bytes<4>(at, &path.source.bytes[12]);
    at = store_bytes<4>(at, &path.destination.bytes[12]);
  } else {
    at = store_big<2>(at, ETHERTYPE_IPV6);
    at = store_big<4>(at, 6U << 28 | traffic_class << 20 | (path.flow_label & 0xf'ffff));
    at = store_big<4>(at, IPPROTO_UDP << 8 | hop_limit);
    at = store_bytes<16>(at, path.source.bytes.data());
    at = store_bytes<16>(at, path.destination.bytes.data());
  }
  at = store_big<2>(at, flow.source_port);
  at = store_big<2>(at, udp_port);
  store_big<4>(at, 0);
}

void write_transport_headers(std::byte* at, const WireOpcode& wire, const Packet& packet,
                             std::size_t padding) {
  const Operation& operation = packet.operation;
  const bool solicited = operation.solicited && wire.last && consumes_receive(wire.opcode);
  at = store_big<1>(at, wire.code | (packet.unreliable ? uc_bit : 0) | (packet.xrc ? xrc_bits : 0));
  at = store_big<1>(at, (solicited ? solicited_bit : 0) | migrated_bit | padding << 4);
  at = store_big<2>(at, default_pkey);
  at = store_big<4>(at, raw(packet.destination) & mask_24_bits);
  at = store_big<1>(at, packet.wants_ack ? wants_ack_bit : 0);
  at = store_big<3>(at, packet.psn);
  if (has_xrc_header(packet)) at = store_big<4>(at, operation.xrc_srq + first_srq_number);
  if (wire.has_datagram_header()) {
    at = store_big<4>(at, packet.qkey);
    at = store_big<4>(at, raw(packet.source));
  }
  if (wire.has_rdma_header() || wire.has_atomic_header()) {
    at = store_big<8>(at, operation.remote_address);
    at = store_big<4>(at, raw(operation.remote_key));
  }
  if (wire.has_rdma_header()) at = store_big<4>(at, operation.length);
  if (wire.has_atomic_header()) {
    const bool adds = wire.opcode == Opcode::fetch_add;
    at = store_big<8>(at, adds ? operation.compare_or_add : operation.swap);
    at = store_big<8>(at, adds ? 0 : operation.compare_or_add);
  }
  if (wire.has_ack_header()) at = store_big<3>(store_big<1>(at, packet.syndrome), packet.msn);
  if (wire.has_original()) store_big<8>(at, packet.original);
  if (wire.has_immediate()) store_big<4>(at, ntohl(operation.immediate));
  if (wire.has_invalidate()) store_big<4>(at, raw(operation.remote_key));
}

}  // namespace

FrameBatch::FrameBatch() : own_(new std::byte[own_capacity]) {}

bool FrameBatch::add(const Flow& flow, const Packet& packet, const Payload& payload,
                     bool may_join) {
  const WireOpcode& wire = *find_opcode(packet);
  const std::size_t padding = -payload.length & 3;
  const std::size_t headers_size =
      wire.headers_size() + (has_xrc_header(packet) ? xrc_header_size : 0);
  const std::size_t size = headers_size + payload.length + padding + icrc_size;
  if (!may_join || !joins_train(flow, size)) {
    if (frames_.size() == most_frames || body_bytes_ >= full_batch_bytes) return false;
    begin_frame(flow, size);
  }
  Frame& frame = frames_.back();
  const std::span<std::byte> headers = append_own(headers_size);
  write_transport_headers(headers.data(), wire, packet, padding);
  Icrc icrc(frame.network, frame.packets++, size, headers);
  frame.body_size += size;
  body_bytes_ += size;

  if (payload.length > largest_copied_payload && !payload.may_change &&
      payload.buffer->segment_count() <= most_gathered_sges) {
    BufferCursor cursor(*payload.buffer, payload.offset);
    for (std::size_t left = payload.length; left > 0;) {
      const std::span<std::byte> piece = cursor.take(left);
      append(piece);
      icrc.add(piece);
      left -= piece.size();
    }
  } else if (payload.length > 0) {
    const std::span<std::byte> copied = append_own(payload.length);
    payload.buffer->read(payload.offset, copied);
    icrc.add(copied);
  }

  const std::span<std::byte> trailer = append_own(padding + icrc_size);
  std::fill_n(trailer.begin(), padding, std::byte{});
  icrc.add(trailer.first(padding));
  std::memcpy(&trailer[padding], icrc.bytes().data(), icrc_size);
  return true;
}

bool FrameBatch::joins_train(const Flow& flow, std::size_t size) const {
  if (frames_.empty()) return false;
  const Frame& frame = frames_.back();
  // A shorter packet ends a train.
  return frame.body_size == frame.packets * frame.segment_size && size <= frame.segment_size &&
         frame.packets < longest_train && frame.body_size + size <= largest_train_body &&
         flow == flow_;
}

void FrameBatch::begin_frame(const Flow& flow, std::size_t size) {
  const std::size_t network_size = (flow.path.source.is_ipv4() ? ipv4_size : ipv6_size) + udp_size;
  flow_ = flow;
  frames_.push_back({.first_piece = pieces_.size(), .segment_size = size});
  const std::span<std::byte> envelope = append_own(sizeof(Offload) + ethernet_size + network_size);
  write_envelope(&envelope[sizeof(Offload)], flow);
  frames_.back().network = envelope.last(network_size);
}

std::span<std::byte> FrameBatch::append_own(std::size_t size) {
  const std::span<std::byte> piece(&own_[own_size_], size);
  own_size_ += size;
  append(piece);
  return piece;
}

void FrameBatch::append(std::span<std::byte> piece) {
  if (pieces_.size() > frames_.back().first_piece) {
    iovec& last = pieces_.back();
    if (static_cast<std::byte*>(last.iov_base) + last.iov_len == piece.data()) {
      last.iov_len += piece.size();
      return;
    }
  }
  pieces_.push_back({piece.data(), piece.size()});
}

void FrameBatch::seal() {
  for (const Frame& frame : frames_) {
    const std::span<std::byte> ip = frame.network.first(frame.network.size() - udp_size);
    std::byte* const udp = ip.data() + ip.size();
    const bool is_ipv4 = ip.size() == ipv4_size;
    const std::uint32_t udp_length = udp_size + frame.body_size;
    store_big<2>(udp + 4, udp_length);
    if (is_ipv4) {
      store_big<2>(&ip[2], ipv4_size + udp_length);
      store_big<2>(&ip[10], ~internet_sum(ip));
    } else {
      store_big<2>(&ip[4], udp_length);
    }

    // RoCEv2 needs no UDP checksum, but segmentation always makes one, from the pseudo header's.
    Offload offload;
    if (frame.packets > 1) {
      const Bytes addresses = ip.last(is_ipv4 ? 8 : 32);
      store_big<2>(udp + 6, internet_sum(addresses, IPPROTO_UDP + udp_length));
      offload = {.flags = Offload::needs_checksum,
                 .kind = Offload::udp_segments,
                 .headers_size = static_cast<std::uint16_t>(ethernet_size + frame.network.size()),
                 .segment_size = static_cast<std::uint16_t>(frame.segment_size),
                 .checksum_start = static_cast<std::uint16_t>(ethernet_size + ip.size()),
                 .checksum_offset = 6};
    }
    std::memcpy(pieces_[frame.first_piece].iov_base, &offload, sizeof offload);
  }
}

std::span<iovec> FrameBatch::pieces_of(std::size_t frame) {
  const std::size_t end =
      frame + 1 < frames_.size() ? frames_[frame + 1].first_piece : pieces_.size();
  return std::span(pieces_).first(end).subspan(frames_[frame].first_piece);
}

void FrameBatch::clear() {
  own_size_ = 0;
  body_bytes_ = 0;
  pieces_.clear();
  frames_.clear();
}

}  // namespace verbena::roce
