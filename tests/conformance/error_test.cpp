// The faults of an RC connection: each side's status, vendor code, flush and event.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

/// Posts `bad`, unsignalled, between a good request and two more. Only the first may succeed.
void expect_failed_send(Pair& pair, SendWr bad, Fault fault) {
  Side& a = pair.a;
  bad.wqe.wr_id = 2;
  const SendWr nothing = write_wr(1, {}, {});
  const SendWr late = write_wr(3, {a.sge(0, 8)}, pair.b.mr->remote(60'000));
  a.mr->write(0, pattern(8));
  const std::array list{nothing, bad.unsignalled(), late, send_wr(4).unsignalled()};
  REQUIRE(a.qp->post(list) == list.size());
  a.expect(1);
  CHECK(a.expect(2, fault).qp == a.qp->handle());
  a.expect(3, Fault::flushed);
  a.expect(4, Fault::flushed);
  a.expect_state(QpState::error);
  a.expect_no_completion();
  CHECK(pair.b.holds(60'000, Bytes(8)));
}

/// A second PD in a side's process, with a region.
struct Foreign {
  explicit Foreign(const Side& side) : pd(must(Pd::create(*side.process.context))) {}
  std::unique_ptr<Pd> pd;
  std::unique_ptr<Mr> mr = must(Mr::create(*pd));
};

}  // namespace

TEST_CASE("a bad buffer fails its request, and the peer sees nothing") {
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  const Remote remote = b.mr->remote();
  const auto expect_bad = [&](const abi::Sge& sge, Fault fault) {
    expect_failed_send(pair, write_wr(0, {a.sge(0, 8), sge}, remote), fault);
  };
  abi::Sge sge = a.sge(0, 8);

  SECTION("a key that was never made") {
    expect_bad({sge.address, 8, 0x7fff'ff00}, Fault::unknown_key);
  }
  SECTION("a key with the wrong low byte") {
    expect_bad({sge.address, 8, sge.lkey ^ 1}, Fault::unknown_key);
  }
  SECTION("the key of a region that is gone, whose handle is in use again") {
    const abi::Sge stale = must(Mr::create(a.pd()))->sge(0, 8);
    const auto successor = must(Mr::create(a.pd()));
    expect_bad(stale, Fault::unknown_key);
  }
  SECTION("another PD's key") {
    const Foreign foreign(a);
    expect_bad(foreign.mr->sge(0, 8), Fault::wrong_pd);
  }
  SECTION("one byte before the region") {
    expect_bad({sge.address - 1, 8, sge.lkey}, Fault::out_of_bounds);
  }
  SECTION("one byte past it") { expect_bad(a.sge(a.mr->length() - 7, 8), Fault::out_of_bounds); }
  SECTION("an address that wraps") { expect_bad({~0ULL - 3, 8, sge.lkey}, Fault::out_of_bounds); }
  if (is_pvrdma()) {
    SECTION("inline data") {
      sge.lkey = 0x7fff'ff00;
      expect_failed_send(pair, send_wr(0, {sge}).with_flags(abi::send_inline), Fault::inline_data);
    }
  }
  SECTION("a read into memory that is not writable") {
    const auto fixed = must(Mr::create(a.pd(), {.access = {}}));
    expect_failed_send(pair, read_wr(0, {fixed->sge(0, 8)}, remote), Fault::access_denied);
  }
  CHECK(b.holds(0, Bytes(16)));
  b.expect_state(QpState::rts);
  b.expect_no_event();
}

TEST_CASE("a malformed request fails") {
  Connected pair;
  Side& a = pair.a;
  const Remote remote = pair.b.mr->remote();
  SECTION("an opcode that a user QP does not have") {
    SendWr wr = send_wr(0);
    wr.wqe.opcode = is_pvrdma() ? GENERATE(7U, 8U, 10U, 11U, 12U, 14U, 16U, 0x102U, ~0U)
                                : GENERATE(7U, 0xeU, 0x14U, 0x15U, 0x18U, 0x23U, 0xffU);
    CAPTURE(wr.wqe.opcode);
    expect_failed_send(pair, wr, Fault::unsupported_opcode);
  }
  SECTION("more SGEs than the queue has") {
    const Sges sges(is_pvrdma() ? GENERATE(4, 100'000) : 33, a.sge(0, 1));
    expect_failed_send(pair, write_wr(0, sges, remote), Fault::too_many_sges);
  }
  SECTION("an atomic with the wrong buffer") {
    const abi::Sge result = a.sge(0, GENERATE(0, 4, 16));
    expect_failed_send(pair, fetch_add_wr(0, result, remote, 1), Fault::bad_atomic_length);
  }
  pair.b.expect_state(QpState::rts);
}

TEST_CASE("lengths whose sum passes 2 GiB, or wraps at 4 GiB, are refused") {
  if (!applies(&Traits::own_responder)) return;
  Connected pair({.qp = {.send_sges = 16}});
  const auto large = must(Mr::create(pair.a.pd(), {.length = 256 * mebibyte}));
  const Sges sges(GENERATE(9, 16), large->sge(0, large->length()));
  expect_failed_send(pair, write_wr(0, sges, pair.b.mr->remote()), Fault::message_too_long);
}

TEST_CASE("a QP that may have no read under way refuses one", "[pvrdma]") {
  Connected pair({}, {.max_reads = 0});
  expect_failed_send(pair, read_wr(0, {pair.a.sge(0, 8)}, pair.b.mr->remote()),
                     Fault::reads_not_allowed);
}

TEST_CASE("a refused remote access fails both sides, and touches nothing") {
  const Opcode opcode = GENERATE(Opcode::write, Opcode::read, Opcode::fetch_add);
  CAPTURE(raw(opcode));
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  const Access needed = opcode == Opcode::write  ? Access::remote_write
                        : opcode == Opcode::read ? Access::remote_read
                                                 : Access::remote_atomic;
  const auto limited = must(Mr::create(b.pd(), {.access = any_access.without(needed)}));
  const auto odd = must(Mr::create(b.pd(), {.length = 15}));
  const Foreign foreign(b);
  const Process kernel = must(Process::start(b.guest(), 1, Privilege::kernel));
  const auto dma = must(Mr::create_dma(*kernel.pd));

  Remote remote = b.mr->remote();
  SECTION("an unknown key") { remote.key ^= 0x4000'0000; }
  SECTION("a region that is gone") { remote = must(Mr::create(b.pd()))->remote(); }
  SECTION("another PD's key") { remote = foreign.mr->remote(); }
  SECTION("the kernel's DMA key") { remote = dma->remote(); }
  SECTION("a region without that access") { remote = limited->remote(); }
  SECTION("before the region") { remote.address -= 8; }
  SECTION("one byte past it") { remote = odd->remote(8); }
  SECTION("an address that wraps") { remote.address = ~0ULL - 7; }

  b.receive(10);
  const SendWr wr = is_atomic(opcode) ? fetch_add_wr(0, a.sge(0, 8), remote, 1)
                                      : rdma_wr(opcode, 0, {a.sge(0, 8)}, remote);
  expect_failed_send(pair, wr, Fault::peer_refused_access);
  CHECK(a.holds(0, pattern(8)));
  for (const Mr* mr : {b.mr.get(), limited.get(), odd.get(), foreign.mr.get(), dma.get()}) {
    CHECK((mr->pages().read(0, 64) == Bytes(64)));
  }
  if (!backend_traits().rxe_responder) b.expect_event(AsyncEvent::qp_access_error, *b.qp);
  b.expect(10, Fault::flushed);
  b.expect_state(QpState::error);
  a.expect_no_event();
}

TEST_CASE("a refused write with immediate reports through the receive that it took") {
  Connected pair;
  pair.b.receive(10);
  pair.b.receive(11);
  expect_failed_send(pair, write_wr(0, {pair.a.sge(0, 8)}, {0, 0x7fff'ff00}).with_immediate(1),
                     Fault::peer_refused_access);
  pair.b.expect(10, Fault::remote_access_refused);
  pair.b.expect(11, Fault::flushed);
}

TEST_CASE("a request that the responder's QP cannot serve is invalid") {
  Pair pair;
  Side &a = pair.a, &b = pair.b;
  Link link;
  SendWr wr = read_wr(0, {a.sge(0, 8)}, b.mr->remote());
  SECTION("its access flags forbid it") { link.access = Access::remote_write; }
  if (is_pvrdma()) {  // mlx5 can only say a power of two
    SECTION("it serves no reads") { link.max_reads = 0; }
  }
  SECTION("an atomic is not aligned") { wr = fetch_add_wr(0, a.sge(0, 8), b.mr->remote(4), 1); }
  must(connect(*a.qp, b.address(), b.qp->number()));
  must(connect(*b.qp, a.address(), a.qp->number(), link));

  expect_failed_send(pair, wr, Fault::peer_refused_request);
  // On a host device the atomic does not leave.
  if (!backend_traits().own_responder && wr.wqe.opcode != raw(Opcode::read)) return;
  if (!backend_traits().rxe_responder) b.expect_event(AsyncEvent::qp_request_error, *b.qp);
  b.expect_state(QpState::error);
}

TEST_CASE("a bad receive fails with the send that reaches it") {
  Connected pair;
  Side& b = pair.b;
  const auto fixed = must(Mr::create(b.pd(), {.access = {}}));
  const Foreign foreign(b);
  const auto expect_bad = [&](const Sges& sges, Fault fault, Fault at_sender = Fault::peer_failed) {
    b.receive(10, sges);
    b.receive(11, {b.sge(1000, 100)});
    expect_failed_send(pair, send_wr(0, {pair.a.sge(0, 100)}), at_sender);
    CHECK(b.expect(10, fault).qp == b.qp->handle());
    b.expect(11, Fault::flushed);
    b.expect_state(QpState::error);
    CHECK(b.holds(99, Bytes(1001)));
  };
  // Linux rxe answers a short receive as it does a bad one.
  const Fault too_long =
      backend_traits().rxe_responder ? Fault::peer_failed : Fault::peer_refused_request;
  SECTION("too short") { expect_bad({b.sge(0, 99)}, Fault::receive_too_short, too_long); }
  SECTION("no SGE") { expect_bad({}, Fault::receive_too_short, too_long); }
  SECTION("an unknown key") {
    expect_bad({b.sge(0, 50), {0, 50, 0x7fff'ff00}}, Fault::unknown_key);
  }
  SECTION("another PD's key") { expect_bad({foreign.mr->sge(0, 100)}, Fault::wrong_pd); }
  SECTION("not writable") { expect_bad({fixed->sge(0, 100)}, Fault::access_denied); }
  SECTION("out of bounds") { expect_bad({b.sge(b.mr->length() - 99, 100)}, Fault::out_of_bounds); }
  if (is_pvrdma()) {  // an mlx5 receive has no count
    SECTION("too many SGEs") { expect_bad(Sges(4, b.sge(0, 25)), Fault::too_many_sges); }
  }
}

TEST_CASE("a receive whose region was deregistered is not written") {
  Connected pair;
  const auto mr = must(Mr::create(pair.b.pd()));
  pair.b.receive(10, {mr->sge(0, 100)});
  pair.b.settle();
  must(mr->destroy());
  expect_failed_send(pair, send_wr(0, {pair.a.sge(0, 100)}), Fault::peer_failed);
  CHECK(must(pair.b.cq().wait()).status == raw(Status::local_protection));
  CHECK((mr->read(0, 100) == Bytes(100)));
}

TEST_CASE("a send waits for a receive, and those behind it wait too") {
  Connected pair;
  pair.a.mr->write(0, pattern(8));
  pair.a.post(send_wr(1));
  pair.a.post(write_wr(2, {pair.a.sge(0, 8)}, pair.b.mr->remote()));
  pair.a.expect_count(&verbena_stats::pending_sends, 2);
  if (backend_traits().own_responder) pair.a.expect_count(&verbena_stats::rnr_retries, 8);
  pair.a.expect_no_completion();
  pair.b.settle();
  CHECK(pair.b.holds(0, Bytes(8)));
  CHECK(pair.a.stats().pending_sends == 2);

  pair.b.receive(3);
  pair.b.expect(3);
  pair.a.expect(1);
  pair.a.expect(2);
}

TEST_CASE("ends whose path MTUs differ exchange only what fits one packet at both") {
  if (!applies(&Traits::own_responder)) return;
  Pair pair;
  Side &a = pair.a, &b = pair.b;
  const bool sender_has_more = GENERATE(true, false);
  const auto link = [](bool large) {
    return Link{.mtu = large ? Mtu::bytes_1024 : Mtu::bytes_256};
  };
  must(connect(*a.qp, b.address(), b.qp->number(), link(sender_has_more)));
  must(connect(*b.qp, a.address(), a.qp->number(), link(!sender_has_more)));
  a.post(write_wr(1, {a.sge(0, 256)}, b.mr->remote()));
  a.expect(1);

  const Sges longer{a.sge(0, GENERATE(257, 4096))};
  SECTION("a read fails at the requester") {
    a.post(read_wr(2, longer, b.mr->remote()));
    a.expect(2, Fault::bad_response);
    b.expect_state(QpState::rts);
  }
  SECTION("a send or write fails at both") {
    a.post(GENERATE(true, false) ? send_wr(2, longer) : write_wr(2, longer, b.mr->remote()));
    a.expect(2, Fault::peer_refused_request);
    b.expect_event(AsyncEvent::qp_request_error, *b.qp);
  }
}

TEST_CASE("RNR retries run out after as many as were asked for") {
  const std::uint8_t retries = GENERATE(0, 1, 6);
  const bool write = GENERATE(false, true);
  Connected pair({}, {.rnr_retry = retries});
  expect_failed_send(pair, write ? write_wr(0, {}, {}).with_immediate(1) : send_wr(0),
                     Fault::peer_has_no_receive);
  if (backend_traits().own_responder) CHECK(pair.a.stats().rnr_retries == retries);
  pair.b.expect_state(QpState::rts);
}

TEST_CASE("retries run out when the peer is gone") {
  Pair pair;
  Side &a = pair.a, &b = pair.b;
  must(connect(*a.qp, b.address(), b.qp->number(), impatient));
  const auto connect_b = [&] { must(connect(*b.qp, a.address(), a.qp->number())); };
  SECTION("it never left RESET") {}
  SECTION("it was destroyed") {
    connect_b();
    must(b.qp->destroy());
  }
  SECTION("it is in the error state") {
    connect_b();
    must(b.qp->move_to(QpState::error));
  }
  SECTION("its device was reset") {
    connect_b();
    b.guest().remove();
  }
  SECTION("it is connected to another QP") {
    // A connection's packets do not name the QP that sent them.
    if (!applies(&Traits::one_runtime)) return;
    must(connect(*b.qp, a.address(), a.qp->number() + 1));
  }
  SECTION("it expects an earlier sequence number") {
    if (!applies(&Traits::own_responder)) return;
    must(connect(*b.qp, a.address(), a.qp->number(), {.psn = Link{}.psn - 100}));
  }
  a.mr->write(0, pattern(8));
  a.post(write_wr(1, {a.sge(0, 8)}, b.mr->remote()));
  a.post(send_wr(2));
  a.expect(1, Fault::peer_silent);
  a.expect(2, Fault::flushed);
  a.expect_state(QpState::error);
  CHECK(b.holds(0, Bytes(8)));
  if (backend_traits().own_responder) CHECK(a.stats().retries == impatient.retry_count);
}

TEST_CASE("a peer that connects late gets the retried request") {
  Pair pair;
  must(connect(*pair.a.qp, pair.b.address(), pair.b.qp->number(), {.timeout = 17}));
  pair.a.post(write_wr(1, {}, {}));
  pair.a.expect_count(&verbena_stats::pending_sends, 1);
  pair.a.settle();
  pair.b.settle();
  must(connect(*pair.b.qp, pair.a.address(), pair.a.qp->number()));
  pair.a.expect(1);
}

}  // namespace verbena::conformance
