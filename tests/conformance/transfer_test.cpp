// What an RC connection moves, and what its completions say.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

constexpr std::uint32_t an_immediate = 0xa1b2'c3d4;

/// Runs one request between offset 100 of the two regions, and checks both completions whole.
void check_transfer(Pair& pair, Opcode opcode, std::uint32_t length) {
  Side &a = pair.a, &b = pair.b;
  const bool reading = opcode == Opcode::read;
  const Side &source = reading ? b : a, &target = reading ? a : b;
  const Bytes payload = pattern(length + 1, length + raw(opcode));
  source.mr->write(100, payload);
  target.mr->write(99, Bytes(length + 2));

  SendWr wr = rdma_wr(opcode, 0xfeed'0000'0000'0001, {a.sge(100, length)}, b.mr->remote(100));
  wr.wqe.immediate_or_key = an_immediate;
  if (consumes_receive(opcode)) b.receive(0xfeed'0000'0000'0002, {b.sge(100, length + 1)});
  a.post(wr);

  const abi::Cqe sent = a.expect(0xfeed'0000'0000'0001);
  CHECK(sent.qp == a.qp->handle());
  CHECK(sent.opcode == (reading ? 2U : is_write(opcode) ? 1U : 0U));
  CHECK(sent.byte_len == length);
  CHECK(sent.port_num == abi::port);
  if (consumes_receive(opcode)) {
    const abi::Cqe received = b.expect(0xfeed'0000'0000'0002);
    CHECK(received.qp == b.qp->handle());
    CHECK(received.opcode == (is_write(opcode) ? 129U : 128U));
    CHECK(received.byte_len == length);
    CHECK(received.wc_flags == (has_immediate(opcode) ? abi::cqe_immediate : 0));
    CHECK(received.imm_data == (has_immediate(opcode) ? an_immediate : 0));
    CHECK(received.src_qp == a.qp->number());
    CHECK(received.pkey_index == 0);
    CHECK(received.port_num == abi::port);
  }
  CHECK(target.holds(100, {payload.begin(), payload.end() - 1}));
  CHECK(target.holds(99, Bytes(1)));
  CHECK(target.holds(100 + length, Bytes(1)));
}

constexpr std::array transfer_opcodes{Opcode::send, Opcode::send_with_immediate, Opcode::write,
                                      Opcode::write_with_immediate, Opcode::read};

/// SGEs of these lengths, apart from each other and in falling order.
Sges spread(const Side& side, const std::vector<std::uint32_t>& lengths) {
  Sges sges;
  std::size_t offset = side.mr->length();
  for (const std::uint32_t length : lengths) {
    offset -= length + 3;
    sges.push_back(side.sge(offset, length));
  }
  return sges;
}

Bytes gather(const Side& side, const Sges& sges) {
  Bytes bytes;
  for (const abi::Sge& sge : sges) {
    const Bytes piece = side.mr->read(sge.address - side.mr->remote().address, sge.length);
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  }
  return bytes;
}

}  // namespace

TEST_CASE("each opcode moves exactly its bytes at the sizes around the MTU") {
  const Mtu mtu = GENERATE(Mtu::bytes_256, Mtu::bytes_1024, Mtu::bytes_4096);
  const std::uint8_t gid_index = GENERATE(ipv4_index, ipv6_index);
  Pair pair;
  const Mtu usable = std::min(mtu, static_cast<Mtu>(must(pair.a.guest().query_port()).active_mtu));
  must(connect(*pair.a.qp, *pair.b.qp, {.gid_index = gid_index, .mtu = usable}));
  const std::uint32_t edge = bytes_of(usable);
  for (const Opcode opcode : transfer_opcodes) {
    for (const std::uint32_t length : {0U, 1U, edge - 1, edge, edge + 1, 2 * edge + 1}) {
      CAPTURE(raw(opcode), length, edge, gid_index);
      check_transfer(pair, opcode, length);
    }
  }
  pair.b.expect_no_completion();
  pair.b.expect_no_event();
}

TEST_CASE("a message of many slices arrives whole") {
  const Layout layout = GENERATE(Layout::contiguous, Layout::scattered);
  Connected pair({.mr = {.length = mebibyte + page_size, .layout = layout, .page_offset = 123}});
  for (const Opcode opcode : transfer_opcodes) {
    check_transfer(pair, opcode, mebibyte / backend_traits().slowness + 1);
  }
}

TEST_CASE("any layout of SGEs gathers and scatters in order") {
  using Lengths = std::vector<std::uint32_t>;
  const std::vector<Lengths> layouts{
      {8000}, {1, 7998, 1}, {0, 4000, 0, 0, 4000, 0}, {4097, 3903}, Lengths(16, 500)};
  Connected pair({.qp = {.send_sges = 16, .receive_sges = 16}});
  Side &a = pair.a, &b = pair.b;
  std::uint32_t seed = 0;
  for (const Lengths& ours : layouts) {
    const Sges local = spread(a, ours);
    a.mr->write(48 * kibibyte, pattern(16 * kibibyte, ++seed));
    for (const Lengths& theirs : layouts) {
      CAPTURE(ours, theirs);
      b.mr->write(0, Bytes(b.mr->length()));
      b.receive(1, spread(b, theirs));
      a.post(send_wr(2, local));
      CHECK(b.expect(1).byte_len == 8000);
      a.expect(2);
      CHECK((gather(b, spread(b, theirs)) == gather(a, local)));
    }
    a.post(write_wr(3, local, b.mr->remote()));
    a.expect(3);
    CHECK(b.holds(0, gather(a, local)));

    b.mr->write(0, pattern(8000, ++seed));
    a.post(read_wr(4, local, b.mr->remote()));
    a.expect(4);
    CHECK(b.holds(0, gather(a, local)));
  }
}

TEST_CASE("the SGEs of one request may lie in different regions") {
  Connected pair;
  const auto other = must(Mr::create(pair.a.pd()));
  pair.a.mr->write(0, pattern(10, 1));
  other->write(0, pattern(20, 2));
  pair.a.post(write_wr(1, {pair.a.sge(0, 10), other->sge(0, 20)}, pair.b.mr->remote()));
  pair.a.expect(1);
  CHECK(pair.b.holds(0, pattern(10, 1)));
  CHECK(pair.b.holds(10, pattern(20, 2)));
}

TEST_CASE("a request with no SGE needs no key") {
  Connected pair;
  const Remote junk{0xdead'beef'0000, 0x1234'5678};
  pair.b.receive(1);
  pair.b.receive(2);
  pair.a.post(send_wr(3));
  pair.a.post(write_wr(4, {}, junk));
  pair.a.post(read_wr(5, {}, junk));
  pair.a.post(write_wr(6, {}, junk).with_immediate(7));
  for (const std::uint64_t id : {3, 4, 5, 6}) pair.a.expect(id);
  CHECK(pair.b.expect(1).byte_len == 0);
  CHECK(pair.b.expect(2).imm_data == 7);
}

TEST_CASE("an unsignalled request frees its slot with no completion, unless all are signalled") {
  const bool signal_all = GENERATE(false, true);
  Connected pair({.qp = {.send_depth = 4, .signal_all = signal_all}});
  for (std::uint64_t id = 0; id < 40; ++id) {
    SendWr wr = write_wr(id, {pair.a.sge(0, 8)}, pair.b.mr->remote());
    const bool signalled = id % 4 == 3;
    pair.a.post(signalled ? wr : wr.unsignalled());
    if (signalled || signal_all) pair.a.expect(id);
  }
  pair.a.expect_no_completion();
  CHECK(pair.a.stats().writes == 40);
}

TEST_CASE("a slot is free by the time that its completion shows, in rings of one entry") {
  Connected pair({.cq_entries = 1, .qp = {.send_depth = 1, .receive_depth = 1}});
  for (int round = 0; round < 100; ++round) pair.expect_traffic();
}

TEST_CASE("full rings of many pages complete in order under one doorbell") {
  const std::uint32_t depth = 4096 / std::bit_ceil(backend_traits().slowness);
  Connected pair({.cq_entries = depth, .qp = {.send_depth = depth, .receive_depth = depth}});
  std::vector<SendWr> sends;
  std::vector<ReceiveWr> receives;
  for (std::size_t i = 0; i < depth; ++i) {
    sends.push_back(send_wr(i, {pair.a.sge(i * 4, 4)}));
    receives.push_back({i, {pair.b.sge(i * 4, 4)}});
  }
  for (std::uint32_t lap = 0; lap < 3; ++lap) {
    pair.a.mr->write(0, pattern(depth * 4, lap));
    REQUIRE(pair.b.qp->post(receives) == depth);
    REQUIRE(pair.a.qp->post(sends) == depth);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < depth; ++i) {
      for (const abi::Cqe& cqe : {must(pair.a.cq().wait()), must(pair.b.cq().wait())}) {
        if (cqe.wr_id != i || cqe.status != 0) ++wrong;
      }
    }
    CHECK(wrong == 0);
    CHECK(pair.b.holds(0, pattern(depth * 4, lap)));
  }
}

TEST_CASE("a send does not pass the write before it") {
  const std::size_t length = mebibyte / backend_traits().slowness;
  Connected pair({.mr = {.length = length}});
  pair.a.mr->write(0, pattern(length));
  pair.b.receive(1);
  pair.a.post(write_wr(2, {pair.a.sge(0, length)}, pair.b.mr->remote()).unsignalled());
  pair.a.post(send_wr(3));
  pair.b.expect(1);
  CHECK(pair.b.holds(0, pattern(length)));
  pair.a.expect(3);
}

TEST_CASE("a fenced write carries what the read before it fetched") {
  const std::size_t length = 256 * kibibyte / backend_traits().slowness;
  Connected pair({.mr = {.length = 2 * length}});
  pair.b.mr->write(0, pattern(length));
  const Sges buffer{pair.a.sge(0, length)};
  const std::array list{read_wr(1, buffer, pair.b.mr->remote()),
                        write_wr(2, buffer, pair.b.mr->remote(length)).with_flags(abi::send_fence)};
  REQUIRE(pair.a.qp->post(list) == 2);
  pair.a.expect(1);
  pair.a.expect(2);
  CHECK(pair.b.holds(length, pattern(length)));
}

TEST_CASE("a receive counts even if its doorbell was never rung") {
  Connected pair({}, {.rnr_retry = 0});
  if (!applies(&Traits::own_responder)) return;
  pair.b.qp->stage(ReceiveWr{1});
  pair.b.qp->publish_receives();
  pair.a.post(send_wr(2));
  pair.a.expect(2);
  pair.b.expect(1);
}

TEST_CASE("a guest reaches itself") {
  const auto site = make_site();
  Side one(*site, 0);
  one.mr->write(0, pattern(5000));

  SECTION("from one process to another") {
    const Process other = must(Process::start(one.guest()));
    const auto mr = must(Mr::create(*other.pd, {.length = 5000}));
    const auto qp = must(other.create_qp());
    must(connect(*one.qp, *qp));
    REQUIRE(qp->post(ReceiveWr{1, {mr->sge(0, 5000)}}));
    one.post(send_wr(2, {one.sge(0, 5000)}));
    expect_completion(*other.cq, 1);
    one.expect(2);
    CHECK((mr->read(0, 5000) == pattern(5000)));
  }
  SECTION("on a QP that is its own peer") {
    must(connect(*one.qp, one.address(), one.qp->number()));
    one.post(write_wr(1, {one.sge(0, 5000)}, one.mr->remote(5000)));
    one.expect(1);
    CHECK(one.holds(5000, pattern(5000)));
  }
}

TEST_CASE("the kernel moves data by guest address, and learns the network type") {
  const std::uint8_t gid_index = GENERATE(ipv4_index, ipv6_index);
  Connected pair({.privilege = Privilege::kernel}, {.gid_index = gid_index});
  const auto from = must(Mr::create_dma(pair.a.pd(), {.length = 9000, .access = {}}));
  const auto to = must(Mr::create_dma(pair.b.pd(), {.length = 9000, .page_offset = 77}));
  from->write(0, pattern(9000));
  pair.b.receive(1, {to->sge(0, 9000)});
  pair.a.post(send_wr(2, {from->sge(0, 9000)}));
  const abi::Cqe cqe = pair.b.expect(1);
  pair.a.expect(2);
  CHECK(cqe.wc_flags == 0);
  CHECK(cqe.network_hdr_type == raw(network_of(gid_index == ipv4_index)));
  CHECK((to->read(0, 9000) == pattern(9000)));
}

TEST_CASE("what the stock provider passes on unchecked still works", "[pvrdma]") {
  Connected pair;
  SendWr wr = send_wr(2, {pair.a.sge(0, 8)});
  SECTION("the inline flag with a good key") { wr.with_flags(abi::send_inline); }
  SECTION("a send with invalidate that lost its key") {
    wr.wqe.opcode = abi::user_send_with_invalidate;
  }
  SECTION("old data in the fields that a send does not use") {
    wr.wqe.reserved = wr.wqe.immediate_or_key = ~0U;
    std::memset(&wr.wqe.datagram, 0xff, sizeof wr.wqe.datagram);
  }
  pair.a.mr->write(0, pattern(8));
  pair.b.receive(1, {pair.b.sge(0, 8)});
  pair.a.post(wr);
  pair.a.expect(2);
  CHECK(pair.b.expect(1).wc_flags == 0);
  CHECK(pair.b.holds(0, pattern(8)));
}

TEST_CASE("the counters say what moved") {
  Connected pair;
  pair.expect_traffic();
  pair.a.post(write_wr(1, {pair.a.sge(0, 1000)}, pair.b.mr->remote()));
  pair.a.post(read_wr(2, {pair.a.sge(1000, 300)}, pair.b.mr->remote()));
  pair.a.expect(1);
  pair.a.expect(2);
  const verbena_stats a = pair.a.stats(), b = pair.b.stats();
  CHECK(std::vector{a.sends, a.writes, a.reads, a.completions, b.receives, b.completions} ==
        std::vector<std::uint64_t>{1, 1, 1, 3, 1, 1});
  CHECK(a.bytes_sent == 1064);
  CHECK(a.bytes_received == 300);
  CHECK(a.error_completions + a.pending_sends + b.pending_receives == 0);
  if (!backend_traits().own_responder) return;
  CHECK(b.bytes_received == 1064);
  CHECK(b.bytes_sent == 300);
}

}  // namespace verbena::conformance
