// GIDs, and who may reach whom.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

TEST_CASE("each datagram uses the source GID that it names, up to the table's size", "[gid]") {
  Datagrams pair;
  Side &a = pair.a, &b = pair.b;
  const std::uint32_t table_size = must(a.guest().query_port()).gid_tbl_len;
  for (std::uint32_t index = 2; index < table_size; ++index) {
    const bool ipv4 = index % 2 == 0;
    const Gid gid = gid_of((ipv4 ? "10.1.0." : "fd01::") + std::to_string(index));
    must(a.guest().add_gid(index, gid));
    Address address = b.address(ipv4 ? ipv4_index : ipv6_index);
    address.source_index = index;
    b.receive(1, {b.sge(0, network_header_size)});
    a.post(send_wr(2).to(address, b.qp->number(), test_qkey));
    a.expect(2);
    b.expect(1);
    check_network_header(b.mr->read(0, network_header_size), gid, address.gid);
  }
  CHECK(a.stats().gids == table_size);
  CHECK_FALSE(a.guest().add_gid(table_size, gid_of("10.2.0.1")));
}

TEST_CASE("other GIDs come and go while a connection is busy", "[gid]") {
  Connected pair;
  for (int round = 0; round < 20; ++round) {
    pair.a.post(write_wr(1, {pair.a.sge(0, 60'000)}, pair.b.mr->remote()));
    must(pair.b.guest().add_gid(2, gid_of("10.9.9.9")));
    must(pair.b.guest().remove_gid(2));
    pair.a.expect(1);
  }
}

TEST_CASE("a connection ends when either of its GIDs goes", "[gid]") {
  if (!applies(&Traits::own_responder)) return;
  Connected pair({}, impatient);
  must((GENERATE(true, false) ? pair.a : pair.b).guest().remove_gid(ipv4_index));
  pair.a.post(write_wr(1, {}, {}));
  pair.a.expect(1, Fault::peer_silent);
}

TEST_CASE("a GID that another device holds is taken only once it is free", "[gid]") {
  if (!applies(&Traits::one_runtime)) return;
  Connected pair;
  Side thief(*pair.site, 2);
  const Gid taken = pair.b.guest().gid(ipv4_index);
  CHECK_FALSE(thief.guest().add_gid(2, taken));
  if (is_pvrdma()) {  // whose command to remove a GID names it
    CHECK_FALSE(as_pvrdma(thief.guest())
                    .tell(abi::Command::destroy_bind, abi::DestroyBind{2, taken.bytes}));
  }
  pair.expect_traffic();

  SECTION("by its removal") { must(pair.b.guest().remove_gid(ipv4_index)); }
  SECTION("by a reset") { pair.b.guest().remove(); }
  must(thief.guest().add_gid(2, taken));
  const auto qp = must(pair.a.process.create_qp());
  Address back = pair.a.address();
  back.source_index = 2;
  must(connect(*qp, {.gid = taken}, thief.qp->number()));
  must(connect(*thief.qp, back, qp->number()));
  qp->post(write_wr(1, {pair.a.sge(0, 64)}, thief.mr->remote()));
  pair.a.expect(1);
  CHECK(thief.holds(0, pair.a.mr->read(0, 64)));
}

TEST_CASE("a GID at two indices stays until both are removed", "[gid]") {
  Connected pair;
  must(pair.b.guest().add_gid(2, pair.b.guest().gid(ipv4_index)));
  must(pair.b.guest().remove_gid(2));
  pair.expect_traffic();
}

TEST_CASE("fabrics keep tenants apart", "[gid]") {
  if (!applies(&Traits::one_runtime)) return;
  Pair pair({.settings = {{"fabric", "red"}}}, {.settings = {{"fabric", "blue"}}});
  must(connect(*pair.a.qp, *pair.b.qp, impatient));
  pair.a.mr->write(0, pattern(8));
  pair.a.post(write_wr(1, {pair.a.sge(0, 8)}, pair.b.mr->remote()));
  pair.a.expect(1, Fault::peer_silent);
  CHECK(pair.b.holds(0, Bytes(8)));
  CHECK(pair.b.guest().add_gid(2, pair.a.guest().gid(ipv4_index)));
}

TEST_CASE("a guest claims only the addresses that it is allowed", "[gid]") {
  const auto site = make_site();
  const Side side(*site, 0, {.settings = {{"allowed-addresses", "10.0.0.0/24,fd00::/64"}}});
  for (const char* text : {"10.0.1.0", "9.255.255.255", "fd00:0:0:1::1", "::a00:5"}) {
    CAPTURE(text);
    CHECK_FALSE(side.guest().add_gid(2, gid_of(text)));
  }
  CHECK(side.guest().add_gid(2, gid_of("10.0.0.254")));
  CHECK(side.guest().add_gid(3, gid_of("fd00::ffff:1")));
}

}  // namespace verbena::conformance
