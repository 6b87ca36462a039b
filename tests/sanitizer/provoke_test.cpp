#include "tests/sanitizer/watched_pair.hpp"

namespace verbena::conformance {
namespace {

Settings provoked(std::uint32_t hold_us, std::uint32_t seed = 1) {
  return {{"sanitize", "provoke"},
          {"sanitize-hold-us", std::to_string(hold_us)},
          {"sanitize-seed", std::to_string(seed)}};
}

}  // namespace

TEST_CASE("provoke: a correct program passes") {
  WatchedPair two(provoked(50, GENERATE(1, 2, 3)));
  two.connect();
  const Side& a = two.a;
  const Side& b = two.b;
  for (std::uint32_t round = 0; round < 30; ++round) {
    const std::size_t length = 1 + round * 613;
    const Bytes bytes = pattern(length, round);
    a.mr->write(0, bytes);
    b.receive(4, {b.sge(40'000, 20'000)});
    a.post(write_wr(1, {a.sge(0, length / 3), a.sge(length / 3, length - length / 3)},
                    b.mr->remote(round))
               .unsignalled());
    a.post(read_wr(2, {a.sge(20'000, length)}, b.mr->remote(round)));
    a.post(send_wr(3, {a.sge(20'000, length)}).with_flags(abi::send_fence));
    a.expect(2);
    a.expect(3);
    b.expect(4);
    REQUIRE(b.holds(40'000, bytes));
  }
  CHECK(a.stats().writes == 30);
  two.expect_nothing_found();
}

TEST_CASE("provoke: a read's buffer holds poison, which an unfenced write then sends") {
  WatchedPair two(provoked(100'000));
  two.connect();
  const Bytes poison(100, std::byte{0xdb});
  two.b.mr->write(0, pattern(100));
  two.a.post(read_wr(1, {two.a.sge(0, 100)}, two.b.mr->remote()));
  two.a.post(write_wr(2, {two.a.sge(0, 100)}, two.b.mr->remote(1000)));
  two.a.expect(1);
  CHECK(two.a.holds(0, pattern(100)));
  two.a.expect(2);
  CHECK(two.b.holds(1000, poison));
  two.found.only("error: buffer-race");
}

TEST_CASE("provoke: the end of a write can land before its start") {
  WatchedPair two(provoked(20'000));
  two.connect();
  bool end_came_first = false;
  for (std::uint32_t round = 0; round < 50 && !end_came_first; ++round) {
    const Bytes bytes = pattern(4000, round);
    const std::uint64_t before = two.b.stats().bytes_received;
    two.a.mr->write(0, bytes);
    two.a.post(write_wr(1, {two.a.sge(0, 4000)}, two.b.mr->remote()));
    two.b.expect_count(&verbena_stats::bytes_received, before + 1);
    end_came_first = two.b.stats().bytes_received < before + 4000 &&
                     two.b.holds(3992, Bytes(bytes.end() - 8, bytes.end()));
    two.a.expect(1);
    REQUIRE(two.b.holds(0, bytes));
  }
  CHECK(end_came_first);
}

TEST_CASE("provoke: a send's completion can come after the peer's reply") {
  WatchedPair two(provoked(20'000));
  two.connect();
  bool reply_came_first = false;
  for (std::uint32_t round = 0; round < 50 && !reply_came_first; ++round) {
    two.a.receive(1);
    two.b.receive(2);
    two.a.post(send_wr(3));
    two.b.expect(2);
    two.b.post(send_wr(4));
    two.b.expect(4);
    reply_came_first = must(two.a.cq().wait()).wr_id == 1;
    two.a.expect(reply_came_first ? 3 : 1);
  }
  CHECK(reply_came_first);
}

TEST_CASE("provoke: a failure comes after the completions before it") {
  WatchedPair two(provoked(200, GENERATE(range(0, 12))));
  two.connect();
  for (const std::uint64_t id : {1, 2, 3, 4, 5}) {
    const std::size_t offset = id == 4 ? two.b.mr->length() - 500 : 0;
    two.a.post(write_wr(id, {two.a.sge(0, 1000)}, two.b.mr->remote(offset)));
  }
  for (const std::uint64_t id : {1, 2, 3}) two.a.expect(id);
  two.a.expect(4, Fault::peer_refused_access);
  two.a.expect(5, Fault::flushed);
}

}  // namespace verbena::conformance
