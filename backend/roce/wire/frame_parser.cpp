#include "backend/roce/wire/frame_parser.hpp"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "backend/network_header.hpp"
#include "backend/roce/wire/icrc.hpp"

namespace verbena::roce {
namespace {

/// Stands for each RC opcode that the device lacks: a request of which only the BTH can be read.
constexpr WireOpcode unknown_request{0x1f, PacketKind::request, Opcode::send, true, true};

struct Envelope {
  Path path;
  Bytes network;  // the IP and UDP headers
  Bytes body;     // what UDP carries
};

/// Reads fields in turn, from bytes whose number was checked.
class FieldReader {
 public:
  explicit FieldReader(const std::byte* at) : at_(at) {}

  template <class T, std::size_t size = sizeof(T)>
  T take() {
    return static_cast<T>(load_big<size>(std::exchange(at_, at_ + size)));
  }

 private:
  const std::byte* at_;
};

std::optional<Envelope> open_ipv4(Bytes ip) {
  if (ip.size() < ipv4_size + udp_size) return std::nullopt;
  const std::size_t length = load_big<2>(&ip[2]);
  const bool is_fragment = (load_big<2>(&ip[6]) & (IP_MF | IP_OFFMASK)) != 0;
  // RoCEv2 allows no IP options.
  if (load_big<1>(&ip[0]) != 0x45 || length < ipv4_size + udp_size || length > ip.size() ||
      is_fragment || load_big<1>(&ip[9]) != IPPROTO_UDP ||
      internet_sum(ip.first(ipv4_size)) != 0xffff) {
    return std::nullopt;
  }
  return Envelope{{.source = Gid::from_address(ip.subspan(12, 4)),
                   .destination = Gid::from_address(ip.subspan(16, 4)),
                   .hop_limit = static_cast<std::uint8_t>(ip[8]),
                   .traffic_class = static_cast<std::uint8_t>(ip[1])},
                  ip.first(ipv4_size + udp_size),
                  ip.first(length).subspan(ipv4_size + udp_size)};
}

std::optional<Envelope> open_ipv6(Bytes ip) {
  if (ip.size() < ipv6_size + udp_size) return std::nullopt;
  const auto flow = static_cast<std::uint32_t>(load_big<4>(&ip[0]));
  const std::size_t length = ipv6_size + load_big<2>(&ip[4]);
  if (flow >> 28 != 6 || length < ipv6_size + udp_size || length > ip.size() ||
      load_big<1>(&ip[6]) != IPPROTO_UDP) {
    return std::nullopt;
  }
  Path path{.flow_label = flow & 0xf'ffff,
            .hop_limit = static_cast<std::uint8_t>(ip[7]),
            .traffic_class = static_cast<std::uint8_t>(flow >> 20)};
  std::memcpy(path.source.bytes.data(), &ip[8], sizeof(Gid));
  std::memcpy(path.destination.bytes.data(), &ip[24], sizeof(Gid));
  // These would pass for IPv4 addresses, which a firewall has not seen as such.
  if (path.source.is_ipv4() || path.destination.is_ipv4()) return std::nullopt;
  return Envelope{path, ip.first(ipv6_size + udp_size),
                  ip.first(length).subspan(ipv6_size + udp_size)};
}

std::optional<Envelope> open_envelope(Bytes frame) {
  if (frame.size() < ethernet_size) return std::nullopt;
  const std::uint64_t type = load_big<2>(&frame[ethernet_size - 2]);
  if (type != ETHERTYPE_IP && type != ETHERTYPE_IPV6) return std::nullopt;
  const auto envelope =
      (type == ETHERTYPE_IP ? open_ipv4 : open_ipv6)(frame.subspan(ethernet_size));
  if (!envelope) return std::nullopt;
  const Bytes udp = envelope->network.last(udp_size);
  const bool is_ours = load_big<2>(&udp[2]) == udp_port &&
                       load_big<2>(&udp[4]) == udp_size + envelope->body.size() &&
                       envelope->path.source.is_unicast();
  return is_ours ? envelope : std::nullopt;
}

void read_extended_headers(const WireOpcode& wire, FieldReader fields, Packet& packet) {
  Operation& operation = packet.operation;
  if (has_xrc_header(packet)) {
    const std::uint32_t handle = (fields.take<std::uint32_t>() & mask_24_bits) - first_srq_number;
    operation.xrc_srq = std::min<std::uint32_t>(handle, UINT16_MAX);  // which no SRQ has
  }
  if (wire.has_datagram_header()) {
    packet.qkey = fields.take<std::uint32_t>();
    packet.source = QpNumber{fields.take<std::uint32_t>() & mask_24_bits};
  }
  if (wire.has_rdma_header() || wire.has_atomic_header()) {
    operation.remote_address = fields.take<std::uint64_t>();
    operation.remote_key = fields.take<MemoryKey>();
  }
  if (wire.has_rdma_header()) operation.length = fields.take<std::uint32_t>();
  if (wire.has_atomic_header()) {
    const auto swap_or_add = fields.take<std::uint64_t>();
    const auto compare = fields.take<std::uint64_t>();
    operation.length = sizeof(std::uint64_t);
    operation.swap = swap_or_add;
    operation.compare_or_add = wire.opcode == Opcode::fetch_add ? swap_or_add : compare;
  }
  if (wire.has_ack_header()) {
    packet.syndrome = fields.take<std::uint8_t>();
    packet.msn = fields.take<std::uint32_t, 3>();
  }
  if (wire.has_original()) packet.original = fields.take<std::uint64_t>();
  if (wire.has_immediate()) operation.immediate = htonl(fields.take<std::uint32_t>());
  if (wire.has_invalidate()) operation.remote_key = fields.take<MemoryKey>();
}

/// What can be told of the payload's length with no knowledge of the QP.
bool payload_fits(const WireOpcode& wire, const ReceivedPacket& packet) {
  const std::size_t size = packet.payload.size();
  if (!wire.has_payload()) return size == 0;
  if (size > largest_payload) return false;
  if (!wire.last && size < bytes_of(Mtu::bytes_256)) return false;
  if (!wire.has_rdma_header()) return true;
  return wire.last ? size == packet.operation.length : size < packet.operation.length;
}

bool parse_packet(const Envelope& envelope, std::size_t place, Bytes bytes,
                  ReceivedPacket& packet) {
  if (bytes.size() < bth_size + icrc_size || bytes.size() % 4 != 0) return false;
  FieldReader fields(bytes.data());
  const auto code = fields.take<std::uint8_t>();
  packet.unreliable = is_unreliable_connected(code);
  packet.xrc = is_xrc(code);
  const std::uint8_t as_in_rc = code - (packet.unreliable ? uc_bit : packet.xrc ? xrc_bits : 0);
  const WireOpcode* wire = find_opcode(as_in_rc);
  if (wire == nullptr && is_reliable_connected(as_in_rc)) wire = &unknown_request;
  const auto flags = fields.take<std::uint8_t>();
  const std::size_t padding = flags >> 4 & 3;
  const unsigned version = flags & 0xf;
  // A limited member of the default partition may talk to a full one.
  const bool in_partition = (fields.take<std::uint16_t>() | 0x8000) == default_pkey;
  if (wire == nullptr || version != 0 || !in_partition) return false;
  packet.kind = wire->kind;
  const std::size_t headers_size =
      wire->headers_size() + (has_xrc_header(packet) ? xrc_header_size : 0);
  if (bytes.size() < headers_size + padding + icrc_size) return false;

  const Bytes padded = bytes.subspan(headers_size, bytes.size() - headers_size - icrc_size);
  Icrc icrc(envelope.network, place, bytes.size(), bytes.first(headers_size));
  icrc.add(padded);
  if (!std::equal(bytes.end() - icrc_size, bytes.end(), icrc.bytes().begin())) return false;

  packet.first = wire->first;
  packet.last = wire->last;
  packet.destination = QpNumber{fields.take<std::uint32_t>() & mask_24_bits};
  packet.wants_ack = (fields.take<std::uint8_t>() & wants_ack_bit) != 0;
  packet.psn = fields.take<std::uint32_t, 3>();
  packet.path = envelope.path;
  packet.payload = padded.first(padded.size() - padding);
  packet.operation.opcode = wire->opcode;
  packet.operation.solicited = (flags & solicited_bit) != 0;
  read_extended_headers(*wire, fields, packet);
  if (wire->has_datagram_header()) packet.operation.length = packet.payload.size();
  packet.malformed = wire == &unknown_request || !payload_fits(*wire, packet);
  return !packet.malformed || packet.kind == PacketKind::request;
}

}  // namespace

std::size_t parse_frame(Bytes frame, std::size_t segment_size,
                        std::vector<ReceivedPacket>& packets) {
  const std::optional<Envelope> envelope = open_envelope(frame);
  if (!envelope || envelope->body.empty()) return 1;
  Bytes rest = envelope->body;
  if (segment_size == 0) segment_size = rest.size();
  if ((rest.size() - 1) / segment_size >= most_segments) return 1;

  std::size_t refused = 0;
  for (std::size_t place = 0; !rest.empty(); ++place) {
    const Bytes segment = rest.first(std::min(segment_size, rest.size()));
    rest = rest.subspan(segment.size());
    if (parse_packet(*envelope, place, segment, packets.emplace_back())) continue;
    packets.pop_back();
    ++refused;
  }
  return refused;
}

}  // namespace verbena::roce
