#include <set>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

/// Three connections from a, whose ends in b share one SRQ.
struct SharedReceives : Pair {
  explicit SharedReceives(const Link& link = {}) {
    for (int i = 0; i < 3; ++i) {
      senders.push_back(must(a.process.create_qp()));
      receivers.push_back(must(b.process.create_qp({.srq = srq.get()})));
      must(connect(*senders.back(), *receivers.back(), link));
    }
  }

  ReceiveWr receive(std::uint64_t id) const {
    return {id, {b.sge(id % 64 * 100, 30), b.sge(id % 64 * 100 + 30, 70)}};
  }

  void post_receives(std::uint64_t first, std::uint64_t count) {
    for (std::uint64_t id = first; id < first + count; ++id) REQUIRE(srq->post(receive(id)));
  }

  /// Sends on one connection; the message must land in the receive `id`.
  void expect_delivery(std::size_t connection, std::uint64_t id) {
    a.mr->write(0, pattern(100, id));
    REQUIRE(senders[connection]->post(send_wr(id, {a.sge(0, 100)})));
    CHECK(b.expect(id).qp == receivers[connection]->handle());
    a.expect(id);
    CHECK(b.holds(id % 64 * 100, pattern(100, id)));
  }

  std::unique_ptr<Srq> srq = must(Srq::create(b.pd(), 64, 2));
  std::vector<std::unique_ptr<Qp>> senders, receivers;
};

}  // namespace

TEST_CASE("QPs take an SRQ's receives in order, lap after lap", "[srq]") {
  SharedReceives pair;
  pair.post_receives(0, 64);
  for (std::uint64_t id = 0; id < 200; ++id) {
    pair.expect_delivery(id % 3, id);
    REQUIRE(pair.b.guest().wait_until([&] { return pair.srq->post(pair.receive(id + 64)); }));
  }
}

TEST_CASE("QPs that wait on an empty SRQ use each receive once", "[srq]") {
  SharedReceives pair;
  for (const auto& sender : pair.senders) {
    for (std::uint32_t i = 0; i < 20; ++i) REQUIRE(sender->post(send_wr(0).with_immediate(i)));
  }
  pair.post_receives(0, 60);
  std::set<std::uint64_t> used;
  std::map<std::uint64_t, std::uint32_t> next_of_qp;
  for (int i = 0; i < 60; ++i) {
    const abi::Cqe cqe = must(pair.b.cq().wait());
    CHECK(cqe.status == 0);
    CHECK(used.insert(cqe.wr_id).second);
    CHECK(cqe.imm_data == next_of_qp[cqe.qp]++);
    pair.a.expect(0);
  }
}

TEST_CASE("an empty SRQ is not ready", "[srq]") {
  SharedReceives pair({.rnr_retry = 1});
  pair.senders[0]->post(send_wr(1));
  pair.a.expect(1, Fault::peer_has_no_receive);
}

TEST_CASE("an SRQ says once that it fell below its limit", "[srq]") {
  SharedReceives pair;
  pair.post_receives(0, 8);
  must(pair.srq->set_limit(6));
  const abi::SrqAttributes armed = must(pair.srq->query());
  CHECK(std::vector{armed.max_wr, armed.max_sge, armed.limit} ==
        (is_pvrdma() ? std::vector{64U, 2U, 6U} : std::vector{127U, 3U, 6U}));
  pair.expect_delivery(0, 0);
  pair.expect_delivery(1, 1);
  pair.b.expect_no_event();

  pair.expect_delivery(2, 2);
  pair.b.expect_event(AsyncEvent::srq_limit_reached, *pair.srq);
  CHECK(must(pair.srq->query()).limit == 0);
  pair.expect_delivery(0, 3);
  pair.b.expect_no_event();
  CHECK_FALSE(pair.srq->set_limit(is_pvrdma() ? 65 : 129));
}

TEST_CASE("a QP that ends leaves the SRQ's receives to the others", "[srq]") {
  SharedReceives pair;
  pair.post_receives(0, 4);
  pair.expect_delivery(0, 0);
  SECTION("by an error") {
    must(pair.receivers[0]->move_to(QpState::error));
    pair.b.expect_event(AsyncEvent::last_wqe_reached, *pair.receivers[0]);
  }
  SECTION("by RESET") { must(pair.receivers[0]->move_to(QpState::reset)); }
  SECTION("by being destroyed") { must(pair.receivers[0]->destroy()); }
  pair.b.expect_no_completion();
  pair.expect_delivery(1, 1);
  pair.expect_delivery(2, 2);
}

TEST_CASE("a bad receive in an SRQ fails only the QP that took it", "[srq]") {
  SharedReceives pair;
  pair.srq->post(ReceiveWr{99, {{0, 100, 0x7fff'ff00}}});
  pair.post_receives(0, 1);
  pair.senders[0]->post(send_wr(1, {pair.a.sge(0, 100)}));
  pair.a.expect(1, Fault::peer_failed);
  CHECK(pair.b.expect(99, Fault::unknown_key).qp == pair.receivers[0]->handle());
  pair.expect_delivery(1, 0);
}

TEST_CASE("each QP of an SRQ completes to its own CQ, datagram QPs too", "[srq]") {
  SharedReceives pair;
  const auto cq = must(Cq::create(*pair.b.process.context));
  const auto from = must(pair.a.process.create_qp({.type = QpType::ud}));
  const auto to =
      must(Qp::create(pair.b.pd(), *cq, *cq, {.type = QpType::ud, .srq = pair.srq.get()}));
  must(open_datagrams(*from, test_qkey));
  must(open_datagrams(*to, test_qkey));
  pair.post_receives(0, 2);
  from->post(send_wr(9, {pair.a.sge(0, 60)}).to(pair.b.address(), to->number(), test_qkey));
  CHECK(expect_completion(*cq, 0).byte_len == 100);
  pair.a.expect(9);
  pair.expect_delivery(0, 1);
}

TEST_CASE("an SRQ goes only after its QPs, and takes its receives with it", "[srq]") {
  SharedReceives pair;
  pair.post_receives(0, 10);
  pair.b.expect_count(&verbena_stats::pending_receives, 10);
  CHECK_FALSE(pair.srq->destroy());
  pair.expect_delivery(0, 0);
  pair.receivers.clear();
  must(pair.srq->destroy());
  CHECK(pair.b.stats().srqs + pair.b.stats().pending_receives == 0);
}

}  // namespace verbena::conformance
