// Rings that lie or vanish, and doorbells that are not the ringer's to ring.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

TEST_CASE("a work queue's index out of range fails that QP alone") {
  // The rings have 64 entries, so 65 claims too many and 128 is no index.
  const std::uint32_t tail = GENERATE(65U, 128U, ~0U);
  Connected pair;
  Side& a = pair.a;
  const auto qp = must(a.process.create_qp());
  const auto peer = must(pair.b.process.create_qp());
  must(connect(*qp, *peer, impatient));
  SECTION("of sends") {
    as_pvrdma(*qp).send_ring().set_tail(tail);
    qp->ring_sends();
  }
  SECTION("of receives") {
    as_pvrdma(*qp).receive_ring().set_tail(tail);
    as_pvrdma(*qp).ring_doorbell(abi::doorbell::qp_receive);
    peer->post(send_wr(1));
    CHECK(must(pair.b.cq().wait()).status != 0);
  }
  a.expect_event(AsyncEvent::qp_fatal, *qp);
  CHECK(must(qp->query()).state == raw(QpState::error));
  pair.expect_traffic();
}

TEST_CASE("the device keeps its own place in a work queue") {
  Connected pair;
  pair.expect_traffic();
  as_pvrdma(*pair.a.qp).send_ring().set_head(GENERATE(0U, 77U, ~0U));
  pair.a.qp->ring_sends();
  pair.a.expect_no_completion();
  pair.expect_traffic();
}

TEST_CASE("a CQ's head out of range fails the CQ and its QPs") {
  Connected pair({.cq_entries = 1});
  pair.a.post(write_wr(1, {}, {}));
  pair.a.expect(1);
  as_pvrdma(pair.a.cq()).ring().set_head(GENERATE(2U, ~0U));
  pair.a.post(write_wr(2, {}, {}));
  pair.a.expect_event(AsyncEvent::cq_error, pair.a.cq());
  pair.a.expect_state(QpState::error);
  CHECK(pair.a.stats().missing_completions == 1);
}

TEST_CASE("an SRQ's index out of range fails the SRQ and its QPs") {
  Pair pair;
  Side& b = pair.b;
  const auto srq = must(Srq::create(b.pd()));
  const auto qp = must(b.process.create_qp({.srq = srq.get()}));
  must(connect(*pair.a.qp, *qp, impatient));
  as_pvrdma(*srq).ring().set_tail(GENERATE(65U, ~0U));
  as_pvrdma(*srq).ring_doorbell();
  pair.a.post(send_wr(1));
  b.expect_event(AsyncEvent::srq_error, *srq);
  b.expect_event(AsyncEvent::qp_fatal, *qp);
  CHECK(must(pair.a.cq().wait()).status != 0);
}

TEST_CASE("a QP whose rings are unmapped fails, and can still be destroyed") {
  const auto ram = must(Ram::create(0, mebibyte));
  Pair pair;
  Side& a = pair.a;
  must(a.guest().bus().map(*ram));
  a.qp = must(a.process.create_qp({.ram = ram.get()}));
  must(connect(*a.qp, *pair.b.qp, impatient));
  a.post(send_wr(1));
  a.receive(2);
  a.guest().bus().unmap(*ram);
  REQUIRE(::mprotect(ram->bytes().data(), ram->bytes().size(), PROT_NONE) == 0);

  as_pvrdma(*a.qp).ring_doorbell(abi::doorbell::qp_send | abi::doorbell::qp_receive);
  pair.b.post(send_wr(3));
  pair.b.expect(3, Fault::peer_silent);
  a.expect_state(QpState::error);
  CHECK(a.qp->destroy());
}

TEST_CASE("a context cannot ring the doorbells of another") {
  Connected pair;
  Side& a = pair.a;
  const auto stranger = must(Context::open(a.guest()));
  a.qp->stage(write_wr(1, {}, {}));
  a.qp->publish_sends();
  stranger->ring(abi::doorbell::qp_offset, abi::doorbell::qp_send | a.qp->handle());
  stranger->ring(abi::doorbell::cq_offset, abi::doorbell::cq_arm | a.cq().handle());
  a.settle();
  pair.b.settle();
  a.expect_no_completion();

  a.qp->ring_sends();
  a.expect(1);
  a.settle();
  CHECK(a.guest().take_notified_cqs().empty());
}

TEST_CASE("polled work is found though another QP's doorbell overwrote its own") {
  Connected pair({.settings = {{"doorbells", "poll"}}});
  Side& a = pair.a;
  const auto hidden = must(a.process.create_qp()), peer = must(pair.b.process.create_qp());
  must(connect(*hidden, *peer));
  for (std::uint64_t id = 0; id < 20; ++id) {
    hidden->stage(write_wr(id, {}, {}));
    hidden->publish_sends();
    a.qp->ring_sends();
    a.expect(id);
  }
}

TEST_CASE("doorbells for nothing are ignored") {
  Connected pair;
  const std::uint32_t gone = must(pair.a.process.create_qp())->handle();
  for (const std::uint32_t offset : {0U, 4U, 8U, 12U, 4092U}) {
    for (const std::uint32_t handle : {0U, gone, 4096U, 32'768U, abi::doorbell::handle_mask}) {
      for (std::uint32_t action = 0; action < 8; ++action) {
        pair.a.process.context->ring(offset, action << 29 | handle);
      }
    }
  }
  pair.expect_traffic();
  pair.a.expect_no_event();
}

TEST_CASE("a process cannot use the kernel's DMA key") {
  Connected pair;
  const Process kernel = must(Process::start(pair.a.guest(), 1, Privilege::kernel));
  const auto secret = must(Mr::create_dma(*kernel.pd));
  secret->write(0, pattern(8));
  pair.a.post(write_wr(1, {secret->sge(0, 8)}, pair.b.mr->remote()));
  pair.a.expect(1, Fault::wrong_pd);
  CHECK(pair.b.holds(0, Bytes(8)));
}

TEST_CASE("the DMA key reaches nothing outside guest memory") {
  Connected pair({.privilege = Privilege::kernel});
  const auto dma = must(Mr::create_dma(pair.a.pd()));
  const Ram& ram = pair.a.guest().ram();
  const std::uint64_t address =
      GENERATE_REF(ram.address() - 1, ram.address() + ram.bytes().size() - 7, ~0UL - 3);
  pair.a.post(write_wr(1, {{address, 8, dma->lkey()}}, pair.b.mr->remote()));
  pair.a.expect(1, Fault::out_of_bounds);
}

}  // namespace verbena::conformance
