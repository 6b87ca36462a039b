// Fast registration and invalidation, which only the guest's kernel has.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

struct FastRegion : Connected {
  FastRegion() : Connected({.privilege = Privilege::kernel}) { a.mr->write(0, pattern(10'000)); }

  void register_it() {
    b.post(fast->register_wr(1));
    CHECK(b.expect(1).opcode == raw(CompletionOpcode::fast_register));
  }
  void write_to(Remote remote, Fault fault = Fault::none) {
    a.post(write_wr(2, {a.sge(0, 10'000)}, remote));
    a.expect(2, fault);
  }

  std::unique_ptr<Mr> fast = must(Mr::create_fast(b.pd(), {.length = 10'000, .page_offset = 500}));
};

}  // namespace

TEST_CASE("fast registration is advertised", "[fast-registration][pvrdma]") {
  const Pair pair;
  const abi::Capabilities& capabilities = as_pvrdma(pair.a.guest()).capabilities();
  CHECK(capabilities.bmme_flags == 7);
}

TEST_CASE("a key works from its registration to its invalidation", "[fast-registration]") {
  FastRegion pair;
  Side &a = pair.a, &b = pair.b;
  Remote remote = pair.fast->remote();
  const auto use_it = [&] {
    pair.register_it();
    remote = pair.fast->remote();
    pair.write_to(remote);
    CHECK((pair.fast->read(0, 10'000) == pattern(10'000)));
  };
  const auto invalidate_it = [&] {
    b.post(invalidate_wr(3, remote.key));
    CHECK(b.expect(3).opcode == raw(CompletionOpcode::local_invalidate));
  };

  SECTION("not before") {}
  SECTION("not after a local invalidate") {
    use_it();
    invalidate_it();
  }
  SECTION("not after a send with invalidate") {
    use_it();
    b.receive(4);
    a.post(send_wr(5).invalidating(remote.key));
    a.expect(5);
    const abi::Cqe cqe = b.expect(4);
    CHECK(cqe.wc_flags == abi::cqe_invalidate);
    CHECK(cqe.imm_data == remote.key);
  }
  SECTION("not once the region has another key") {
    use_it();
    invalidate_it();
    pair.register_it();
  }
  SECTION("not past its length") {
    use_it();
    ++remote.address;
  }
  pair.fast->write(0, Bytes(10'000));
  pair.write_to(remote, Fault::peer_refused_access);
  CHECK((pair.fast->read(0, 10'000) == Bytes(10'000)));
}

TEST_CASE("one list registers a key, uses it and invalidates it, through every key byte",
          "[fast-registration]") {
  FastRegion pair;
  for (std::uint32_t round = 0; round < 260; ++round) {
    pair.fast->write(4000, pattern(100, round));
    const SendWr registration = pair.fast->register_wr(1).unsignalled();
    const std::array list{
        registration, write_wr(2, {pair.fast->sge(4000, 100)}, pair.a.mr->remote()).unsignalled(),
        invalidate_wr(3, pair.fast->rkey())};
    REQUIRE(pair.b.qp->post(list) == 3);
    pair.b.expect(3);
    REQUIRE(pair.a.holds(0, pattern(100, round)));
  }
}

TEST_CASE("a registration or invalidation that does not fit fails", "[fast-registration][pvrdma]") {
  FastRegion pair;
  SendWr wr = pair.fast->register_wr(1);
  abi::FastRegistrationFields& fields = wr.wqe.fast_registration;
  Fault fault = Fault::bad_fast_registration;
  SECTION("more pages than the region takes") { fields.page_count = GENERATE(4U, 129U, ~0U); }
  SECTION("a length past its pages") { fields.length = GENERATE(3 * 4096U - 499, ~0U); }
  SECTION("a directory outside guest memory") { fields.directory = page_size; }
  SECTION("another page size") { fields.page_shift = GENERATE(0U, 21U, 64U); }
  SECTION("an ordinary region's key") { fields.key = pair.b.mr->lkey(); }
  SECTION("an unknown key") { fields.key = 0x7fff'ff00; }
  SECTION("invalidating an ordinary region, or none") {
    wr = invalidate_wr(1, GENERATE(true, false) ? pair.b.mr->lkey() : 0x7fff'ff00);
    fault = Fault::bad_invalidate;
  }
  pair.b.post(wr);
  pair.b.expect(1, fault);
  pair.b.expect_state(QpState::error);
}

TEST_CASE("a peer cannot invalidate an ordinary region", "[fast-registration]") {
  if (!applies(&Traits::own_responder)) return;
  FastRegion pair;
  pair.b.receive(1);
  pair.a.post(send_wr(2).invalidating(pair.b.mr->rkey()));
  pair.a.expect(2, Fault::peer_refused_access);
  pair.b.expect(1, Fault::bad_invalidate);
}

}  // namespace verbena::conformance
