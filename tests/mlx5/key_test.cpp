// Keys that work requests change. Any program can post such a request.

#include "tests/mlx5/fixture.hpp"

namespace verbena::mlx5::test {
namespace {

/// Guest b has a window onto 100 bytes of its region.
struct Windowed : Pair {
  Windowed() { REQUIRE(b.outcome_of(binding().wqe()) == Fault::none); }

  Umr binding() const { return {.covered = window, .ranges = {b.region.part(4090, 100)}}; }

  Range window{make_free_key(b.card, b.pd, KeyKind::ranges) | 7, 0, 100};
};

TEST_CASE_METHOD(Windowed, "a window opens its range and no byte more") {
  CHECK(write_to(window) == Fault::none);
  CHECK(write_to(window.part(1, 100)) == Fault::peer_refused_access);
  CHECK(bytes_of(b.memory, 4090, 100) == pattern(100));
  CHECK(b.memory.bytes[4089] == std::byte{});
  CHECK(b.memory.bytes[4190] == std::byte{});
}

TEST_CASE_METHOD(Windowed, "a window closes") {
  SECTION("when it is freed") { CHECK(b.outcome_of(Umr{window, Umr::frees}.wqe()) == Fault::none); }
  SECTION("with its region") { b.card.make(Message(Command::destroy_mkey, b.region.key >> 8)); }
  SECTION("when the peer invalidates it") {
    b.qp.receive(b.region);
    CHECK(a.outcome_of(Wqe(WqeOpcode::send_with_invalidate, window.key)) == Fault::none);
  }
  SECTION("to all but the QP that it is bound to") {
    Umr bound = binding();
    bound.mask |= Umr::binds_to_qp;
    bound.qp = b.qp.number + 1;
    CHECK(b.outcome_of(bound.wqe()) == Fault::none);
  }
  CHECK(write_to(window) == Fault::peer_refused_access);
  CHECK(bytes_of(b.memory, 4090, 100) == Bytes(100));
}

TEST_CASE_METHOD(Windowed, "an atomic through a window needs an aligned word behind it") {
  const Wqe add =
      Wqe(WqeOpcode::fetch_add).remote(window).add(pattern(16)).data(a.region.part(0, 8));
  CHECK(a.outcome_of(add) == Fault::peer_refused_request);
  CHECK(bytes_of(b.memory, 4090, 8) == Bytes(8));
}

TEST_CASE_METHOD(Windowed, "a program cannot reach beyond its PD by changing a key") {
  const Block secret = b.card.allocate(page_size);
  const Range others = register_pages(b.card, b.card.pd, secret);
  Umr change = binding();
  SECTION("pages for its own region") {
    change = {.covered = b.region.part(0, 100), .pages = {secret.address}};
  }
  SECTION("a window onto another PD's region") { change.ranges = {others}; }
  SECTION("a window onto the kernel's DMA key") {
    change.ranges = {{b.card.dma_key, secret.address, 100}};
  }
  SECTION("a window past its region") { change.ranges = {b.region.part(4 * page_size - 99, 100)}; }
  SECTION("a window that is longer than its range") { change.covered.length = 101; }
  SECTION("a longer window with no list") { change = {.covered = window.part(0, 5000), .mask = 1}; }
  SECTION("a window onto a window") { change.ranges = {window}; }
  SECTION("a window with two ranges") { change.ranges = {b.region.part(0, 50), b.region}; }
  SECTION("another PD for its window") {
    change.mask |= Umr::moves_to_pd;
    change.pd = b.card.pd;
  }
  SECTION("another PD's window") {
    change.covered.key = make_free_key(b.card, b.card.pd, KeyKind::ranges);
  }
  SECTION("the end of another PD's region") { change = {others, Umr::frees}; }
  CHECK(b.outcome_of(change.wqe()) == Fault::bad_window);

  connect();
  CHECK(write_to(window) == Fault::none);
  CHECK(bytes_of(b.memory, 4090, 100) == pattern(100));
  CHECK(bytes_of(secret, 0, page_size) == Bytes(page_size));
}

TEST_CASE("the key loader fills a key in parts, and moves it to another PD") {
  Pair pair;
  Guest& b = pair.b;
  Qp loader(b.card, b.cq, {.service = Service::key_loader, .is_kernels = true});
  loader.connect({}, 0);
  const auto load = [&](const Umr& change) {
    loader.post(change.wqe());
    return b.cq.next().fault();
  };
  const auto page = [&](int index) { return b.memory.address + index * page_size; };
  const Range key{make_free_key(b.card, b.card.pd, KeyKind::pages) | 9, 0x5010, 3 * page_size};
  REQUIRE(load({.covered = key, .mask = 0, .pages = {page(3), page(2)}}) == Fault::none);
  Umr last{key, Umr::maps | Umr::moves_to_pd, b.pd, 0, 2, {}, {page(1), page(0)}};

  SECTION("in order") {
    REQUIRE(load(last) == Fault::none);
    REQUIRE(pair.write_to(key) == Fault::none);
    CHECK(bytes_of(b.memory, 3 * page_size + 16, 100) == pattern(100));
    CHECK(bytes_of(b.memory, 0, 16) == bytes_of(pair.a.memory, 3 * page_size - 16, 16));
    CHECK(b.memory.bytes[16] == std::byte{});
    return;
  }
  SECTION("when the next registration is to fail") {
    REQUIRE(verbena_device_fault(b.card.device(), "fail-next reg-mr") == VERBENA_OK);
    CHECK(load(last) == Fault::injected);
    loader.connect({}, 0);
    CHECK(load(last) == Fault::none);
    return;
  }
  SECTION("with a gap") { last.skipped_pages = 4; }
  SECTION("with too few pages") { last.covered.length += page_size; }
  SECTION("with a page outside the guest") { last.pages[1] = 1ULL << 40; }
  SECTION("to a PD that is not there") { last.pd = 999; }
  CHECK(load(last) == Fault::bad_fast_registration);
  CHECK(pair.write_to(key) == Fault::peer_refused_access);
}

TEST_CASE("the kernel can lay ranges of any length end to end") {
  Pair pair;
  Guest& b = pair.b;
  Qp kernel(b.card, b.cq, {.is_kernels = true});
  kernel.connect(pair.a.card.gid, pair.a.qp.number);
  pair.a.qp.connect(b.card.gid, kernel.number);
  const Range all{b.card.dma_key, b.memory.address};
  const Range key{make_free_key(b.card, b.card.pd, KeyKind::ranges), 0, 60};
  kernel.post(
      Umr{.covered = key, .ranges = {all.part(900, 10), all.part(5, 20), all.part(300, 30)}}.wqe());
  REQUIRE(b.cq.next().fault() == Fault::none);
  REQUIRE(pair.write_to(key.part(15, 45)) == Fault::none);
  CHECK(bytes_of(b.memory, 900, 10) == Bytes(10));
  CHECK(bytes_of(b.memory, 10, 15) == pattern(15));
  CHECK(bytes_of(b.memory, 300, 30) == bytes_of(pair.a.memory, 15, 30));
}

}  // namespace
}  // namespace verbena::mlx5::test
