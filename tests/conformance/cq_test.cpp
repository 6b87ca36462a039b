#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

void expect_notification(const Side& side) {
  std::vector<std::uint32_t> cqs;
  side.guest().wait_until([&] { return !(cqs = side.guest().take_notified_cqs()).empty(); });
  REQUIRE(cqs == std::vector{side.cq().handle()});
}

void expect_no_notification(const Side& side) {
  side.settle();
  CHECK(side.guest().take_notified_cqs().empty());
}

}  // namespace

TEST_CASE("a CQ notifies once for each arm, of a completion that comes after it",
          "[cq][exact-arming]") {
  Connected pair;
  Side& a = pair.a;
  a.post(write_wr(1, {}, {}));
  REQUIRE(a.guest().wait_until([&] { return a.cq().waiting() == 1; }));
  expect_no_notification(a);
  // To mlx5, any completion that has not been taken is new.
  if (!is_pvrdma()) a.expect(1);

  a.cq().arm();
  a.cq().arm();
  expect_no_notification(a);
  a.post(write_wr(2, {}, {}));
  expect_notification(a);
  if (is_pvrdma()) a.expect(1);
  CHECK(a.cq().waiting() == 1);

  a.post(write_wr(3, {}, {}));
  for (const std::uint64_t id : {2, 3}) a.expect(id);
  expect_no_notification(a);
}

TEST_CASE("a CQ armed for solicited completions waits for one, or for an error",
          "[cq][exact-arming]") {
  if (!applies(&Traits::own_responder)) return;
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  b.cq().arm(true);
  pair.expect_traffic();
  b.post(write_wr(1, {}, {}));
  b.expect(1);
  expect_no_notification(b);

  b.receive(2);
  SECTION("a send") { a.post(send_wr(3).with_flags(abi::send_solicited)); }
  SECTION("a write with immediate") {
    a.post(write_wr(3, {}, {}).with_immediate(1).with_flags(abi::send_solicited));
  }
  SECTION("a flush") { must(b.qp->move_to(QpState::error)); }
  if (is_pvrdma()) {  // mlx5's record holds only the last arm
    SECTION("any, once it is armed for any as well") {
      b.cq().arm();
      b.cq().arm(true);
      a.post(send_wr(3));
    }
  }
  expect_notification(b);
}

TEST_CASE("no event is lost when arming races the completion, lap after lap of the ring", "[cq]") {
  Connected pair;
  Side& a = pair.a;
  for (std::uint64_t id = 0; id < 2100 / backend_traits().slowness; ++id) {
    if (id % 2 == 0) a.cq().arm();
    a.post(write_wr(id, {}, {}));
    if (id % 2 != 0) a.cq().arm();
    // As a program does: look once after arming, and sleep only if there is nothing.
    while (id % 2 == 0 || a.cq().waiting() == 0) {
      REQUIRE(a.guest().wait_until([&] { return !a.guest().take_notified_cqs().empty(); }));
      if (a.cq().waiting() != 0) break;
      a.cq().arm();
      if (a.cq().waiting() != 0) break;
    }
    REQUIRE(must(a.cq().wait()).wr_id == id);
  }
}

TEST_CASE("a CQ that overflows says so, fails its QPs and keeps what it had", "[cq]") {
  Connected pair({.cq_entries = 4});
  Side& a = pair.a;
  for (std::uint64_t id = 0; id < 4; ++id) a.post(write_wr(id, {}, {}));
  REQUIRE(a.guest().wait_until([&] { return a.cq().waiting() == 4; }));
  a.expect_no_event();

  a.post(write_wr(4, {}, {}));
  a.expect_event(AsyncEvent::cq_error, a.cq());
  a.expect_event(AsyncEvent::qp_fatal, *a.qp);
  a.expect_state(QpState::error);
  CHECK(a.stats().missing_completions == 1);
  for (std::uint64_t id = 0; id < 4; ++id) a.expect(id);
}

TEST_CASE("the guest may remove a destroyed QP's completions while others come", "[cq]") {
  Connected pair;
  Side& a = pair.a;
  for (std::uint64_t id = 0; id < 20; ++id) {
    const auto doomed = must(a.process.create_qp());
    must(move_to_init(*doomed));
    for (int i = 0; i < 10; ++i) doomed->post(ReceiveWr{999});
    a.post(write_wr(id, {}, {}));
    must(doomed->move_to(QpState::error));
  }
  for (std::uint64_t id = 0; id < 20; ++id) a.expect(id);
  a.expect_no_completion();
}

}  // namespace verbena::conformance
