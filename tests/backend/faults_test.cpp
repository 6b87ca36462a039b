#include "backend/faults/fault_plan.hpp"
#include "tests/conformance/fixture.hpp"

namespace verbena {
namespace {

using namespace conformance;
using namespace std::chrono_literals;

struct FaultyPair : Pair {
  explicit FaultyPair(Settings settings) : Pair({.settings = std::move(settings)}, {}) {}

  /// As a program that is run again would: every QP of the last run has gone.
  void start_afresh(QpType type, const Link& link = {}) {
    for (Side* side : {&a, &b}) {
      side->qp.reset();
      side->qp = must(side->process.create_qp({type}));
      if (type == QpType::ud) must(open_datagrams(*side->qp, test_qkey));
    }
    if (type == QpType::rc) must(connect(*a.qp, *b.qp, link));
  }

  void post_writes(std::uint64_t count) {
    a.mr->write(0, pattern(count));
    b.mr->write(0, Bytes(count));
    for (std::uint64_t id = 0; id < count; ++id) {
      a.post(write_wr(id, {a.sge(id, 1)}, b.mr->remote(id)));
    }
  }
};

TEST_CASE("a seed gives the same fates in every release") {
  std::vector<std::uint64_t> failing;
  for (std::uint64_t request = 0; request < 50; ++request) {
    if (fate_of({.seed = 1, .fail = 0.1}, 0, request).fails) failing.push_back(request);
  }
  CHECK(failing == std::vector<std::uint64_t>{2, 3, 5, 19, 28, 38, 45});
}

TEST_CASE("each kind of fault comes as often as asked, whatever the others do") {
  const FaultSettings all{.seed = 5, .spared = 100, .drop = 0.2, .delay = 0.1, .fail = 0.05};
  double lost = 0, delayed = 0, failed = 0, moved = 0;
  for (std::uint64_t request = 0; request < 20'100; ++request) {
    const Fate fate = fate_of(all, 3, request);
    lost += fate.losses > 0;
    delayed += fate.delay > 0us && fate.delay <= all.longest_delay;
    failed += fate.fails;
    moved += fate.losses != fate_of({.seed = 5, .spared = 100, .drop = 0.2}, 3, request).losses;
    if (request < all.spared) REQUIRE(lost + delayed + failed == 0);
  }
  CHECK(lost == Approx(4000).epsilon(0.1));
  CHECK(delayed == Approx(2000).epsilon(0.1));
  CHECK(failed == Approx(1000).epsilon(0.1));
  CHECK(moved == 0);
}

TEST_CASE("the same request fails in each run, after all before it and with no effect") {
  const std::uint64_t seed = GENERATE(1, 2, 3);
  FaultyPair pair({{"fault-fail", "10%"},
                   {"fault-after", "4"},
                   {"fault-error", "remote-access"},
                   {"fault-seed", std::to_string(seed)}});
  std::uint64_t victim = 0;
  while (!fate_of({.seed = seed, .spared = 4, .fail = 0.1}, 0, victim).fails) ++victim;
  for (int run = 0; run < 3; ++run) {
    pair.start_afresh(QpType::rc);
    pair.post_writes(victim + 2);
    for (std::uint64_t id = 0; id < victim; ++id) pair.a.expect(id);
    pair.a.expect(victim, Fault::peer_refused_access);
    pair.a.expect(victim + 1, Fault::flushed);
    CHECK(pair.b.holds(0, pattern(victim)));
    CHECK(pair.b.holds(victim, Bytes(2)));
  }
}

TEST_CASE("the same datagrams are lost in each run, and their sender is not told") {
  FaultyPair pair(Settings{{"fault-drop", "0.5"}});
  for (int run = 0; run < 2; ++run) {
    pair.start_afresh(QpType::ud);
    for (std::uint32_t id = 0; id < 40; ++id) {
      pair.b.receive(0, {pair.b.sge(0, 100)});
      pair.a.post(
          send_wr(id).with_immediate(id).to(pair.b.address(), pair.b.qp->number(), test_qkey));
    }
    for (std::uint32_t id = 0; id < 40; ++id) {
      pair.a.expect(id);
      if (fate_of({.drop = 0.5}, 0, id).losses == 0) CHECK(pair.b.expect(0).imm_data == id);
    }
    pair.b.expect_no_completion();
  }
  CHECK(pair.a.stats().dropped > 0);
}

TEST_CASE("a connection retries what is lost, until its retries are used up") {
  SECTION("some tries") {
    FaultyPair pair(Settings{{"fault-drop", "20%"}});
    pair.start_afresh(QpType::rc, {.timeout = 16});
    pair.post_writes(30);
    for (std::uint64_t id = 0; id < 30; ++id) pair.a.expect(id);
    CHECK(pair.b.holds(0, pattern(30)));
    CHECK(pair.a.stats().retries > 0);
  }
  SECTION("every try") {
    FaultyPair pair(Settings{{"fault-drop", "1"}});
    pair.start_afresh(QpType::rc, impatient);
    pair.post_writes(1);
    pair.a.expect(0, Fault::peer_silent);
    CHECK(pair.a.stats().retries == impatient.retry_count);
  }
}

TEST_CASE("a delayed request keeps its place") {
  FaultyPair pair({{"fault-delay", "50%"}, {"fault-delay-us", "5000"}});
  pair.start_afresh(QpType::rc);
  const auto start = std::chrono::steady_clock::now();
  pair.post_writes(30);
  std::chrono::microseconds delays{};
  for (std::uint64_t id = 0; id < 30; ++id) {
    pair.a.expect(id);
    delays += fate_of({.delay = 0.5, .longest_delay = 5ms}, 0, id).delay;
  }
  CHECK(delays > 10ms);
  CHECK(std::chrono::steady_clock::now() - start >= delays);
  CHECK(pair.b.holds(0, pattern(30)));
}

TEST_CASE("a request that is being delayed can be flushed") {
  FaultyPair pair({{"fault-delay", "1"}, {"fault-delay-us", "60000000"}});
  pair.start_afresh(QpType::rc);
  pair.post_writes(2);
  pair.a.expect_no_completion();
  must(pair.a.qp->move_to(QpState::error));
  pair.a.expect(0, Fault::flushed);
  pair.a.expect(1, Fault::flushed);
}

}  // namespace
}  // namespace verbena
