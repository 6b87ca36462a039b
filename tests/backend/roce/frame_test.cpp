#include <random>

#include "backend/roce/wire/frame_parser.hpp"
#include "tests/backend/roce/frames.hpp"
#include "tests/catch.hpp"

namespace verbena::roce_test {
namespace {

using namespace roce;

std::size_t packets_in(const Frame& frame, std::size_t segment_size = 0) {
  std::vector<ReceivedPacket> packets;
  const std::size_t refused = parse_frame(frame, segment_size, packets);
  REQUIRE(refused + packets.size() > 0);
  return std::count_if(packets.begin(), packets.end(),
                       [](const ReceivedPacket& packet) { return !packet.malformed; });
}

Frame example_frame(const Flow& flow, const WireOpcode& wire) {
  const auto [packet, size] = example_of(wire, 256);
  return frame_of(flow, packet, Frame(size, std::byte{0x5a}));
}

TEST_CASE("each opcode's fields come back as they were written") {
  const Flow flow = flow_between(0, 1, GENERATE(true, false));
  for (const WireOpcode& wire : wire_opcodes) {
    CAPTURE(int{wire.code});
    auto [sent, size] = example_of(wire, 1024);
    sent.wants_ack = true;
    sent.syndrome = 0x1f;
    sent.destination = QpNumber{0xabcdef};
    sent.psn = 0xfedcba;
    sent.msn = 0x123456;
    sent.source = QpNumber{0x654321};
    sent.qkey = 0x8001'0002;
    sent.original = 0x0102'0304'0506'0708;
    sent.operation.immediate = 0x0a0b'0c0d;
    sent.operation.remote_key = MemoryKey{0x1122'3344};
    sent.operation.remote_address = 0x8877'6655'4433'2211;
    sent.operation.compare_or_add = 5;
    sent.operation.swap = 6;
    const Frame payload(size, std::byte{7});
    const Frame frame = frame_of(flow, sent, payload);

    std::vector<ReceivedPacket> packets;
    REQUIRE(parse_frame(frame, 0, packets) == 0);
    const ReceivedPacket& got = packets.at(0);
    CHECK(got.path.source == flow.path.source);
    CHECK(got.path.destination == flow.path.destination);
    CHECK(find_opcode(got) == &wire);
    CHECK(got.psn == sent.psn);
    CHECK(frame_of(flow, got, {got.payload.begin(), got.payload.end()}) == frame);
  }
}

TEST_CASE("an XRC packet is RC's, but for its opcode and the SRQ that a request names") {
  const Flow flow = flow_between(0, 1);
  for (const WireOpcode& wire : wire_opcodes) {
    if (wire.kind == PacketKind::datagram) continue;
    CAPTURE(int{wire.code});
    auto [sent, size] = example_of(wire, 256);
    const Frame plain = frame_of(flow, sent, Frame(size));
    Frame expected(transport_of(flow, plain).begin(), transport_of(flow, plain).end());
    expected[0] |= std::byte{0xa0};
    if (wire.kind == PacketKind::request) {
      expected.insert(expected.begin() + bth_size, {{}, {}, std::byte{0x12}, std::byte{0x35}});
    }
    sent.xrc = true;
    sent.operation.xrc_srq = 0x1234;
    const Frame frame = frame_of(flow, sent, Frame(size));
    CHECK(frame == frame_around(flow, expected));

    std::vector<ReceivedPacket> packets;
    REQUIRE(parse_frame(frame, 0, packets) == 0);
    CHECK(frame_of(flow, packets.at(0), Frame(packets.at(0).payload.size())) == frame);
  }
}

TEST_CASE("a frame carries its traffic class, but for the two ECN bits") {
  Flow flow = flow_between(0, 1, GENERATE(true, false));
  const auto [asked, sent] = GENERATE(table<int, int>({{106, 104}, {1, 0}, {255, 252}, {96, 96}}));
  flow.path.traffic_class = asked;
  std::vector<ReceivedPacket> packets;
  const Frame frame = frame_of(flow, {});
  REQUIRE(parse_frame(frame, 0, packets) == 0);
  CHECK(int{packets.at(0).path.traffic_class} == sent);
}

TEST_CASE("a frame cut at any length is refused") {
  const Flow flow = flow_between(0, 1, GENERATE(true, false));
  for (const WireOpcode& wire : wire_opcodes) {
    Frame frame = example_frame(flow, wire);
    while (!frame.empty()) {
      frame = Frame(frame.begin(), frame.end() - 1);
      REQUIRE(packets_in(frame) == 0);
    }
  }
}

TEST_CASE("a flipped bit is noticed, unless a router may change it") {
  const Flow flow = flow_between(0, 1, false);
  const Frame good = example_frame(flow, *find_opcode(0x0b));
  std::vector<std::size_t> unnoticed;
  for (std::size_t at = ethernet_size; at < good.size(); ++at) {
    Frame frame = good;
    frame[at] ^= std::byte{1};
    if (packets_in(frame) == 1) unnoticed.push_back(at - ethernet_size);
  }
  // Traffic class and flow label, hop limit, UDP checksum, congestion marks.
  CHECK(unnoticed == std::vector<std::size_t>{0, 1, 2, 3, 7, 46, 47, 52});
}

TEST_CASE("a bare header is a packet only for the opcodes that need nothing more") {
  std::vector<int> taken;
  for (int code = 0; code < 256; ++code) {
    std::array<std::byte, bth_size> header{};
    store_big<4>(header.data(), static_cast<std::uint32_t>(code) << 24 | default_pkey);
    if (packets_in(frame_around(flow_between(0, 1), header)) == 1) taken.push_back(code);
  }
  CHECK(taken == std::vector{0x02, 0x04, 0x08, 0x22, 0x24, 0x28});
}

TEST_CASE(
    "an unknown opcode is passed on to be refused only if it is reliable and its ICRC is right") {
  std::vector<int> passed;
  for (int code = 0; code < 256; ++code) {
    if (find_opcode(code) != nullptr || (code >= 0x20 && code <= 0x2b)) continue;  // or UC has it
    if (is_xrc(code) && find_opcode(code - xrc_bits) != nullptr) continue;
    std::array<std::byte, bth_size + 16> transport{};
    store_big<4>(transport.data(), static_cast<std::uint32_t>(code) << 24 | default_pkey);
    Frame frame = frame_around(flow_between(0, 1), transport);
    std::vector<ReceivedPacket> packets;
    if (parse_frame(frame, 0, packets) != 0) continue;
    passed.push_back(code);
    CHECK(packets.at(0).malformed);
    frame.back() ^= std::byte{1};
    CHECK(parse_frame(frame, 0, packets) == 1);
  }
  CHECK(passed == std::vector{0x15, 0x18, 0x19, 0x1a, 0x1b, 0x1c, 0x1d, 0x1e, 0x1f, 0xb5, 0xb8,
                              0xb9, 0xba, 0xbb, 0xbc, 0xbd, 0xbe, 0xbf});
}

TEST_CASE("foreign partitions, versions and sources are refused") {
  Flow flow = flow_between(0, 1);
  const auto with_flags_and_pkey = [&](std::uint32_t bits) {
    std::array<std::byte, bth_size> header{};
    store_big<4>(header.data(), 0x04U << 24 | bits);
    return packets_in(frame_around(flow, header));
  };
  CHECK(with_flags_and_pkey(0x00'7fff) == 1);
  CHECK(with_flags_and_pkey(0x00'8001) == 0);
  CHECK(with_flags_and_pkey(0x01'ffff) == 0);
  CHECK(with_flags_and_pkey(0x30'ffff) == 0);  // more padding than payload
  flow.path.source = *Gid::parse("224.0.0.1");
  CHECK(with_flags_and_pkey(0x00'ffff) == 0);
}

TEST_CASE("packets of one size travel as a train, which a shorter one ends") {
  const Flow flow = flow_between(0, 1, GENERATE(true, false));
  Frame bytes(4096, std::byte{3});
  const Buffer buffer = buffer_over(bytes);
  FrameBatch batch;
  for (const std::uint32_t size : {4096, 4096, 4096, 100, 100}) {
    REQUIRE(batch.add(flow, {}, {&buffer, 0, size}, true));
  }
  std::vector<Train> trains = take_frames(batch);
  REQUIRE(trains.size() == 2);
  CHECK(trains[1].segment_size == 0);
  CHECK(packets_in(trains[0].frame, trains[0].segment_size) == 4);
  CHECK(packets_in(trains[0].frame, 16) == 0);
  trains[0].frame[6000] ^= std::byte{1};
  CHECK(packets_in(trains[0].frame, trains[0].segment_size) == 3);
}

TEST_CASE("a batch says when it is full, whatever the sizes") {
  std::mt19937 random(GENERATE(range(0U, 8U)));
  Frame bytes(4096);
  const Buffer buffer = buffer_over(bytes);
  const std::uint32_t usual = random() % 4097;
  FrameBatch batch;
  std::size_t added = 0;
  while (batch.add(flow_between(0, 1), {},
                   {&buffer, 0, random() % 40 == 0 ? usual / 2 : usual, random() % 2 == 0}, true)) {
    ++added;
  }
  for (const Train& train : take_frames(batch))
    added -= packets_in(train.frame, train.segment_size);
  CHECK(added == 0);
}

}  // namespace
}  // namespace verbena::roce_test
