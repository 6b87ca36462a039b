// Each way to end a transfer in mid-flight. After the answer, nothing more may be written.

#include <thread>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

constexpr std::uint32_t flood_depth = 256;

std::size_t flood_length() { return mebibyte / std::bit_ceil(backend_traits().slowness); }

/// A host NIC may finish any flood before the test runs again. So there, one early request is a
/// send that finds no receive, and holds back the rest until the test posts one.
bool floods_are_gated() { return !backend_traits().own_responder; }
constexpr std::uint64_t gate_id = 8;

/// A send queue full of long transfers, the first of which has ended.
class Flood {
 public:
  Flood(Side& side, Opcode opcode, const abi::Sge& local, Remote remote) : side_(side) {
    std::vector<SendWr> list;
    for (std::uint64_t id = 0; id < flood_depth; ++id) {
      list.push_back(rdma_wr(opcode, id, {local}, remote));
    }
    if (floods_are_gated()) list[gate_id] = send_wr(gate_id);
    REQUIRE(side.qp->post(list) == flood_depth);
    REQUIRE(side.guest().wait_until([&] { return side.cq().waiting() != 0; }));
    began_well_ = side.stats().error_completions == 0;
  }

  /// Once the flood has ended: whether it was stopped, and did not run out or fail at its start.
  bool was_cut_short() const {
    const verbena_stats stats = side_.stats();
    return began_well_ && stats.writes + stats.reads + stats.sends < flood_depth;
  }

 private:
  const Side& side_;
  bool began_well_ = false;
};

/// A test's thread can be kept from its CPU until all work is over, and then it has shown nothing.
/// So `attempt` says whether it met work under way, and is repeated until it has.
template <class Attempt>
void until_it_meets_work(Attempt attempt) {
  constexpr int most_attempts = 50;
  bool met_work = false;
  for (int count = 0; count < most_attempts && !met_work; ++count) met_work = attempt();
  REQUIRE(met_work);
}

enum class Withdrawal : std::uint8_t { destroy_qp, reset_qp, deregister, reset_device, flush };

Withdrawal each_withdrawal() {
  using enum Withdrawal;
  return GENERATE(destroy_qp, reset_qp, deregister, reset_device, flush);
}

void withdraw(Side& side, Withdrawal how) {
  switch (how) {
    case Withdrawal::destroy_qp: return must(side.qp->destroy());
    case Withdrawal::reset_qp: return must(side.qp->move_to(QpState::reset));
    case Withdrawal::deregister: return must(side.mr->destroy());
    case Withdrawal::reset_device: return side.guest().remove();
    case Withdrawal::flush: return must(side.qp->move_to(QpState::error));
  }
}

/// The first half of each region is a source, and the second a target.
struct Flooded : Connected {
  Flooded()
      : Connected({.cq_entries = 2 * flood_depth,
                   .qp = {.send_depth = flood_depth},
                   .mr = {.length = 2 * flood_length()}},
                  // To Linux rxe, 7 retries are without end.
                  {.timeout = backend_traits().own_responder ? impatient.timeout : std::uint8_t{14},
                   .retry_count = 6,
                   .min_rnr_timer = 22}) {
    static const Bytes payload = pattern(flood_length());
    a.mr->write(0, payload);
    b.mr->write(0, payload);
  }

  Flood start(Side& from, const Side& to, Opcode opcode) const {
    const bool reading = opcode == Opcode::read;
    return {from, opcode, from.sge(reading ? half : 0, half), to.mr->remote(reading ? 0 : half)};
  }

  /// Lets a's flood go on, as far as it still can.
  void open_gate() const {
    if (floods_are_gated()) b.receive(gate_id);
  }

  void wipe(const Mr& mr) const { mr.write(mr.length() - half, Bytes(half)); }
  void expect_still_wiped(const Mr& mr) const {
    for (const Side* side : {&a, &b, &a}) side->settle();
    const Bytes now = mr.read(mr.length() - half, half);
    CHECK(std::memcmp(now.data(), Bytes(half).data(), half) == 0);
  }

  /// Successes, then at most one error, then flushes, each request once and in order.
  static void expect_orderly_end(const Side& side) {
    std::uint32_t failed = 0;
    for (std::uint64_t id = 0; id < flood_depth; ++id) {
      const abi::Cqe cqe = must(side.cq().wait());
      REQUIRE(cqe.wr_id == id);
      if (failed != 0) REQUIRE(cqe.status == raw(Status::flushed));
      if (cqe.status != 0) ++failed;
    }
    side.expect_no_completion();
  }

  std::size_t half = flood_length();
};

}  // namespace

TEST_CASE("both peers destroy at once in mid-transfer", "[teardown]") {
  const Opcode opcode = GENERATE(Opcode::write, Opcode::read);
  GENERATE(range(0, 3));
  until_it_meets_work([&] {
    Flooded pair;
    const Flood from_a = pair.start(pair.a, pair.b, opcode);
    const Flood from_b = pair.start(pair.b, pair.a, opcode);
    std::atomic<int> destroyed = 0;
    const auto destroy = [&](Side& side) {
      if (side.qp->destroy()) ++destroyed;
      pair.wipe(*side.mr);
    };
    std::thread other(destroy, std::ref(pair.b));
    destroy(pair.a);
    other.join();
    CHECK(destroyed == 2);

    for (Side* side : {&pair.a, &pair.b}) {
      pair.expect_still_wiped(*side->mr);
      side->expect_no_completion();
      side->qp.reset();
      side->mr.reset();
      side->process.cq.reset();
      side->process.pd.reset();
      side->process.context.reset();
      expect_no_objects(*side->machine);
    }
    return from_a.was_cut_short() && from_b.was_cut_short();
  });
}

TEST_CASE("a target that withdraws is written no more", "[teardown]") {
  const Withdrawal how = each_withdrawal();
  CAPTURE(how);
  until_it_meets_work([&] {
    Flooded pair;
    Side& b = pair.b;
    if (!floods_are_gated()) b.receive(1);
    const Flood flood = pair.start(pair.a, b, Opcode::write);
    withdraw(b, how);
    if (how == Withdrawal::flush) {
      if (floods_are_gated()) b.receive(1);
      b.expect(1, Fault::flushed);
    }
    pair.wipe(*b.mr);
    if (how == Withdrawal::deregister) pair.open_gate();
    pair.expect_orderly_end(pair.a);
    pair.expect_still_wiped(*b.mr);
    return flood.was_cut_short();
  });
}

TEST_CASE("a reader that withdraws is written no more", "[teardown]") {
  const Withdrawal how = each_withdrawal();
  CAPTURE(how);
  until_it_meets_work([&] {
    Flooded pair;
    Side& a = pair.a;
    const Flood flood = pair.start(a, pair.b, Opcode::read);
    withdraw(a, how);
    if (how == Withdrawal::flush) pair.expect_orderly_end(a);
    pair.wipe(*a.mr);
    pair.open_gate();
    if (how == Withdrawal::deregister) pair.expect_orderly_end(a);
    pair.expect_still_wiped(*a.mr);
    return flood.was_cut_short();
  });
}

TEST_CASE("an invalidated key is written no more", "[teardown][fast-registration]") {
  until_it_meets_work([] {
    constexpr std::size_t length = max_fast_region_pages * page_size;
    Connected pair({.privilege = Privilege::kernel,
                    .qp = {.send_depth = flood_depth},
                    .mr = {.length = length}},
                   {.min_rnr_timer = 22});
    const auto fast = must(Mr::create_fast(pair.b.pd(), {.length = length}));
    pair.a.mr->write(0, pattern(length));
    pair.b.post(fast->register_wr(1));
    pair.b.expect(1);
    const Flood flood(pair.a, Opcode::write, pair.a.sge(0, length), fast->remote());
    if (floods_are_gated()) pair.a.expect_count(&verbena_stats::writes, gate_id);
    pair.b.post(invalidate_wr(2, fast->rkey()));
    pair.b.expect(2);
    fast->write(0, Bytes(length));
    if (floods_are_gated()) pair.b.receive(gate_id);
    Flooded::expect_orderly_end(pair.a);
    CHECK((fast->read(0, length) == Bytes(length)));
    return flood.was_cut_short();
  });
}

TEST_CASE("memory that is unmapped under traffic is touched no more", "[teardown]") {
  const bool at_requester = GENERATE(true, false);
  const Opcode opcode = GENERATE(Opcode::write, Opcode::read);
  until_it_meets_work([&] {
    const auto ram = must(Ram::create(0, 2 * mebibyte));
    Flooded pair;
    Side& owner = at_requester ? pair.a : pair.b;
    must(owner.guest().bus().map(*ram));
    const auto doomed = must(Mr::create(owner.pd(), {.length = pair.half, .ram = ram.get()}));
    const Flood flood(pair.a, opcode, (at_requester ? doomed : pair.a.mr)->sge(0, pair.half),
                      (at_requester ? pair.b.mr : doomed)->remote());

    owner.guest().bus().unmap(*ram);
    REQUIRE(::mprotect(ram->bytes().data(), ram->bytes().size(), PROT_NONE) == 0);
    if (floods_are_gated() && at_requester && opcode == Opcode::write) {
      // On Linux rxe a send that is being retried never ends once a write behind it loses its
      // source.
      must(pair.a.qp->move_to(QpState::error));
    }
    pair.open_gate();
    pair.expect_orderly_end(pair.a);
    CHECK(doomed->destroy());
    return flood.was_cut_short();
  });
}

TEST_CASE("a reset frees everything, and the device serves the next guest", "[teardown]") {
  const bool guest_crashed = GENERATE(false, true);
  CAPTURE(guest_crashed);
  until_it_meets_work([&] {
    Flooded pair;
    Side &a = pair.a, &b = pair.b;
    const Gid address = a.guest().gid(ipv4_index);
    const auto srq = must(Srq::create(a.pd()));
    srq->post(ReceiveWr{1});
    a.receive(2);
    const Flood flood = pair.start(a, b, Opcode::write);
    if (!guest_crashed) {
      a.guest().remove();
      expect_no_objects(*a.machine);
    }
    must(a.guest().probe());
    expect_no_objects(*a.machine);
    CHECK(a.stats().gids == 0);
    const bool was_cut_short = flood.was_cut_short();

    must(a.guest().add_gid(ipv4_index, address));
    const Process process = must(Process::start(a.guest()));
    const auto qp = must(process.create_qp());
    b.qp = must(b.process.create_qp());
    must(connect(*qp, *b.qp));
    qp->post(write_wr(3, {}, {}));
    expect_completion(*process.cq, 3);
    return was_cut_short;
  });
}

TEST_CASE("no completion names a QP after the answer to its destruction", "[teardown][race]") {
  Pair pair;
  Side &a = pair.a, &b = pair.b;
  const std::vector<SendWr> sends(32, send_wr(1, {a.sge(0, 512)}));
  const std::vector<ReceiveWr> receives(32, {2, {b.sge(0, 512)}});
  until_it_meets_work([&] {
    bool met_work = false;
    for (std::uint32_t round = 0; round < 200 / backend_traits().slowness; ++round) {
      a.qp = must(a.process.create_qp());
      b.qp = must(b.process.create_qp());
      must(connect(*a.qp, *b.qp));
      const std::uint64_t received_before = b.stats().receives;
      const std::uint64_t sent_before = a.stats().sends;
      const std::size_t posted = 1 + round % sends.size();
      // In some rounds the last send finds no receive, and so cannot end by itself.
      b.qp->post(std::span(receives).first(round % 4 == 2 ? posted - 1 : receives.size()));
      std::thread sender([&] {
        for (std::size_t i = 0; i < posted; ++i) a.qp->post(sends[i]);
        a.qp.reset();
      });
      if (round % 2 == 0)
        b.guest().wait_until([&] { return b.cq().waiting() != 0 || a.stats().qps == 0; });
      b.qp.reset();
      sender.join();
      a.expect_no_completion();
      b.expect_no_completion();
      met_work |= b.stats().receives > received_before && a.stats().sends < sent_before + posted;
    }
    return met_work;
  });
  CHECK(a.stats().pending_sends + b.stats().pending_receives == 0);
}

}  // namespace verbena::conformance
