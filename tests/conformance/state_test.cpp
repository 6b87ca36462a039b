// A QP's states, and the moves between them.

#include <set>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

/// Asks for `to`, with the attributes that the usual way into that state requires.
Result<> request_state(Pair& pair, QpState from, QpState to) {
  Qp& qp = *pair.a.qp;
  if (to == QpState::init && from != QpState::init) return move_to_init(qp);
  if (to == QpState::rtr) return move_to_rtr(qp, pair.b.address(), pair.b.qp->number());
  if (to == QpState::rts && from < QpState::rts) return move_to_rts(qp);
  return qp.move_to(to);
}

bool is_legal(QpState from, QpState to) {
  using enum QpState;
  if (to == reset) return true;
  if (to == sqd && !is_pvrdma()) return false;
  if (to == error) return from != reset;
  const std::set<std::pair<QpState, QpState>> others{{reset, init}, {init, init}, {init, rtr},
                                                     {rtr, rts},    {rts, rts},   {rts, sqd},
                                                     {sqd, rts},    {sqd, sqd}};
  return others.contains({from, to});
}

}  // namespace

TEST_CASE("a QP makes each legal move, and stays where it is on any other") {
  using enum QpState;
  Pair pair;
  for (const QpState from : {reset, init, rtr, rts, sqd, error}) {
    if (from == sqd && !is_pvrdma()) continue;
    for (const QpState to : {reset, init, rtr, rts, sqd, sqe, error}) {
      CAPTURE(to_string(from), to_string(to));
      pair.a.qp = must(pair.a.process.create_qp());
      QpState reached = reset;
      for (const QpState step : {init, rtr, rts, sqd, error}) {
        if (step == sqd && !is_pvrdma()) continue;
        if (step <= from) must(request_state(pair, std::exchange(reached, step), step));
      }
      CHECK(request_state(pair, from, to).has_value() == is_legal(from, to));
      CHECK(must(pair.a.qp->query()).state == raw(is_legal(from, to) ? to : from));
    }
  }
}

TEST_CASE("a move with a missing, stray or bad attribute is refused whole") {
  using enum QpField;
  Pair pair;
  Qp& qp = *pair.a.qp;
  const std::uint32_t init = raw(QpState::init);
  if (is_pvrdma()) {  // an mlx5 command always has the attributes that it needs
    CHECK_FALSE(qp.modify({state, pkey_index, port}, {.state = init, .port = 1}));
    CHECK_FALSE(qp.modify({state, pkey_index, port, access, qkey}, {.state = init, .port = 1}));
  }
  CHECK_FALSE(qp.modify({state, pkey_index, port, access}, {.state = init, .port = 2}));
  CHECK_FALSE(
      qp.modify({state, pkey_index, port, access}, {.state = init, .pkey_index = 1, .port = 1}));
  CHECK_FALSE(qp.modify(state, {.state = 7}));
  pair.a.expect_state(QpState::reset);

  must(move_to_init(qp));
  const Address good = pair.b.address();
  Address bad = good;
  for (const std::uint8_t index : {ipv6_index, std::uint8_t{9}, std::uint8_t{255}}) {
    bad.source_index = index;
    CHECK_FALSE(move_to_rtr(qp, bad, 2));
  }
  CHECK_FALSE(move_to_rtr(qp, good, 2, {.mtu = Mtu{0}}));
  CHECK_FALSE(move_to_rtr(qp, good, 2, {.mtu = Mtu{6}}));
  CHECK_FALSE(move_to_rtr(qp, good, 2, {.max_reads = 255}));
  pair.a.expect_state(QpState::init);

  must(move_to_rtr(qp, good, 2));
  if (is_pvrdma()) CHECK_FALSE(move_to_rts(qp, {.timeout = 32}));
  CHECK_FALSE(move_to_rts(qp, {.max_reads = 255}));
  pair.a.expect_state(QpState::rtr);
}

TEST_CASE("a query gives back what was set") {
  const Link link{.gid_index = ipv6_index,
                  .mtu = Mtu::bytes_512,
                  .access = {Access::remote_write, Access::remote_read},
                  .timeout = 17,
                  .retry_count = 5,
                  .rnr_retry = 4,
                  .min_rnr_timer = 12,
                  .max_reads = 2,
                  .psn = 0x12'3456};
  Connected pair({.qp = {.send_depth = 8, .receive_depth = 16, .send_sges = 2}}, link);
  const abi::QpAttributes got = must(pair.a.qp->query());
  using Values = std::vector<std::uint32_t>;
  CHECK(Values{got.state, got.current_state, got.path_mtu, got.access, got.port} ==
        Values{3, 3, 2, 6, 1});
  CHECK(Values{got.timeout, got.retry_cnt, got.rnr_retry, got.min_rnr_timer} ==
        Values{17, 5, 4, 12});
  CHECK(Values{got.max_rd_atomic, got.max_dest_rd_atomic, got.sq_psn, got.rq_psn, got.dest_qpn} ==
        Values{2, 2, link.psn, link.psn, pair.b.qp->number()});
  CHECK(Values{got.limits.max_send_wr, got.limits.max_recv_wr, got.limits.max_send_sge,
               got.limits.max_recv_sge, got.limits.max_inline_data} == Values{8, 16, 2, 3, 0});
  CHECK(got.path.dgid == pair.b.guest().gid(ipv6_index).bytes);
  CHECK(Values{got.path.sgid_index, got.path.hop_limit, got.path.flags} == Values{1, 64, 1});
}

TEST_CASE("the error state flushes each queue in order, and all that is posted later") {
  Connected pair;
  Side& a = pair.a;
  const auto send_cq = must(Cq::create(*a.process.context));
  const auto qp = must(Qp::create(a.pd(), *send_cq, a.cq()));
  const auto peer = must(pair.b.process.create_qp());
  must(connect(*qp, *peer));
  for (std::uint64_t id = 0; id < 40; ++id) {
    if (id == 20) must(qp->move_to(QpState::error));
    REQUIRE(qp->post(send_wr(id).unsignalled()));
    REQUIRE(qp->post(ReceiveWr{100 + id}));
  }
  for (std::uint64_t id = 0; id < 40; ++id) {
    CHECK(expect_completion(*send_cq, id, Fault::flushed).qp == qp->handle());
    CHECK(a.expect(100 + id, Fault::flushed).qp == qp->handle());
  }
  const verbena_stats stats = a.stats();
  CHECK(stats.error_completions == 80);
  CHECK(stats.pending_sends + stats.pending_receives == 0);
  a.expect_no_event();
}

TEST_CASE("RESET forgets work with no completion, and the QP connects again at once") {
  Connected pair;
  for (std::uint32_t round = 1; round <= 3; ++round) {
    pair.expect_traffic();
    pair.a.post(send_wr(1));
    pair.a.receive(2);
    must(pair.a.qp->move_to(QpState::reset));
    must(pair.b.qp->move_to(QpState::reset));
    pair.a.expect_no_completion();
    CHECK(pair.a.stats().pending_sends + pair.a.stats().pending_receives == 0);
    must(connect(*pair.a.qp, *pair.b.qp, {.psn = round * 1000}));
  }
}

TEST_CASE("a QP in RTR serves its peer, and says once that it has heard from it") {
  Pair pair;
  Side &a = pair.a, &b = pair.b;
  must(connect(*a.qp, b.address(), b.qp->number()));
  must(move_to_init(*b.qp));
  b.receive(1);
  must(move_to_rtr(*b.qp, a.address(), a.qp->number()));
  a.post(send_wr(2));
  b.expect(1);
  a.expect(2);
  b.expect_event(AsyncEvent::communication_established, *b.qp);
  pair.expect_traffic();
  b.expect_no_event();
}

TEST_CASE("SQD finishes what has begun, says so, and holds the rest until RTS", "[pvrdma]") {
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  a.post(send_wr(1));
  a.settle();
  if (backend_traits().own_responder) a.expect_count(&verbena_stats::rnr_retries, 1);
  must(a.qp->modify({QpField::state, QpField::notify_when_drained},
                    {.state = raw(QpState::sqd), .en_sqd_async_notify = 1}));
  a.post(write_wr(2, {}, {}));
  CHECK(must(a.qp->query()).sq_draining == 1);
  a.expect_no_event();

  b.receive(3);
  a.expect(1);
  b.expect(3);
  a.expect_event(AsyncEvent::sq_drained, *a.qp);
  CHECK(must(a.qp->query()).sq_draining == 0);

  a.receive(4);
  b.post(send_wr(5));
  a.expect(4);
  a.expect_no_completion();
  must(a.qp->move_to(QpState::rts));
  a.expect(2);
}

TEST_CASE("QP numbers are not used again straight away") {
  Pair pair;
  std::set<std::uint32_t> numbers{0, 1, pair.a.qp->number()};
  for (int i = 0; i < 50; ++i) {
    const auto qp = must(pair.a.process.create_qp());
    CHECK(numbers.insert(qp->number()).second);
    CHECK(qp->handle() != 0);
  }
}

}  // namespace verbena::conformance
