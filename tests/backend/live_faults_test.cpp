// Faults that guest a's device is given while it runs, through verbena.h.

#include "tests/conformance/fixture.hpp"

namespace verbena {
namespace {

using namespace conformance;

Result<> inject(const Side& side, const std::string& action) {
  return outcome(verbena_device_fault(side.machine->device.get(), action.c_str()));
}

std::string refusal_of(const Side& side, const std::string& action) {
  const Result<> outcome = inject(side, action);
  REQUIRE_FALSE(outcome);
  return outcome.error().message;
}

void expect_card_event(const Side& side, AsyncEvent type) {
  REQUIRE(side.guest().wait_until([&] {
    return std::ranges::any_of(side.guest().take_events(),
                               [&](const Event& event) { return event.type == type; });
  }));
}

/// It retries without end.
constexpr Link tireless{.timeout = 0};

/// Each side's write waits until `mend`, and then arrives.
void expect_both_ways_cut(Pair& pair, const std::string& mend) {
  const Bytes message = pattern(3000);
  for (auto [from, to] : {std::pair(&pair.a, &pair.b), std::pair(&pair.b, &pair.a)}) {
    from->mr->write(0, message);
    const std::uint64_t retries = from->stats().retries;
    from->post(write_wr(1, {from->sge(0, message.size())}, to->mr->remote(4096)));
    from->expect_count(&verbena_stats::retries, retries + 1);
    from->expect_no_completion();
    CHECK_FALSE(to->holds(4096, message));
  }
  must(inject(pair.a, mend));
  for (const Side* side : {&pair.a, &pair.b}) side->expect(1);
  for (const Side* side : {&pair.a, &pair.b}) CHECK(side->holds(4096, message));
}

TEST_CASE("link-down stops traffic both ways and tells the guest, and link-up lets it go on") {
  Connected pair({}, tireless);
  pair.expect_traffic();
  must(inject(pair.a, "link-down"));
  expect_card_event(pair.a, AsyncEvent::port_error);
  must(inject(pair.a, "link-down"));
  pair.a.expect_no_event();
  expect_both_ways_cut(pair, "link-up");
  expect_card_event(pair.a, AsyncEvent::port_active);
  pair.b.expect_no_event();
}

TEST_CASE("a link stays down through a reload of the driver, and its port says so", "[pvrdma]") {
  constexpr std::uint32_t down = 1;
  constexpr std::uint32_t active = 4;
  Pair pair;
  auto& guest = as_pvrdma(pair.a.guest());
  must(inject(pair.a, "link-down"));
  CHECK(must(guest.query_port()).state == down);
  guest.remove();
  must(guest.probe());
  CHECK(must(guest.query_port()).state == down);
  must(inject(pair.a, "link-up"));
  CHECK(must(guest.query_port()).state == active);
}

TEST_CASE("a partition stops traffic both ways with no event, until it is healed") {
  const std::string peer = GENERATE("10.0.0.2", "10.0.0.0/24", "b");
  if (peer == "b" && !backend_traits().one_runtime) return;
  Pair pair({}, {.settings = {{"name", "b"}}});
  must(connect(*pair.a.qp, *pair.b.qp, tireless));
  must(inject(pair.a, "partition 10.0.1.2"));
  pair.expect_traffic();
  must(inject(pair.a, "partition " + peer));
  expect_both_ways_cut(pair, "heal");
  pair.a.expect_no_event();
  if (peer != "b") return;
  must(inject(pair.a, "partition b"));
  must(inject(pair.b, "heal"));
  pair.expect_traffic();
}

TEST_CASE("behind a cut, a connection runs out of retries and a datagram is lost") {
  const std::string cut = GENERATE("link-down", "partition 10.0.0.2");
  SECTION("a connection") {
    Connected pair({}, impatient);
    must(inject(pair.a, cut));
    pair.a.post(write_wr(1, {pair.a.sge(0, 8)}, pair.b.mr->remote()));
    pair.a.expect(1, Fault::peer_silent);
  }
  SECTION("a datagram") {
    Datagrams pair;
    pair.b.receive(1, {pair.b.sge(0, 1024)});
    must(inject(pair.a, cut));
    pair.a.post(pair.to_b(send_wr(2, {pair.a.sge(0, 8)})));
    pair.a.expect(2);
    for (const char* mend : {"link-up", "heal"}) must(inject(pair.a, mend));
    pair.a.post(pair.to_b(send_wr(3, {pair.a.sge(0, 16)})));
    CHECK(pair.b.expect(1).byte_len == network_header_size + 16);
  }
}

TEST_CASE("qp-error fails that QP alone, and flushes it") {
  Connected pair;
  const auto other = must(pair.a.process.create_qp());
  const std::string fail_other = fmt::format("qp-error {:#x}", other->number());
  CHECK_THAT(refusal_of(pair.a, fail_other), Catch::Contains("RESET"));
  must(move_to_init(*other));
  REQUIRE(other->post(ReceiveWr{7, {pair.a.sge(0, 8)}}));
  must(inject(pair.a, fail_other));
  CHECK(must(other->query()).state == raw(QpState::error));
  pair.a.expect_event(AsyncEvent::qp_fatal, *other);
  pair.a.expect(7, Fault::flushed);
  pair.expect_traffic();
}

TEST_CASE("cq-error fails the CQ and the QPs that use it") {
  Connected pair;
  must(inject(pair.a, "cq-error 0"));  // the device's first
  pair.a.expect_event(AsyncEvent::cq_error, pair.a.cq());
  pair.a.expect_event(AsyncEvent::qp_fatal, *pair.a.qp);
  pair.a.expect_state(QpState::error);
}

TEST_CASE("after device-fatal only a new probe makes the device work again") {
  Connected pair({}, impatient);
  pair.a.receive(1, {pair.a.sge(0, 8)});
  const Gid gid = pair.a.guest().gid(ipv4_index);
  must(inject(pair.a, "device-fatal"));
  if (is_pvrdma()) {
    expect_card_event(pair.a, AsyncEvent::device_fatal);
    pair.a.expect(1, Fault::flushed);
    CHECK_FALSE(Pd::create(*pair.a.process.context));
    must(pair.a.qp->move_to(QpState::reset));
    CHECK_FALSE(move_to_init(*pair.a.qp));
    CHECK(pair.a.qp->destroy());
  } else {
    constexpr std::uint32_t interface_disabled = 0x1'0000;  // in a big-endian word
    CHECK((pair.a.guest().bus().read(0, 0x14) & interface_disabled) != 0);
    CHECK(pair.a.stats().qps == 0);
  }
  pair.b.post(write_wr(2, {pair.b.sge(0, 8)}, pair.a.mr->remote()));
  pair.b.expect(2, Fault::peer_silent);

  must(pair.a.guest().probe());
  must(pair.a.guest().add_gid(ipv4_index, gid));
  const Process fresh = must(Process::start(pair.a.guest()));
  const auto qp = must(fresh.create_qp());
  must(pair.b.qp->move_to(QpState::reset));
  must(connect(*qp, *pair.b.qp));
  REQUIRE(qp->post(ReceiveWr{3}));
  pair.b.post(send_wr(4));
  expect_completion(*fresh.cq, 3);
}

TEST_CASE("fail-next refuses that many commands of that kind, and no other") {
  Pair pair;
  const Side& a = pair.a;
  const auto srq = must(Srq::create(a.pd()));
  const std::map<std::string, std::function<bool()>> commands{
      {"alloc-pd", [&] { return Pd::create(*a.process.context).has_value(); }},
      {"reg-mr", [&] { return Mr::create(a.pd()).has_value(); }},
      {"create-cq", [&] { return Cq::create(*a.process.context).has_value(); }},
      {"create-srq", [&] { return Srq::create(a.pd()).has_value(); }},
      {"modify-srq", [&] { return srq->set_limit(1).has_value(); }},
      {"query-srq", [&] { return srq->query().has_value(); }},
      {"create-qp", [&] { return a.process.create_qp().has_value(); }},
      {"modify-qp", [&] { return a.qp->move_to(QpState::reset).has_value(); }},
      {"query-qp", [&] { return a.qp->query().has_value(); }},
      {"add-gid",
       [&] { return a.guest().add_gid(5, gid_of("10.0.0.9")) && a.guest().remove_gid(5); }}};
  for (const auto& failing : commands) {
    must(inject(a, fmt::format("fail-next {} 2", failing.first)));
    for (int round = 0; round < 3; ++round) {
      for (const auto& [name, run] : commands) {
        INFO(name << " in round " << round << " of " << failing.first);
        CHECK(run() == (name != failing.first || round == 2));
      }
    }
  }
  must(inject(a, "fail-next reg-mr"));
  must(inject(a, "fail-next reg-mr 0"));
  CHECK(Mr::create(a.pd()));
}

TEST_CASE("set turns faults on for a QP that is at work, and off again") {
  Connected pair({.settings = {{"sanitize", GENERATE("off", "on")}}});
  // This send is with the transport, which retries it, when the faults begin.
  pair.a.post(send_wr(1, {pair.a.sge(0, 8)}));
  pair.a.expect_count(&verbena_stats::rnr_retries, 1);
  must(inject(pair.a, "set fault-fail=100% fault-error=remote-access"));
  pair.a.post(send_wr(2, {pair.a.sge(0, 8)}));
  for (const std::uint64_t id : {11, 12}) pair.b.receive(id, {pair.b.sge(0, 64)});
  pair.a.expect(1);
  pair.a.expect(2, Fault::peer_refused_access);
  pair.b.expect(11);
  pair.b.expect_no_completion();

  must(inject(pair.a, "set fault-fail=0"));
  for (const Side* side : {&pair.a, &pair.b}) must(side->qp->move_to(QpState::reset));
  must(connect(*pair.a.qp, *pair.b.qp));
  pair.expect_traffic();
}

TEST_CASE("an action that is refused names what is wrong, and changes nothing") {
  Connected pair({.settings = {{"name", "a"}}});
  for (const auto& [action, words] : std::map<std::string, std::string>{
           {"", "no action \"\""},
           {"explode", "no action \"explode\""},
           {"link-down now", "\"now\" is more"},
           {"partition", "needs a device"},
           {"partition nobody", "no device \"nobody\""},
           {"partition a", "itself"},
           {"qp-error", "missing"},
           {"qp-error 77", "no QP 77"},
           {"qp-error -1", "\"-1\""},
           {"cq-error 77", "no CQ 77"},
           {"fail-next fly", "\"fly\""},
           {"fail-next reg-mr many", "\"many\""},
           {"set", "KEY=VALUE"},
           {"set mtu=256", "\"mtu\""},
           {"set fault-fail=1 fault-dorp=1", "fault-dorp"},
           {"set fault-fail=1 fault-drop=2", "fault-drop is \"2\""}}) {
    CHECK_THAT(refusal_of(pair.a, action), Catch::Contains(words));
  }
  CHECK(verbena_device_fault(nullptr, "heal") == VERBENA_INVALID_ARGUMENT);
  CHECK(verbena_device_fault(pair.a.machine->device.get(), nullptr) == VERBENA_INVALID_ARGUMENT);
  CHECK(Mr::create(pair.a.pd()));
  pair.expect_traffic();
  pair.a.expect_no_event();
}

}  // namespace
}  // namespace verbena
