// PCI's Bus Master bit, without which the device leaves guest memory alone.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

/// Retries for as long as a test keeps its peer away.
constexpr Link persistent{.timeout = 13};

/// Only the error state stops a host NIC, so its QPs do not come back.
bool qps_outlast_bus_master() { return backend_traits().own_responder; }

}  // namespace

TEST_CASE("a peer's writes end when Bus Master goes off, in mid-stream") {
  const std::size_t length = 4 * mebibyte / backend_traits().slowness;
  // To Linux rxe, 7 retries are without end.
  Connected pair({.mr = {.length = length}}, {.timeout = 14, .retry_count = 6});
  Side &a = pair.a, &b = pair.b;
  a.mr->write(0, pattern(length));
  const std::vector writes(32, write_wr(1, {a.sge(0, length)}, b.mr->remote()));
  REQUIRE(a.qp->post(writes) == writes.size());
  a.expect(1);

  must(b.guest().set_bus_master(false));
  b.mr->write(0, Bytes(length));
  a.post(write_wr(2, {a.sge(0, length)}, b.mr->remote()));
  abi::Cqe last{};
  while (last.status == 0 && last.wr_id != 2) last = must(a.cq().wait());
  CHECK(last.status == raw(Status::retries_exceeded));
  CHECK(b.holds(0, Bytes(length)));
}

TEST_CASE("without Bus Master no request is read, and no completion or interrupt comes") {
  Connected pair({}, persistent);
  Side &a = pair.a, &b = pair.b;
  a.mr->write(0, pattern(64));
  b.receive(1, {b.sge(0, 64)});
  a.cq().arm();
  must(a.guest().set_bus_master(false));
  const std::uint64_t interrupts = a.stats().interrupts;

  a.post(send_wr(2, {a.sge(0, 64)}));
  CHECK_FALSE(a.guest().query_port());
  b.expect_no_completion();
  CHECK(a.stats().interrupts == interrupts);
  CHECK(a.stats().pending_sends == 0);
  CHECK(a.cq().waiting() == 0);

  must(a.guest().set_bus_master(true));
  CHECK(a.guest().query_port());
  a.expect(2, qps_outlast_bus_master() ? Fault::none : Fault::flushed);
  if (!qps_outlast_bus_master()) return a.expect_event(AsyncEvent::qp_fatal, *a.qp);
  b.expect(1);
  CHECK(b.holds(0, pattern(64)));
  CHECK(a.guest().wait_until([&] { return !a.guest().take_notified_cqs().empty(); }));
}

TEST_CASE("a read's data does not land once Bus Master is off, and is fetched again after") {
  constexpr std::size_t length = 4 * mebibyte;
  Connected pair({.mr = {.length = length}}, persistent);
  Side &a = pair.a, &b = pair.b;
  b.mr->write(0, pattern(length));
  const std::vector reads(16, read_wr(1, {a.sge(0, length)}, b.mr->remote()));
  REQUIRE(a.qp->post(reads) == reads.size());
  a.expect(1);

  must(a.guest().set_bus_master(false));
  const std::uint32_t completed = a.cq().waiting();
  a.mr->write(0, Bytes(length));
  a.post(reads.front());
  b.settle();
  a.stats();
  CHECK(a.holds(0, Bytes(length)));
  CHECK(a.cq().waiting() == completed);

  must(a.guest().set_bus_master(true));
  if (!qps_outlast_bus_master()) return a.expect_state(QpState::error);
  for (std::size_t left = reads.size(); left > 0; --left) a.expect(1);
  CHECK(a.holds(0, pattern(length)));
}

}  // namespace verbena::conformance
