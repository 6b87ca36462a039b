// Whether a connection takes the wire or the one-copy path, when its peer's address comes or goes.

#include "tests/backend/roce/network.hpp"
#include "tests/conformance/moving.hpp"

namespace verbena::roce_test {
namespace {

using namespace conformance;

/// Boots its guests in this process, on the wire that `make_site` has made.
class OneProcess : public Site {
 public:
  std::unique_ptr<Machine> boot(unsigned index, MachineOptions options) override {
    return must(Machine::boot(runtime_.get(), on_wire(index, std::move(options))));
  }

  verbena_runtime* runtime() const { return runtime_.get(); }

 private:
  Runtime runtime_ = must(create_runtime({{"log-level", "error"}, {"workers", "2"}}));
};

void post_greeting(const Side& from, std::uint32_t seed) {
  from.mr->write(0, pattern(3000, seed));
  from.post(send_wr(seed, {from.sge(0, 3000)}));
}

void expect_greeting(const Side& from, const Side& to, std::uint32_t seed) {
  from.expect(seed);
  to.expect(0);
  CHECK(to.holds(4096, pattern(3000, seed)));
}

void greet(const Side& from, const Side& to, std::uint32_t seed) {
  to.receive(0, {to.sge(4096, 4096)});
  post_greeting(from, seed);
  expect_greeting(from, to, seed);
}

TEST_CASE("a connection works both ways if its peer's address comes to this process after RTR") {
  const auto wire = make_site();
  OneProcess site;
  const Side early(site, 0), late(site, 1);
  const Address address = late.address();
  const Gid gid = late.guest().gid(ipv4_index);
  must(late.guest().remove_gid(ipv4_index));
  must(connect(*early.qp, address, late.qp->number()));
  const auto join = [&] {
    must(late.guest().add_gid(ipv4_index, gid));
    must(move_to_init(*late.qp));
    late.receive(0, {late.sge(4096, 4096)});
    must(move_to_rtr(*late.qp, early.address(), early.qp->number()));
    must(move_to_rts(*late.qp));
  };

  SECTION("the early end speaks first") {
    join();
    post_greeting(early, 1);
  }
  SECTION("the late end speaks first") {
    join();
    greet(late, early, 4);
    post_greeting(early, 1);
  }
  SECTION("the early end is already retrying on the wire") {
    post_greeting(early, 1);
    early.expect_count(&verbena_stats::retries, 1);
    join();
  }
  expect_greeting(early, late, 1);
  greet(late, early, 2);
  greet(early, late, 3);
  late.expect_no_completion();
}

TEST_CASE("a connection works both ways if its peer's address leaves this process after RTR") {
  const auto wire = make_site();
  OneProcess site;
  const Side early(site, 0);
  std::optional<Side> late(std::in_place, site, 1);
  const std::uint32_t number = late->qp->number();
  must(connect(*early.qp, late->address(), number));
  late.emplace(*wire, 1);
  REQUIRE(late->qp->number() == number);
  must(connect(*late->qp, early.address(), early.qp->number()));

  if (GENERATE(true, false)) greet(*late, early, 1);
  greet(early, *late, 2);
  greet(*late, early, 3);
}

TEST_CASE("a connection goes on by the wire when one of its guests is restored on another host") {
  const auto wire = make_site();
  OneProcess here, there;
  const Side stays(here, 0), leaves(here, 1);
  must(connect(*stays.qp, *leaves.qp));
  greet(stays, leaves, 1);
  greet(leaves, stays, 2);
  post_greeting(stays, 3);

  const Bytes state = take_away(leaves);
  Device device = device_over(leaves.guest().ram(), there.runtime(), on_wire(1, {}).settings);
  must(restore_state(device.get(), state));
  plug_in(leaves, std::move(device));
  resume(leaves);

  leaves.receive(0, {leaves.sge(4096, 4096)});
  expect_greeting(stays, leaves, 3);
  greet(leaves, stays, 4);
}

TEST_CASE("a connection that has heard its peer stays on the wire when that address is claimed") {
  const auto wire = make_site();
  OneProcess site;
  const Side near(site, 0), far(*wire, 1);
  must(connect(*near.qp, *far.qp));
  greet(near, far, 1);

  const Side claimant(site, 2, {.settings = {{"netdev", "wire0"}, {"mac", "02:00:00:00:00:03"}}});
  must(claimant.guest().add_gid(2, far.guest().gid(ipv4_index)));
  greet(near, far, 2);
  greet(far, near, 3);
}

}  // namespace
}  // namespace verbena::roce_test
