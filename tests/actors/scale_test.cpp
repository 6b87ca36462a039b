// More queues than the guest's event rings and 16-bit fields have room for.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

TEST_CASE("4,096 CQs that fire together each notify once") {
  constexpr std::size_t count = 4096;
  const auto site = make_site();
  const auto machine = site->boot(0, {});
  Guest& guest = *machine->guest;
  const auto context = must(Context::open(guest));
  const auto pd = must(Pd::create(*context));
  std::vector<std::unique_ptr<Cq>> cqs;
  std::vector<std::unique_ptr<Qp>> qps;
  std::vector<std::uint32_t> expected, notified;
  for (std::size_t i = 0; i < count; ++i) {
    Cq& cq = *cqs.emplace_back(must(Cq::create(*context, 1)));
    qps.push_back(must(Qp::create(*pd, cq, cq, {.send_depth = 1, .receive_depth = 1})));
    must(move_to_init(*qps.back()));
    must(qps.back()->move_to(QpState::error));
    cq.arm();
    expected.push_back(cq.handle());
  }
  for (const auto& qp : qps) qp->post(ReceiveWr{1});

  // Nothing is read until all have fired, so three quarters must wait for room.
  REQUIRE(guest.wait_until([&] { return machine->stats().completions == count; }));
  guest.wait_until([&] {
    for (const std::uint32_t handle : guest.take_notified_cqs()) notified.push_back(handle);
    return notified.size() >= count;
  });
  std::sort(expected.begin(), expected.end());
  std::sort(notified.begin(), notified.end());
  CHECK((notified == expected));
  guest.remove();
  expect_no_objects(*machine);
}

TEST_CASE("events that overflow their ring wait, and go with a QP that is destroyed") {
  const auto site = make_site();
  Side side(*site, 0);
  const auto srq = must(Srq::create(side.pd()));
  std::vector<std::unique_ptr<Qp>> qps;
  for (int i = 0; i < 1100; ++i) {
    qps.push_back(must(side.process.create_qp({.send_depth = 1, .srq = srq.get()})));
    must(move_to_init(*qps.back()));
    must(qps.back()->move_to(QpState::error));
  }
  qps.erase(qps.begin() + 600, qps.begin() + 700);

  std::vector<Event> expected, events;
  expected.reserve(qps.size());
  for (const auto& qp : qps) expected.push_back({AsyncEvent::last_wqe_reached, qp->handle()});
  side.guest().wait_until([&] {
    for (const Event& event : side.guest().take_events()) events.push_back(event);
    return events.size() >= expected.size();
  });
  CHECK((events == expected));
  side.guest().remove();
}

TEST_CASE("more than 65,536 QPs come and go while one stays busy") {
  Connected pair;
  Side& a = pair.a;
  const Process other = must(Process::start(a.guest()));
  const verbena_stats before = a.stats();
  const SendWr busy = write_wr(1, {a.sge(0, 64)}, pair.b.mr->remote());
  std::uint64_t posted = 0, succeeded = 0, clashes = 0;
  const auto reap = [&] {
    abi::Cqe cqe{};
    while (a.cq().poll({&cqe, 1}) != 0) succeeded += cqe.status == 0 && cqe.qp == a.qp->handle();
    return succeeded == posted;
  };
  for (int i = 0; i < 66'000; ++i) {
    posted += a.qp->post(busy);
    const auto qp = must(other.create_qp({.send_depth = 1, .receive_depth = 1}));
    clashes += qp->number() == a.qp->number() || qp->number() < 2 ||
               qp->handle() == a.qp->handle() ||
               qp->handle() >= as_pvrdma(a.guest()).capabilities().max_qp;
    reap();
  }
  CHECK(a.guest().wait_until(reap));
  CHECK(clashes == 0);
  CHECK(a.stats().host_memory_bytes == before.host_memory_bytes);
  CHECK(a.guest().wait_until([&] { return a.stats().actors == before.actors; }));
  pair.expect_traffic();
}

}  // namespace verbena::conformance
