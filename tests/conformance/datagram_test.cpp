// UD QPs.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

TEST_CASE("a datagram comes after the network header of its IP version") {
  const std::uint8_t gid_index = GENERATE(ipv4_index, ipv6_index);
  const Privilege privilege = GENERATE(Privilege::user, Privilege::kernel);
  Datagrams pair({.privilege = privilege});
  Side &a = pair.a, &b = pair.b;
  const std::uint32_t mtu = bytes_of(static_cast<Mtu>(must(a.guest().query_port()).active_mtu));
  for (const std::uint32_t length : {0U, 1U, mtu - 1, mtu}) {
    for (const bool immediate : {false, true}) {
      CAPTURE(gid_index, length, immediate);
      a.mr->write(0, pattern(length, length));
      b.mr->write(0, pattern(network_header_size));
      b.receive(1, {b.sge(0, 7), b.sge(7, 33 + length)});
      SendWr wr = send_wr(2, {a.sge(0, length)});
      if (immediate) wr.with_immediate(0xcafe'f00d);
      a.post(wr.to(b.address(gid_index), b.qp->number(), test_qkey));

      CHECK(a.expect(2).opcode == raw(CompletionOpcode::send));
      const abi::Cqe cqe = b.expect(1);
      CHECK(cqe.qp == b.qp->handle());
      CHECK(cqe.opcode == raw(CompletionOpcode::receive));
      CHECK(cqe.byte_len == network_header_size + length);
      CHECK(cqe.src_qp == a.qp->number());
      CHECK(cqe.wc_flags == (abi::cqe_grh | (immediate ? abi::cqe_immediate : 0) |
                             (privilege == Privilege::kernel ? abi::cqe_network_type : 0)));
      CHECK(cqe.imm_data == (immediate ? 0xcafe'f00d : 0));
      CHECK(cqe.network_hdr_type == raw(network_of(gid_index == ipv4_index)));
      CHECK(cqe.port_num == abi::port);
      CHECK(b.holds(network_header_size, pattern(length, length)));
      check_network_header(b.mr->read(0, network_header_size), a.guest().gid(gid_index),
                           b.guest().gid(gid_index));
    }
  }
}

TEST_CASE("a datagram finds the receive that was posted just before it") {
  Datagrams pair({.privilege = Privilege::kernel});
  const bool shared = GENERATE(false, true);
  const auto srq = must(Srq::create(pair.b.pd()));
  const auto qp =
      must(pair.b.process.create_qp({.type = QpType::ud, .srq = shared ? srq.get() : nullptr}));
  must(open_datagrams(*qp, test_qkey));
  // Each is far from the last, since a host NIC must first register such memory.
  const auto dma = must(Mr::create_dma(pair.b.pd(), {.length = 8 * mebibyte}));
  for (std::uint64_t id = 0; id < 8; ++id) {
    const ReceiveWr receive{id, {dma->sge(id * mebibyte, network_header_size)}};
    REQUIRE((shared ? srq->post(receive) : qp->post(receive)));
    pair.a.post(send_wr(id).to(pair.b.address(), qp->number(), test_qkey));
    pair.a.expect(id);
    pair.b.expect(id);
  }
}

TEST_CASE("the network header carries the sender's hop limit, class and flow label") {
  Datagrams pair;
  const std::uint32_t label = backend_traits().own_responder ? 0x12345 : 0;
  const auto header_from = [&](std::uint8_t gid_index) {
    Address address = pair.b.address(gid_index);
    address.hop_limit = 9;
    address.traffic_class = 0xa8;
    address.flow_label = label;
    pair.b.receive(1, {pair.b.sge(0, 40)});
    pair.a.post(send_wr(2).to(address, pair.b.qp->number(), test_qkey).unsignalled());
    pair.b.expect(1);
    return pair.b.mr->as<std::array<std::uint8_t, 40>>();
  };
  // Linux rxe gives an address handle the hop limit of its route, and has no flow labels.
  const int hops = backend_traits().rxe_responder ? 64 : 9;
  const auto ipv4 = header_from(ipv4_index);
  CHECK(std::vector<int>{ipv4[21], ipv4[28]} == std::vector{0xa8, hops});
  const auto ipv6 = header_from(ipv6_index);
  CHECK(std::uint32_t(ipv6[0] << 24 | ipv6[1] << 16 | ipv6[2] << 8 | ipv6[3]) ==
        (0x6a80'0000 | label));
  CHECK(ipv6[7] == hops);
}

TEST_CASE("a datagram that cannot be delivered is lost, and its sender goes on") {
  Datagrams pair;
  Side &a = pair.a, &b = pair.b;
  const auto connected = must(b.process.create_qp());
  const auto idle = must(b.process.create_qp({.type = QpType::ud}));
  must(connect(*connected, a.address(), a.qp->number()));
  REQUIRE(connected->post(ReceiveWr{8, {b.sge(0, 100)}}));
  Address nobody = b.address();
  nobody.gid.bytes[15] ^= 0x40;

  SendWr lost = send_wr(1, {a.sge(0, 1)});
  SECTION("the wrong Q_Key") { lost.to(b.address(), b.qp->number(), test_qkey + 1); }
  SECTION("no such QP") { lost.to(b.address(), 0xab'cdef, test_qkey); }
  SECTION("an RC QP") { lost.to(b.address(), connected->number(), test_qkey); }
  SECTION("a QP in RESET") { lost.to(b.address(), idle->number(), test_qkey); }
  SECTION("no such GID") { lost.to(nobody, b.qp->number(), test_qkey); }

  b.receive(2, {b.sge(0, 100)});
  a.post(lost);
  a.post(pair.to_b(send_wr(3, {a.sge(0, 2)})));
  a.expect(1);
  a.expect(3);
  CHECK(b.expect(2).byte_len == network_header_size + 2);
  b.expect_no_completion();
}

TEST_CASE("a datagram that finds no receive is dropped and counted") {
  if (!applies(&Traits::own_responder)) return;
  Datagrams pair;
  pair.a.post(pair.to_b(send_wr(1)));
  pair.a.expect(1);
  pair.b.expect_count(&verbena_stats::dropped, 1);
  pair.b.receive(2, {pair.b.sge(0, 100)});
  pair.b.expect_no_completion();
  pair.b.expect_state(QpState::rts);
}

TEST_CASE("a Q_Key with its top bit set stands for the sender's own") {
  Datagrams pair;
  pair.b.receive(1, {pair.b.sge(0, 40)});
  pair.a.post(send_wr(2).to(pair.b.address(), pair.b.qp->number(), 0x8000'0000));
  pair.a.expect(2);
  pair.b.expect(1);
}

TEST_CASE("a receive with no room for the header and the datagram fails") {
  Datagrams pair;
  Side &a = pair.a, &b = pair.b;
  a.mr->write(0, pattern(10));
  b.receive(1, {b.sge(0, network_header_size + 9)});
  a.post(pair.to_b(send_wr(2, {a.sge(0, 10)})));
  a.expect(2);
  if (backend_traits().own_responder) {
    b.expect(1, Fault::receive_too_short);
  } else {
    // The rxe of Linux 6.1 fails the receive too. That of 6.12 keeps it for a datagram that fits.
    a.post(pair.to_b(send_wr(3, {a.sge(0, 8)})));
    a.expect(3);
    const abi::Cqe cqe = must(b.cq().wait());
    CHECK(cqe.wr_id == 1);
    if (cqe.status == raw(Status::success)) {
      CHECK(cqe.byte_len == network_header_size + 8);
    } else {
      CHECK(cqe.status == raw(Status::local_length));
    }
  }
  CHECK(b.holds(network_header_size + 9, Bytes(1)));
  a.expect_state(QpState::rts);
}

TEST_CASE("a failed datagram takes its QP to SQE, which still receives and can return to RTS") {
  Datagrams pair;
  Side &a = pair.a, &b = pair.b;
  const std::uint32_t mtu = bytes_of(static_cast<Mtu>(must(a.guest().query_port()).active_mtu));
  SendWr bad = pair.to_b(send_wr(1, {a.sge(0, 8)})).unsignalled();
  Fault fault = Fault::bad_source_gid;
  SECTION("over the MTU") {
    bad.sges[0].length = mtu + 1;
    fault = Fault::message_too_long;
  }
  SECTION("a bad key") {
    bad.sges[0].lkey ^= 0x4000'0000;
    fault = Fault::unknown_key;
  }
  SECTION("an opcode of RC") {
    bad.wqe.opcode = raw(Opcode::write);
    fault = Fault::unsupported_opcode;
  }
  SECTION("an empty GID index") { bad.wqe.datagram.gid_index = 7; }
  SECTION("a GID index past the table") { bad.wqe.datagram.gid_index = 255; }
  SECTION("a source of the other IP version") { bad.wqe.datagram.gid_index = ipv6_index; }

  a.receive(10, {a.sge(100, 40)});
  b.receive(11, {b.sge(0, 40)});
  a.post(bad);
  a.post(pair.to_b(send_wr(2)));
  a.expect(1, fault);
  a.expect(2, Fault::flushed);
  a.expect_state(QpState::sqe);

  b.post(send_wr(3).to(a.address(), a.qp->number(), test_qkey).unsignalled());
  a.expect(10);
  must(a.qp->modify({QpField::state, QpField::current_state},
                    {.state = raw(QpState::rts), .current_state = raw(QpState::sqe)}));
  a.post(pair.to_b(send_wr(4)));
  a.expect(4);
  b.expect(11);
}

}  // namespace verbena::conformance
