#include "tests/inspect/fixture.hpp"

namespace verbena::inspect {

TEST_CASE_METHOD(Inspected, "a missing receive is named until it is posted") {
  a.qps[0]->post(send_wr(1));
  expect(*a.qps[0], "! no receive is posted at the peer, QP 2 on b");
  b.qps[0]->post(ReceiveWr{1});
  must(a.process.cq->wait());
  CHECK(make_view(look(), {.errors = true}).devices.empty());
}

TEST_CASE_METHOD(Inspected, "a peer's silence is explained") {
  const Link endless{.timeout = 0};
  Qp& qp = a.add_qp();
  Qp& peer = b.add_qp();
  const auto send_to = [&](const driver::Address& address, std::uint32_t number, const Link& link) {
    must(qp.move_to(QpState::reset));
    must(connect(qp, address, number, link));
    qp.post(send_wr(1));
  };
  const driver::Address nowhere{must(Gid::parse("10.0.0.9"))};
  send_to(nowhere, 2, endless);
  expect(qp, "! no route to " + to_string(nowhere.gid));
  send_to(b.address(), 99, endless);
  expect(qp, "! the peer, QP 99 on b, does not exist");
  send_to(b.address(), peer.number(), endless);
  expect(qp, "! the peer, QP 3 on b, is in RESET");
  send_to(b.address(), 2, endless);
  expect(qp, "! the peer, QP 2 on b, is connected to QP 2 at");
  must(connect(peer, a.address(), qp.number(), {.psn = 5}));
  send_to(b.address(), peer.number(), {.timeout = 0, .psn = 9});
  expect(qp, "expects PSN 5, but this QP is at 9");
  must(a.machine->guest->remove_gid(0));
  expect(qp, "! the guest has removed its source GID");
}

TEST_CASE_METHOD(Inspected, "the cause is still told after the retries have run out") {
  Qp& qp = a.add_qp();
  must(connect(qp, {must(Gid::parse("10.0.0.9"))}, 2, {.timeout = 1, .retry_count = 1}));
  qp.post(send_wr(1));
  expect(qp, "! it failed with retries_exceeded");
  expect(qp, "! no route to");
  expect(qp, "errors: 1 retries_exceeded");

  must(qp.move_to(QpState::reset));
  must(move_to_init(qp));
  expect(qp, "last error: the peer did not answer");
  must(qp.move_to(QpState::error));
  expect(qp, "! the guest moved it to ERROR");
}

TEST_CASE_METHOD(Inspected, "a CQ that is full, and then overflows, is named") {
  const Process cramped = must(Process::start(*a.machine->guest, 2));
  const auto qp = must(cramped.create_qp());
  must(connect(*qp, b.add_qp()));
  const SendWr write = write_wr(1, {}, b.mr->remote());
  for (std::uint32_t i = 0; i < look().devices[0].report->cqs[1].capacity; ++i) qp->post(write);
  expect(*qp, "! CQ 1 is full");
  qp->post(write);
  expect(*qp, "! CQ 1 overflowed or lost its ring, and has lost");
  expect(*qp, "! it failed with fatal: its CQ is full or broken");
}

TEST_CASE_METHOD(Inspected, "sends before RTS and dropped datagrams are named") {
  Qp& early = a.add_qp();
  must(move_to_init(early));
  early.post(send_wr(1));
  expect(early, "! it has 1 send but is in INIT, not RTS");

  Qp& deaf = a.add_qp({.type = QpType::ud});
  must(open_datagrams(deaf, 7));
  deaf.post(send_wr(1).to(a.address(), deaf.number(), 7));
  expect(deaf, "! it has no receive posted, and has dropped 1 datagram");
}

TEST_CASE_METHOD(Inspected, "a summary keeps the QP in trouble") {
  for (int i = 0; i < 200; ++i) a.add_qp({.send_depth = 1, .receive_depth = 1});
  must(move_to_init(*a.qps[150]));
  must(a.qps[150]->move_to(QpState::error));
  const std::string tree = to_tree(make_view(look(), {}));
  CHECK_THAT(tree, Catch::Contains("QP 152  RC ERROR") && Catch::Contains("193 more QPs") &&
                       Catch::Contains("199 RESET, 1 RTS, 1 ERROR"));
  CHECK(make_view(look(), {.all = true}).devices[0].qps.shown.size() == 201);
}

TEST_CASE_METHOD(Inspected, "a frame has the rates between two looks") {
  exchange(a, b);
  const control::Snapshot before = look();
  for (int i = 0; i < 10; ++i) exchange(a, b);
  control::Snapshot after = look();
  after.uptime_ns = before.uptime_ns + 2'000'000'000;
  CHECK_THAT(to_frame(make_view(after, {}), before, 24), Catch::Contains(" 5       0  20.5 kB"));
}

}  // namespace verbena::inspect
