// Two devices in two processes, on a wire that is slow, lossy, cut or watched.

#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/backend/roce/bystander.hpp"
#include "tests/backend/roce/network.hpp"
#include "tests/conformance/fixture.hpp"

namespace verbena::roce_test {
namespace {

using namespace conformance;

constexpr Link large_packets{.mtu = Mtu::bytes_4096, .timeout = 17};

/// Drops this share of the frames that leave either end of the wire.
Arrangement loss_of(unsigned percent) {
  std::string rules = "add table netdev loss;";
  for (const char* end : {"wire0", "wire1"}) {
    rules += fmt::format(
        "add chain netdev loss {0} {{ type filter hook egress device {0} priority 0; }};"
        "add rule netdev loss {0} numgen random mod 100 <= {1} drop;",
        end, percent - 1);
  }
  return {fmt::format("nft '{}'", rules), "nft delete table netdev loss"};
}

SideOptions with_room_for(std::size_t length, Settings settings) {
  return {.settings = std::move(settings),
          .cq_entries = 512,
          .qp = {.send_depth = 128, .receive_depth = 128},
          .mr = {.length = 2 * length}};
}

/// Both sides post `count` requests at once, from the first half of a region to the second.
void exchange(Pair& pair, Opcode opcode, std::size_t length, std::uint64_t count) {
  const std::array<std::pair<Side*, Side*>, 2> ways{{{&pair.a, &pair.b}, {&pair.b, &pair.a}}};
  for (const auto& [side, peer] : ways) {
    side->mr->write(0, pattern(length, raw(opcode) + (side == &pair.a ? 100 : 0)));
    for (std::uint64_t id = 0; id < count && is_send(opcode); ++id) {
      side->receive(id, {side->sge(length, length)});
    }
  }
  for (std::uint64_t id = 0; id < count; ++id) {
    for (const auto& [side, peer] : ways) {
      side->post(opcode == Opcode::read
                     ? read_wr(id, {side->sge(length, length)}, peer->mr->remote(0))
                     : rdma_wr(opcode, id, {side->sge(0, length)}, peer->mr->remote(length)));
    }
  }
  for (const auto& [side, peer] : ways) {
    std::uint64_t sent = 0;
    std::uint64_t received = is_send(opcode) ? 0 : count;
    while (sent < count || received < count) {
      const abi::Cqe cqe = must(side->cq().wait());
      REQUIRE(cqe.status == raw(Status::success));
      REQUIRE(cqe.wr_id == (cqe.opcode == raw(CompletionOpcode::receive) ? received++ : sent++));
    }
  }
  for (const auto& [side, peer] : ways) CHECK(side->holds(length, peer->mr->read(0, length)));
}

TEST_CASE("both sides sending 1 MiB at depth 128 through small socket buffers do not deadlock") {
  Connected pair(with_room_for(mebibyte, {{"socket-buffer", "64K"}}), large_packets);
  exchange(pair, Opcode::send, mebibyte, 128);
  CHECK(pair.a.stats().bytes_received == 128 * mebibyte);
}

TEST_CASE("a link that is slower than the device holds it back, and loses nothing") {
  Pair pair(with_room_for(4096, {{"socket-buffer", "8K"}}), with_room_for(4096, {}));
  for (Side* side : {&pair.a, &pair.b}) {
    side->qp = must(side->process.create_qp({QpType::ud, 128, 128}));
    must(open_datagrams(*side->qp, test_qkey));
  }
  const Arrangement slow("tc qdisc add dev wire0 root tbf rate 20mbit burst 10k limit 10m",
                         "tc qdisc delete dev wire0 root");
  for (std::uint64_t id = 0; id < 100; ++id) pair.b.receive(id, {pair.b.sge(0, 8192)});
  for (std::uint64_t id = 0; id < 100; ++id) {
    SendWr datagram = send_wr(id, {pair.a.sge(0, 1024)}).with_immediate(id);
    pair.a.post(datagram.to(pair.b.address(), pair.b.qp->number(), test_qkey));
  }
  for (std::uint64_t id = 0; id < 100; ++id) REQUIRE(pair.b.expect(id).imm_data == id);
  CHECK(pair.a.stats().dropped == 0);
}

TEST_CASE("under loss every byte arrives once and in order") {
  const unsigned percent = GENERATE(1, 10);
  const char* offload = GENERATE("on", "off");
  CAPTURE(percent, offload);
  constexpr std::size_t length = 100'000;
  Connected pair(with_room_for(length, {{"segmentation-offload", offload}}), large_packets);
  const Arrangement loss = loss_of(percent);
  for (const Opcode opcode : {Opcode::send, Opcode::write, Opcode::read}) {
    exchange(pair, opcode, length, 100 / percent);
  }
  pair.b.mr->as<std::uint64_t>() = 0;
  for (std::uint64_t id = 0; id < 128; ++id) {
    pair.a.post(fetch_add_wr(id, pair.a.sge(8 * id, 8), pair.b.mr->remote(), 1));
  }
  for (std::uint64_t id = 0; id < 128; ++id) {
    pair.a.expect(id);
    REQUIRE(pair.a.mr->as<std::uint64_t>(8 * id) == id);
  }
  CHECK(pair.b.mr->as<std::uint64_t>() == 128);
  CHECK(pair.a.stats().retries + pair.b.stats().retries > 0);
}

TEST_CASE("a cut link gives retry-exceeded, and works again when it is mended") {
  Connected pair({}, {.timeout = 15});
  pair.expect_traffic();
  {
    const std::string end = GENERATE("wire0", "wire1");
    const Arrangement cut("ip link set " + end + " down", "ip link set " + end + " up");
    pair.a.post(write_wr(1, {pair.a.sge(0, 50'000)}, pair.b.mr->remote()));
    pair.a.post(send_wr(2));
    pair.a.expect(1, Fault::peer_silent);
    pair.a.expect(2, Fault::flushed);
  }
  for (const Side* side : {&pair.a, &pair.b}) must(side->qp->move_to(QpState::reset));
  must(connect(*pair.a.qp, *pair.b.qp, large_packets));
  pair.expect_traffic();
}

TEST_CASE("memory that its guest keeps changing can be read") {
  Connected pair({}, {.mtu = Mtu::bytes_4096, .timeout = 20, .retry_count = 0});
  const std::jthread changer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ++std::atomic_ref(pair.b.mr->as<std::uint64_t>(2048));
  });
  for (std::uint64_t id = 0; id < 50; ++id) {
    pair.a.post(read_wr(id, {pair.a.sge(0, 32'768)}, pair.b.mr->remote()));
    pair.a.expect(id);
  }
}

void write_capture(const std::filesystem::path& path, const std::vector<Frame>& frames) {
  std::ofstream file(path, std::ios::binary);
  const auto write = [&](const auto& items) {
    const auto bytes = std::as_bytes(std::span(items));
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };
  // The pcap header: magic, version 2.4, two unused words, the longest frame, Ethernet.
  write(std::array<std::uint32_t, 6>{0xa1b2'c3d4, 0x0004'0002, 0, 0, 70'000, 1});
  for (const Frame& frame : frames) {
    const auto size = static_cast<std::uint32_t>(frame.size());
    write(std::array<std::uint32_t, 4>{0, 0, size, size});
    write(frame);
  }
}

/// Brings about each opcode.
void use_every_opcode(Pair& pair, std::uint8_t gid_index) {
  Side& a = pair.a;
  Side& b = pair.b;
  for (const Side* side : {&a, &b}) must(side->qp->move_to(QpState::reset));
  must(connect(*a.qp, *b.qp, {.gid_index = gid_index}));
  a.mr->write(0, pattern(8192));
  const auto carry_out = [&](const SendWr& wr) {
    const bool consumes = consumes_receive(static_cast<Opcode>(wr.wqe.opcode));
    if (consumes) b.receive(0, {b.sge(0, 8192)});
    a.post(wr);
    a.expect(0);
    if (consumes) b.expect(0);
  };
  for (const std::size_t size : {61, 5001}) {
    const Sges from{a.sge(0, size)};
    const auto lent = must(Mr::create_fast(b.pd()));
    b.post(lent->register_wr(0));
    b.expect(0);
    carry_out(send_wr(0, from));
    carry_out(send_wr(0, from).with_immediate(7));
    carry_out(send_wr(0, from).invalidating(lent->rkey()));
    carry_out(write_wr(0, from, b.mr->remote()));
    carry_out(write_wr(0, from, b.mr->remote()).with_immediate(7));
    carry_out(read_wr(0, from, b.mr->remote()));
  }
  carry_out(fetch_add_wr(0, a.sge(0, 8), b.mr->remote(), 1));
  carry_out(compare_swap_wr(0, a.sge(0, 8), b.mr->remote(), 1, 2));

  const auto sender = must(a.process.create_qp({QpType::ud}));
  must(open_datagrams(*sender, test_qkey));
  SendWr datagram = send_wr(0, {a.sge(16, 61)}).to(b.address(gid_index), 99, test_qkey);
  for (int i = 0; i < 2; ++i, datagram.with_immediate(7)) {
    REQUIRE(sender->post(datagram));
    a.expect(0);
  }
}

TEST_CASE("tshark decodes every opcode, and scapy computes the same ICRC") {
  Pair pair({.privilege = Privilege::kernel});
  // The kernel then cuts the trains up, and sums them, as it does for a NIC that cannot.
  const auto offload = [](const char* state) {
    return fmt::format("for end in wire0 wire1; do ethtool -K $end tx {} >/dev/null; done", state);
  };
  const Arrangement no_offload(offload("off"), offload("on"));
  const Bystander watcher = Bystander::beside("wire1");
  std::vector<Frame> frames;
  for (const std::uint8_t gid_index : {ipv4_index, ipv6_index}) {
    use_every_opcode(pair, gid_index);
    pair.b.expect_count(&verbena_stats::dropped, 2 * (gid_index + 1));
    for (Frame& frame : watcher.take()) frames.push_back(std::move(frame));
  }
  const auto path = std::filesystem::temp_directory_path() / fmt::format("roce-{}.pcap", getpid());
  const Arrangement file("true", fmt::format("rm -f '{}'", path.string()));
  write_capture(path, frames);
  CHECK_NOTHROW(run(fmt::format("'{}' '{}'", VERBENA_CAPTURE_JUDGE, path.string())));
}

}  // namespace
}  // namespace verbena::roce_test
