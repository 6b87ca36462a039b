// Devices behind one multiplexer, on the host's real QP1.

#include "tests/backend/verbs/site.hpp"
#include "tests/mux/mads.hpp"

namespace verbena::conformance {
namespace {

using mux::CmAttribute;

/// A guest with QP1 and buffers posted to it.
struct CmSide : Side {
  static constexpr std::size_t slot_size = 512;
  static constexpr std::size_t slots = 16;

  CmSide(Site& site, unsigned index, Settings settings = {})
      : Side(
            site, index,
            {.settings = std::move(settings), .privilege = Privilege::kernel, .cq_entries = 1024}) {
    mr = must(Mr::create_dma(pd(), {.length = (slots + 1) * slot_size}));
    qp = must(create_gsi(pd(), cq()));
    for (std::size_t slot = 0; slot < slots; ++slot)
      receive(slot, {sge(slot * slot_size, slot_size)});
  }

  /// Returns once the multiplexer has answered, and recovers from a failure as Linux does.
  Fault send(const Address& to, const mux::Mad& mad) {
    mr->write(slots * slot_size, mad);
    post(send_wr(99, {sge(slots * slot_size, mad_size)}).to(to, 1, gsi_qkey));
    const abi::Cqe cqe = must(cq().wait());
    REQUIRE(cqe.wr_id == 99);
    if (cqe.status != 0) must(qp->move_to(QpState::rts));
    return static_cast<Fault>(cqe.vendor_err);
  }

  void expect_mad(const Gid& from, const mux::Mad& mad, std::uint8_t gid_index = ipv4_index) {
    const std::size_t start = next_slot * slot_size;
    expect(next_slot++);
    check_network_header(mr->read(start, network_header_size), from, guest().gid(gid_index));
    // The host's kernel owns the transaction id, which lies before the attribute.
    CHECK(holds(start + network_header_size + 16, Bytes(mad.begin() + 16, mad.end())));
  }

  std::size_t next_slot = 0;
};

}  // namespace

TEST_CASE("two devices share one mux, and each gets only its own MADs", "[verbs]") {
  const std::uint8_t index = GENERATE(ipv4_index, ipv6_index);
  const auto site = make_site();
  CmSide one(*site, 0), two(*site, 1), server(*site, 2);
  const Gid& server_gid = server.guest().gid(index);

  // Both call their connection 7.
  for (CmSide* client : {&one, &two}) {
    REQUIRE(client->send(server.address(index), mux::req_mad(7, server_gid)) == Fault::none);
    server.expect_mad(client->guest().gid(index), mux::req_mad(7, server_gid), index);
  }
  for (const CmAttribute answer : {CmAttribute::mra, CmAttribute::rep, CmAttribute::dreq}) {
    REQUIRE(server.send(two.address(index), mux::cm_mad(answer, 22, 7)) == Fault::none);
    REQUIRE(server.send(one.address(index), mux::cm_mad(answer, 11, 7)) == Fault::none);
    one.expect_mad(server_gid, mux::cm_mad(answer, 11, 7), index);
    two.expect_mad(server_gid, mux::cm_mad(answer, 22, 7), index);
  }
  CHECK(one.stats().mads_received == 3);
  CHECK(two.stats().mads_received == 3);
  CHECK(server.stats().mads_received == 2);
}

TEST_CASE("what the mux refuses reaches the guest as an error", "[verbs]") {
  const auto site = make_site();
  CmSide holder(*site, 0), stranger(*site, 1, {{"fabric", "another"}});
  const Gid& held = holder.guest().gid(ipv4_index);
  const mux::Mad request = mux::req_mad(1, held);
  REQUIRE(holder.send(stranger.address(), request) == Fault::none);
  stranger.expect_mad(held, request);

  CHECK_FALSE(stranger.guest().add_gid(2, held));
  CHECK(stranger.send({.gid = gid_of("10.77.0.200")}, request) == Fault::mad_not_sent);
  CHECK(stranger.send(holder.address(), mux::Mad{}) == Fault::mad_not_sent);

  must(holder.guest().remove_gid(ipv4_index));
  CHECK(stranger.guest().add_gid(2, gid_of("10.0.0.1")));
}

TEST_CASE("devices find a mux that was restarted, and register again", "[verbs]") {
  const auto site = make_site();
  CmSide a(*site, 0), b(*site, 1);
  const mux::Mad request = mux::req_mad(1, b.guest().gid(ipv4_index));
  TestMux::instance().stop();
  CHECK(a.send(b.address(), request) == Fault::mad_not_sent);

  // b sends nothing, so it has to come back by itself.
  TestMux::instance().start();
  REQUIRE(b.guest().wait_until(
      [&] { return b.cq().waiting() != 0 || (a.send(b.address(), request), false); }));
  b.expect_mad(a.guest().gid(ipv4_index), request);
}

}  // namespace verbena::conformance
