// What a guest can make the host hold, as the allocator counts it and not as the device does.

#include <malloc.h>

#include <thread>

#include "tests/catch.hpp"
#include "tests/conformance/fixture.hpp"
#include "tests/hostile/flood.hpp"

#ifdef VERBENA_SANITIZED
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace verbena::conformance {
namespace {

std::int64_t heap_in_use() {
#ifdef VERBENA_SANITIZED
  return static_cast<std::int64_t>(__sanitizer_get_current_allocated_bytes());
#else
  const struct mallinfo2 heap = ::mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
#endif
}

constexpr std::int64_t greed_limit = 5 * mebibyte;
constexpr std::int64_t heap_slack = mebibyte / 2;

/// All its objects share their pages, so that the driver adds nothing to the heap.
struct Greedy : Pair {
  Greedy()
      : Pair({.settings = {{"max-host-memory", std::to_string(greed_limit)},
                           {"dev-caps-max-pd", "1048576"}},
              .privilege = Privilege::kernel},
             {}) {
    must(connect(*a.qp, *b.qp));
  }

  template <class... Request>
  void exhaust(auto& guest, const Request&... request) {
    const std::int64_t before = heap_in_use();
    while (guest.tell(request...)) continue;
    expect_bounded(before);
  }

  void expect_bounded(std::int64_t before) {
    CHECK(heap_in_use() - before <= greed_limit + heap_slack);
    CHECK(a.stats().host_memory_bytes > greed_limit / 2);
    expect_traffic();
  }

  Pages pages{a.guest().ram(), 12};
  Directory directory{pages};
};

}  // namespace

TEST_CASE_METHOD(Greedy, "a guest that makes all that it may holds no more heap than its limit",
                 "[pvrdma]") {
  PvrdmaGuest& guest = as_pvrdma(a.guest());
  const std::uint32_t pd = a.pd().handle();
  SECTION("PDs") { exhaust(guest, abi::Command::create_pd, abi::Handle{0}); }
  SECTION("CQs") {
    exhaust(guest, abi::Command::create_cq, abi::CreateCq{directory.address(), 0, 1, 2});
  }
  SECTION("SRQs") {
    exhaust(guest, abi::Command::create_srq, abi::CreateSrq{directory.address(), pd, 2, {1, 1}});
  }
  SECTION("small regions") {
    exhaust(guest, abi::Command::create_mr, abi::CreateMr{0, 1, directory.address(), pd, 0, 0, 1});
  }
  SECTION("the largest regions") {
    const Directory largest(a.guest().ram(), abi::directory_fanout);
    exhaust(guest, abi::Command::create_mr, hostile::largest_region(largest, a.pd()));
  }
  SECTION("small QPs") {
    exhaust(guest, abi::Command::create_qp,
            abi::CreateQp{.directory = directory.address(),
                          .pd = pd,
                          .limits = {1, 1, 1, 1},
                          .total_pages = 3,
                          .send_pages = 1,
                          .qp_type = raw(QpType::rc)});
  }
}

TEST_CASE_METHOD(Greedy, "an mlx5 guest that makes all that it may does not either", "[mlx5]") {
  Mlx5Guest& guest = as_mlx5(a.guest());
  Mlx5Cq& cq = as_mlx5(a.cq());
  SECTION("PDs") { exhaust(guest, Message(mlx5::Command::alloc_pd)); }
  SECTION("CQs") {
    const Mlx5Cq small(*a.process.context, 1);
    exhaust(guest, small.create_command());
  }
  SECTION("SRQs") {
    const Mlx5Srq small(a.pd(), 1, 1);
    exhaust(guest, small.create_command());
  }
  SECTION("small keys, with pages or waiting for them") {
    const MrKind kind = GENERATE(MrKind::user, MrKind::fast);
    exhaust(guest, Mlx5Guest::key_command(a.pd(), {kind, 0, 1, {}, pages}));
  }
  SECTION("the longest keys") { exhaust(guest, hostile::longest_key(pages, a.pd())); }
  SECTION("small QPs") {
    const Mlx5Qp small(a.pd(), cq, cq, {.send_depth = 1, .receive_depth = 1});
    exhaust(guest, small.create_command());
  }
}

TEST_CASE_METHOD(Greedy, "sends that can never finish hold no more heap than the limit") {
  const std::uint32_t sges = GENERATE(1U, 2U, 10U, 16U);
  const std::int64_t before = heap_in_use();
  std::vector<std::unique_ptr<Qp>> stuck;
  while (auto qp = a.process.create_qp({.send_depth = 128, .send_sges = sges})) {
    must(connect(**qp, a.address(), (*qp)->number(), {.min_rnr_timer = 31}));
    while ((*qp)->stage(send_wr(1, Sges(sges, a.sge(0, 8))))) {
    }
    (*qp)->publish_sends();
    (*qp)->ring_sends();
    stuck.push_back(std::move(*qp));
  }
  a.settle();
  expect_bounded(before);
}

TEST_CASE("a flood holds no heap, and the guest beside it is served") {
  const auto flood_kind = GENERATE(from_range(hostile::flood_kinds));
  INFO(flood_kind.second);
  const std::uint64_t enough = flood_kind.first < hostile::FloodKind::commands    ? 1'000'000
                               : flood_kind.first == hostile::FloodKind::commands ? 200
                               : flood_kind.first == hostile::FloodKind::mads     ? 20'000
                               : flood_kind.first == hostile::FloodKind::writes   ? 200
                                                                                  : 5;
  Connected victim({.privilege = Privilege::kernel});
  const auto gsi = must(create_gsi(victim.b.pd(), victim.b.cq()));
  const auto flooder =
      victim.site->boot(2, {.settings = {{"model", is_pvrdma() ? "pvrdma" : "mlx5"}}});
  hostile::Flood flood(*flooder, flood_kind.first, victim.b.address().gid);
  const std::int64_t before = heap_in_use();
  std::int64_t most = before;
  std::atomic<bool> pushing = true;
  std::thread pusher([&] {
    while (flood.count() < enough) {
      const std::uint64_t count = flood.count();
      flood.push();
      if (flood.count() == count) std::this_thread::yield();
    }
    pushing = false;
  });
  const std::unique_ptr<std::thread, void (*)(std::thread*)> joined(
      &pusher, [](std::thread* thread) { thread->join(); });
  do {
    victim.expect_traffic();
    most = std::max(most, heap_in_use());
  } while (pushing);
  // The page list of the command in hand is charged only once it is whole.
  const bool lists_pages = flood_kind.first == hostile::FloodKind::registrations;
  CHECK(most - before <= static_cast<std::int64_t>((lists_pages ? 10 : 2) * mebibyte));
}

}  // namespace verbena::conformance
