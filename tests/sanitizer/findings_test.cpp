// Each bug, and beside it the program that does the same thing rightly.

#include "tests/sanitizer/watched_pair.hpp"

namespace verbena::conformance {

using Catch::Contains;

struct HeldLong : WatchedPair {
  HeldLong() : WatchedPair(long_hold) { connect(); }
};
struct HeldBriefly : WatchedPair {
  HeldBriefly() { connect(); }
};

TEST_CASE_METHOD(HeldLong, "buffer-changed: a source is reused before its completion") {
  a.post(write_wr(7, {a.sge(0, 10'000)}, b.mr->remote()));
  SECTION("buggy") {
    a.mr->write(9000, pattern(1));
    a.expect(7);
    CHECK_THAT(found.only("error: buffer-changed"),
               Contains("write (") && Contains("of 10000 bytes") && Contains("8184 to 9999") &&
                   !Contains("key"));
  }
  SECTION("corrected") {
    a.mr->write(10'000, pattern(1));
    a.expect(7);
    a.mr->write(9000, pattern(1));
    expect_nothing_found();
  }
}

TEST_CASE_METHOD(HeldLong, "what a peer writes into a source is not the program's doing") {
  b.mr->write(0, pattern(20'000));
  a.post(write_wr(1, {a.sge(0, 64)}, b.mr->remote(30'000)));
  SECTION("a write") { b.post(write_wr(2, {b.sge(0, 20'000)}, a.mr->remote())); }
  SECTION("an atomic") { b.post(fetch_add_wr(2, b.sge(0, 8), a.mr->remote(), 5)); }
  b.expect(2);
  a.expect(1);
  expect_nothing_found();
}

TEST_CASE_METHOD(HeldLong, "buffer-race: a read lands on a later request's source") {
  b.mr->write(0, pattern(32));
  const bool fenced = GENERATE(false, true);
  a.post(read_wr(1, {a.sge(0, 32)}, b.mr->remote()));
  a.post(write_wr(2, {a.sge(16, 32)}, b.mr->remote(100)).with_flags(fenced ? abi::send_fence : 0));
  a.expect(1);
  a.expect(2);
  if (fenced) return expect_nothing_found();
  CHECK_THAT(found.only("error: buffer-race"), Contains("the read (") && Contains("FENCE"));
}

TEST_CASE_METHOD(HeldLong, "buffer-race: a receive that lands on a source is only a warning") {
  b.mr->write(0, pattern(16));
  a.receive(1, {a.sge(0, 16)});
  a.post(write_wr(2, {a.sge(0, 16)}, b.mr->remote(100)));
  b.post(send_wr(3, {b.sge(0, 16)}));
  a.expect(1);
  a.expect(2);
  found.only("warning: buffer-race");
}

TEST_CASE_METHOD(HeldLong, "deregistered-in-use: a region goes under a send") {
  const auto source = must(Mr::create(a.pd()));
  a.post(write_wr(1, {source->sge(0, 64)}, b.mr->remote()));
  SECTION("buggy") {
    must(source->destroy());
    a.expect(1, Fault::memory_gone);
    CHECK_THAT(found.only("error: deregistered-in-use"),
               Contains("of 4096 bytes") && Contains("was deregistered"));
  }
  SECTION("in a process that is ending") {
    must(source->destroy());
    a.expect_count(&verbena_stats::error_completions, 1);
    CHECK(found.names().empty());
    must(a.qp->destroy());
    CHECK_THAT(found.only("warning: deregistered-in-use"), Contains("process was ending"));
  }
  SECTION("corrected") {
    a.expect(1);
    must(source->destroy());
    expect_nothing_found();
  }
}

TEST_CASE_METHOD(HeldBriefly, "deregistered-in-use: a region goes under a receive") {
  const auto landing = must(Mr::create(a.pd()));
  a.receive(1, {landing->sge(0, 200)});
  must(landing->destroy());
  SECTION("that a message uses") {
    b.post(send_wr(2, {b.sge(0, 200)}));
    a.expect(1, Fault::unknown_key);
    found.only("error: deregistered-in-use");
  }
  SECTION("that stays unused") {
    must(a.qp->move_to(QpState::error));
    a.expect(1, Fault::flushed);
    expect_nothing_found();
  }
}

TEST_CASE_METHOD(HeldBriefly, "stale-key: a key is used after its region has gone") {
  const auto region = must(Mr::create(a.pd()));
  must(region->destroy());
  SECTION("by its own program") {
    a.post(write_wr(1, {region->sge(0, 8)}, b.mr->remote()));
    CHECK_THAT(found.only("error: stale-key"), Contains("lkey") && Contains("s before"));
  }
  SECTION("by a peer, while the program lives on") {
    a.post(write_wr(1, {a.sge(0, 8)}, b.mr->remote()));
    a.expect(1);
    b.post(write_wr(2, {b.sge(0, 8)}, region->remote()));
    CHECK_THAT(found.only("error: stale-key"),
               Contains(fmt::format("from QP {} at ", b.qp->number())) && Contains("s before"));
  }
  SECTION("by a peer, while the process is ending") {
    b.post(write_wr(2, {b.sge(0, 8)}, region->remote()));
    b.expect(2, Fault::peer_refused_access);
    must(a.qp->destroy());
    found.only("warning: stale-key");
  }
}

// It takes 5 seconds, so it runs once.
TEST_CASE_METHOD(HeldBriefly,
                 "stale-key: a QP that outlasts any teardown shows that its program lives",
                 "[pvrdma]") {
  if (!backend_traits().one_runtime) return;
  const auto region = must(Mr::create(a.pd()));
  must(region->destroy());
  b.post(write_wr(1, {b.sge(0, 8)}, region->remote()));
  found.only("error: stale-key");
}

TEST_CASE_METHOD(HeldBriefly, "out-of-bounds and no-access name the check that failed") {
  const auto page = must(Mr::create(a.pd()));
  SECTION("a peer's write past the end") {
    b.post(write_wr(1, {b.sge(0, 16)}, page->remote(4090)));
    CHECK_THAT(found.only("error: out-of-bounds"),
               Contains("it ends 10 bytes past the region of 4096 bytes"));
  }
  SECTION("a second SGE past the end") {
    a.post(write_wr(1, {a.sge(0, 8), page->sge(4096, 1)}, b.mr->remote()));
    CHECK_THAT(found.only("error: out-of-bounds"), Contains("its SGE of 1 byte at"));
  }
  SECTION("a missing right") {
    const auto guarded = must(Mr::create(a.pd(), {.access = Access::remote_read}));
    b.post(write_wr(1, {b.sge(0, 16)}, guarded->remote()));
    CHECK_THAT(found.only("error: no-access"), Contains("needs remote write"));
  }
  SECTION("another PD") {
    const auto pd = must(Pd::create(*a.process.context));
    const auto foreign = must(Mr::create(*pd));
    b.post(read_wr(1, {b.sge(0, 16)}, foreign->remote()));
    CHECK_THAT(found.only("error: no-access"), Contains("belongs to another PD"));
  }
  SECTION("corrected") {
    b.post(write_wr(1, {b.sge(0, 16)}, page->remote(4080)));
    b.expect(1);
    expect_nothing_found();
  }
}

TEST_CASE_METHOD(WatchedPair, "no-access: the QP does not allow the operation") {
  connect({.access = Access::remote_read}, {});
  b.post(write_wr(1, {b.sge(0, 16)}, a.mr->remote()));
  CHECK_THAT(found.only("error: no-access"), Contains("qp_access_flags are remote read"));
}

TEST_CASE_METHOD(HeldBriefly, "a refusal is told by the requester only if its peer is elsewhere") {
  a.post(write_wr(1, {a.sge(0, 16)}, b.mr->remote(b.mr->length())));
  a.expect(1, Fault::peer_refused_access);
  backend_traits().one_runtime ? expect_nothing_found() : void(found.only("warning: no-access"));
}

TEST_CASE_METHOD(HeldBriefly, "send-queue-overrun: nothing is ever signalled", "[pvrdma]") {
  const std::uint64_t unsignalled = GENERATE(63, 65);
  for (std::uint64_t id = 1; id <= 2 * unsignalled + 2; ++id) {
    SendWr write = write_wr(id, {}, b.mr->remote());
    a.post(id % (unsignalled + 1) == 0 ? write : write.unsignalled());
    if (id % 32 == 0) a.expect_count(&verbena_stats::writes, id);
  }
  a.expect(unsignalled + 1);
  unsignalled > 64 ? void(found.only("warning: send-queue-overrun")) : expect_nothing_found();
}

TEST_CASE("cq-overrun: more is signalled than the CQ holds") {
  WatchedPair two(short_hold, {.cq_entries = 4, .qp = {.receive_depth = 1}});
  two.connect();
  const bool polls = GENERATE(false, true);
  for (std::uint64_t id = 0; id < 20; ++id) {
    two.a.post(write_wr(id, {}, two.b.mr->remote()));
    if (polls) two.a.expect(id);
  }
  polls ? two.expect_nothing_found() : void(two.found.only("error: cq-overrun"));
}

TEST_CASE_METHOD(HeldBriefly, "inline-unsupported: with and without a key", "[pvrdma]") {
  abi::Sge sge = a.sge(0, 8);
  sge.lkey = GENERATE(true, false) ? sge.lkey : 0;
  a.post(write_wr(1, {sge}, b.mr->remote()).with_flags(abi::send_inline));
  found.only("error: inline-unsupported");
}

TEST_CASE_METHOD(WatchedPair, "peer-mismatch: the ends disagree") {
  // Its retries must outlast a stall of the peer, whose answer tells the cause.
  const Link brisk{.timeout = 14, .psn = 1000};
  SECTION("on the PSN") {
    const std::uint32_t expected = GENERATE(77, 5000);
    connect(brisk, {.psn = expected});
    a.post(write_wr(1, {}, b.mr->remote()));
    CHECK_THAT(found.only("error: peer-mismatch"),
               Contains(fmt::format("sq_psn is 1000, and the peer expects {}", expected)));
  }
  SECTION("on the QP number, which no packet carries") {
    if (!backend_traits().one_runtime) return;
    must(driver::connect(*a.qp, b.address(), b.qp->number(), brisk));
    must(driver::connect(*b.qp, a.address(), 4242, brisk));
    a.post(write_wr(1, {}, b.mr->remote()));
    CHECK_THAT(found.only("error: peer-mismatch"), Contains("connected to QP 4242"));
  }
  SECTION("on the MTU") {
    connect({.mtu = Mtu::bytes_512}, {});
    const bool reads = GENERATE(false, true);
    if (reads) a.post(read_wr(1, {a.sge(0, 3000)}, b.mr->remote()));
    if (!reads) b.post(write_wr(1, {b.sge(0, 3000)}, a.mr->remote()));
    CHECK_THAT(found.only("error: peer-mismatch"), Contains("path_mtu is 512"));
  }
  SECTION("or the peer is not there") {
    must(driver::connect(*a.qp, b.address(), b.qp->number(), impatient));
    a.post(write_wr(1, {}, b.mr->remote()));
    CHECK_THAT(found.only("warning: peer-mismatch"), Contains("never answered"));
  }
}

// mlx5 has no way to say that a QP serves no reads.
TEST_CASE_METHOD(WatchedPair, "peer-mismatch: the read depth", "[pvrdma]") {
  connect({.max_reads = 0}, {});
  b.post(read_wr(1, {b.sge(0, 8)}, a.mr->remote()));
  CHECK_THAT(found.only("error: peer-mismatch"), Contains("max_dest_rd_atomic is 0"));
}

TEST_CASE_METHOD(WatchedPair, "a peer that goes away is no mismatch") {
  connect({.timeout = 14}, {});
  pair.expect_traffic();
  must(b.qp->destroy());
  a.post(write_wr(1, {}, b.mr->remote()));
  a.expect(1, Fault::peer_silent);
  expect_nothing_found();
}

TEST_CASE_METHOD(WatchedPair, "cq-too-small: the receive queues add up to more than their CQ") {
  // A queue of 64 may have been asked for as 33, and the CQ has 256 entries.
  std::vector<std::unique_ptr<Qp>> more;
  for (int i = 0; i < 20; ++i) must(a.process.create_qp());
  while (more.size() < 6) more.push_back(must(a.process.create_qp()));
  CHECK(found.names().empty());
  while (more.size() < 16) more.push_back(must(a.process.create_qp()));
  found.only("warning: cq-too-small");
}

TEST_CASE_METHOD(HeldBriefly, "receive-late: only a retry saves the send") {
  const bool is_late = GENERATE(true, false);
  if (!is_late) b.receive(2, {b.sge(0, 8)});
  a.post(send_wr(1, {a.sge(0, 8)}));
  if (is_late) {
    a.expect_count(&verbena_stats::rnr_retries, 1);
    b.receive(2, {b.sge(0, 8)});
  }
  a.expect(1);
  is_late ? void(found.only("warning: receive-late")) : expect_nothing_found();
}

TEST_CASE_METHOD(HeldBriefly, "buffers-overlap: a message overwrites one that was not polled") {
  const std::size_t second = GENERATE(99, 100);
  a.receive(1, {a.sge(0, 100)});
  a.receive(2, {a.sge(second, 100)});
  for (const std::uint64_t id : {1, 2}) {
    b.post(send_wr(id, {b.sge(0, 100)}));
    b.expect(id);
  }
  second < 100 ? void(found.only("warning: buffers-overlap")) : expect_nothing_found();
}

TEST_CASE_METHOD(HeldBriefly, "a receive buffer may be used again once it is polled") {
  for (const std::uint64_t id : {1, 2}) a.receive(id, {a.sge(0, 100)});
  for (const std::uint64_t id : {1, 2}) {
    b.post(send_wr(id, {b.sge(0, 100)}));
    a.expect(id);
  }
  expect_nothing_found();
}

TEST_CASE_METHOD(HeldLong, "buffers-overlap: two QPs write the same bytes") {
  const auto second = must(a.process.create_qp());
  const auto its_peer = must(b.process.create_qp());
  must(driver::connect(*second, *its_peer));
  const std::size_t offset = GENERATE(63, 64);
  a.post(write_wr(1, {a.sge(0, 64)}, b.mr->remote()));
  REQUIRE(second->post(write_wr(1, {a.sge(0, 64)}, b.mr->remote(offset))));
  a.expect(1);
  a.expect(1);
  offset < 64 ? void(found.only("warning: buffers-overlap")) : expect_nothing_found();
}

TEST_CASE("a repeat is not told again, and a name can be suppressed") {
  Settings settings = long_hold;
  const bool suppressed = GENERATE(false, true);
  if (suppressed) settings.emplace_back("sanitize-suppress", "receive-late,buffer-changed");
  WatchedPair two(settings);
  two.connect();
  for (std::uint32_t id = 0; id < 5; ++id) {
    two.a.post(write_wr(id, {two.a.sge(0, 64)}, two.b.mr->remote()));
    two.a.mr->write(0, pattern(64, id));
  }
  for (std::uint32_t id = 0; id < 5; ++id) two.a.expect(id);
  suppressed ? two.expect_nothing_found() : void(two.found.only("error: buffer-changed"));
}

TEST_CASE_METHOD(HeldLong, "what it keeps of a request is charged until the completion") {
  const std::uint64_t idle = a.stats().host_memory_bytes;
  a.post(write_wr(1, {a.sge(0, 60'000)}, b.mr->remote()));
  CHECK(a.stats().host_memory_bytes > idle);
  a.expect(1);
  CHECK(a.stats().host_memory_bytes == idle);
}

}  // namespace verbena::conformance
