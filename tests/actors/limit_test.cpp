// Limits are advertised as they are set, and enforced as they are advertised.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

/// How many objects `create` gives before it is refused. Freeing one must make room for one.
template <class Create>
std::size_t count_until_refused(Create create) {
  std::vector<typename decltype(create())::value_type> made;
  for (auto next = create(); next; next = create()) {
    made.push_back(std::move(*next));
    REQUIRE(made.size() < 10'000);
  }
  REQUIRE_FALSE(made.empty());
  made.pop_back();
  CHECK(create());
  return made.size() + 1;
}

}  // namespace

TEST_CASE("the default limits are no lower than ESXi's") {
  const Pair pair;
  const abi::Capabilities& limits = as_pvrdma(pair.a.guest()).capabilities();
  CHECK(limits.max_qp >= 32'768);
  CHECK(limits.max_sge >= 16);
  CHECK(limits.max_cq >= 4096);
  CHECK(limits.max_cqe >= 262'144);
  CHECK(limits.max_mr >= 262'144);
  CHECK(limits.max_qp_wr >= 4096);
  CHECK(limits.max_srq_wr >= 4096);
  CHECK(limits.node_guid != as_pvrdma(pair.b.guest()).capabilities().node_guid);
}

TEST_CASE("each count can be reached and not passed") {
  const auto site = make_site();
  Side side(*site, 0,
            {.settings = {{"dev-caps-max-qp", "6"},
                          {"dev-caps-max-cq", "5"},
                          {"dev-caps-max-mr", "7"},
                          {"dev-caps-max-pd", "3"},
                          {"dev-caps-max-srq", "2"},
                          {"dev-caps-max-uar", "4"},
                          {"dev-caps-max-ah", "9"}}});
  const abi::Capabilities& limits = as_pvrdma(side.guest()).capabilities();
  CHECK(std::vector{limits.max_qp, limits.max_cq, limits.max_mr, limits.max_pd, limits.max_srq,
                    limits.max_uar, limits.max_ah} == std::vector{6U, 5U, 7U, 3U, 2U, 4U, 9U});

  // The side has one of each but an SRQ. QP1 and the kernel's doorbell page count too.
  const Context& context = *side.process.context;
  CHECK(count_until_refused([&] { return side.process.create_qp(); }) == 4);
  CHECK(count_until_refused([&] { return Cq::create(context); }) == 4);
  CHECK(count_until_refused([&] { return Mr::create(side.pd()); }) == 6);
  CHECK(count_until_refused([&] { return Pd::create(context); }) == 2);
  CHECK(count_until_refused([&] { return Srq::create(side.pd()); }) == 2);
  CHECK(count_until_refused([&] { return Context::open(side.guest()); }) == 2);
}

TEST_CASE("each size can be reached and not passed") {
  const auto site = make_site();
  Side side(*site, 0, {.settings = {{"dev-caps-max-mr-size", "1048576"}}});
  const abi::Capabilities& limits = as_pvrdma(side.guest()).capabilities();
  const Process& process = side.process;
  for (const bool over : {false, true}) {
    CAPTURE(over);
    const auto expect = [over](const auto& made) { CHECK(made.has_value() == !over); };
    expect(Cq::create(*process.context, limits.max_cqe + over));
    expect(process.create_qp({.send_depth = limits.max_qp_wr + over}));
    expect(process.create_qp({.receive_depth = limits.max_qp_wr + over}));
    expect(process.create_qp({.send_sges = limits.max_sge + over}));
    expect(process.create_qp({.receive_sges = limits.max_sge + over}));
    expect(Srq::create(side.pd(), limits.max_srq_wr + over, 1));
    expect(Srq::create(side.pd(), 1, limits.max_srq_sge + over));
    expect(Mr::create(side.pd(), {.length = limits.max_mr_size + over, .page_offset = 1}));
    const auto qp = must(process.create_qp());
    const auto reads = static_cast<std::uint8_t>(limits.max_qp_rd_atom + over);
    expect(connect(*qp, side.address(), 2, {.max_reads = reads}));
  }
}

TEST_CASE("a region as large as a page directory works at its far end") {
  Connected pair;
  const std::size_t length = std::size_t{abi::max_directory_pages} * page_size;
  const auto large = must(Mr::create(pair.b.pd(), {.length = length}));
  pair.a.mr->write(0, pattern(9000));
  pair.a.post(write_wr(1, {pair.a.sge(0, 9000)}, large->remote(length - 9000)));
  pair.a.expect(1);
  CHECK((large->read(length - 9000, 9000) == pattern(9000)));
}

TEST_CASE("a guest stays within its host memory") {
  const auto site = make_site();
  Side side(*site, 0, {.settings = {{"max-host-memory", std::to_string(4 * mebibyte)}}});
  const std::uint64_t before = side.stats().host_memory_bytes;
  const auto within_limit = [&](auto made) {
    CHECK(side.stats().host_memory_bytes <= 4 * mebibyte);
    return made;
  };
  count_until_refused([&] { return within_limit(side.process.create_qp({.send_sges = 16})); });
  count_until_refused(
      [&] { return within_limit(Mr::create(side.pd(), {.length = 32 * mebibyte})); });
  CHECK(side.stats().host_memory_bytes == before);
}

TEST_CASE("the MTU and the node GUID are settings") {
  const auto site = make_site();
  Side side(*site, 0, {.settings = {{"mtu", "1024"}, {"node-guid", "0102:0304:0506:0708"}}});
  CHECK(as_pvrdma(side.guest()).capabilities().node_guid == 0x0807'0605'0403'0201);
  CHECK(must(side.guest().query_port()).active_mtu == raw(Mtu::bytes_1024));
  CHECK_FALSE(connect(*side.qp, side.address(), 2, {.mtu = Mtu::bytes_2048}));
}

}  // namespace verbena::conformance
