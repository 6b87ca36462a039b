#include <numeric>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

TEST_CASE("an atomic returns the old value, and changes it as asked") {
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  REQUIRE(a.guest().features().atomics);
  auto& word = b.mr->as<std::uint64_t>(16);
  const auto run = [&](const SendWr& wr, CompletionOpcode opcode) {
    a.post(wr);
    const abi::Cqe cqe = a.expect(1);
    CHECK(cqe.opcode == raw(opcode));
    CHECK(cqe.byte_len == 8);
    return a.mr->as<std::uint64_t>();
  };
  const abi::Sge result = a.sge(0, 8);
  const Remote remote = b.mr->remote(16);
  using enum CompletionOpcode;

  word = 0x0102'0304'ffff'ffff;
  CHECK(run(fetch_add_wr(1, result, remote, 1), fetch_add) == 0x0102'0304'ffff'ffff);
  CHECK(word == 0x0102'0305'0000'0000);
  CHECK(run(compare_swap_wr(1, result, remote, 5, 6), compare_swap) == 0x0102'0305'0000'0000);
  CHECK(word == 0x0102'0305'0000'0000);
  CHECK(run(compare_swap_wr(1, result, remote, word, ~0ULL), compare_swap) ==
        0x0102'0305'0000'0000);
  CHECK(run(fetch_add_wr(1, result, remote, 3), fetch_add) == ~0ULL);
  CHECK(word == 2);
  CHECK(a.stats().atomics == 4);
}

TEST_CASE("additions through two devices to one word each see a different value") {
  // Both devices have the word's page, so with several workers they really race.
  const std::uint32_t count = 2048 / std::bit_ceil(backend_traits().slowness);
  const auto shared_ram = must(Ram::create(0, mebibyte));
  Connected pair({.cq_entries = count, .qp = {.send_depth = count}});
  for (Side* side : {&pair.a, &pair.b}) must(side->guest().bus().map(*shared_ram));
  const auto word = must(Mr::create(pair.b.pd(), {.ram = shared_ram.get()}));
  const abi::MrResponse alias = must(pair.a.guest().create_key(
      pair.a.pd(), {MrKind::user, 0, page_size, any_access, word->pages()}));

  for (std::size_t i = 0; i < count; ++i) {
    pair.a.qp->post(fetch_add_wr(i, pair.a.sge(i * 8, 8), word->remote(), 1));
    pair.b.qp->post(fetch_add_wr(i, pair.b.sge(i * 8, 8), {0, alias.rkey}, 1));
  }
  std::vector<std::uint64_t> seen;
  for (Side* side : {&pair.a, &pair.b}) {
    for (std::size_t i = 0; i < count; ++i) {
      if (must(side->cq().wait()).status == 0) seen.push_back(side->mr->as<std::uint64_t>(i * 8));
    }
  }
  std::sort(seen.begin(), seen.end());
  std::vector<std::uint64_t> all(2 * count);
  std::iota(all.begin(), all.end(), 0);
  CHECK((seen == all));
  CHECK(word->as<std::uint64_t>() == 2 * count);
  must(pair.a.guest().destroy(ObjectKind::mr, alias.handle));
}

}  // namespace verbena::conformance
