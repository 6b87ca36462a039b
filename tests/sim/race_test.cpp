// Races too narrow for the random scenario, each aimed at on the simulator.

#include <deque>

#include "actors/runtime/outside_request.hpp"
#include "tests/catch.hpp"
#include "tests/sim/simulated_runtime.hpp"
#include "tools/driver/machine.hpp"

namespace verbena::sim {

using namespace driver;

namespace {

using namespace std::chrono_literals;

/// A guest with one process. Guests take the workers in turn.
struct SimulatedGuest {
  SimulatedGuest(SimulatedRuntime& runtime, const std::string& address, Privilege privilege,
                 DeviceSettings settings = {}, std::unique_ptr<Backend> backend = nullptr)
      : machine(must(Machine::boot(
            std::make_unique<SimulatedBus>(runtime, std::move(settings), std::move(backend)),
            {.addresses = {address}}))),
        process(must(Process::start(*machine->guest, 4096, privilege))) {}

  void expect(Fault fault, std::size_t count = 1) const {
    for (; count > 0; --count) REQUIRE(must(process.cq->wait()).vendor_err == raw(fault));
  }

  std::unique_ptr<Machine> machine;
  Process process;
  std::unique_ptr<Mr> mr = must(Mr::create(*process.pd));
};

struct TwoWorkers {
  Scheduler scheduler{2, 1, 0};
  SimulatedRuntime runtime{scheduler};
};

/// Two kernels on different workers, connected.
struct Kernels : TwoWorkers {
  Kernels() { must(connect(*from_a, *from_b)); }

  std::unique_ptr<Mr> fast_region_of_b() const {
    auto region = must(Mr::create_fast(*b.process.pd));
    from_b->post(region->register_wr(0));
    b.expect(Fault::none);
    return region;
  }

  SimulatedGuest a{runtime, "10.0.0.1", Privilege::kernel},
      b{runtime, "10.0.0.2", Privilege::kernel};
  std::unique_ptr<Qp> from_a = must(a.process.create_qp()), from_b = must(b.process.create_qp());
};

/// A guest with so many QPs, each of which has written once, that an inspection takes a while.
struct Crowd : TwoWorkers {
  static constexpr std::size_t count = 1000;

  Crowd() {
    for (std::size_t i = 0; i < count; ++i) {
      Qp& qp = *qps.emplace_back(must(guest.process.create_qp({.send_depth = 1})));
      must(connect(qp, address_of(qp.guest()), qp.number()));
      qp.post(write_wr(1, {}, {}));
      guest.expect(Fault::none);
    }
  }

  void start_inspection() {
    ask(static_cast<SimulatedBus&>(*guest.machine->bus).adapter(), InspectDevice{waiting},
        [this](Result<DeviceReport> given) { answer = std::move(given); });
    REQUIRE(scheduler.run_until([&] { return scheduler.carries(typeid(InspectQueue)); }, 1s));
  }

  Result<DeviceReport> finish_inspection() {
    REQUIRE(scheduler.run_until([&] { return answer.has_value(); }, 1s));
    return answer.value_or(failure("none"));
  }

  std::shared_ptr<std::atomic<std::uint32_t>> waiting =
      std::make_shared<std::atomic<std::uint32_t>>(1);
  std::optional<Result<DeviceReport>> answer;
  SimulatedGuest guest{runtime, "10.0.0.1", Privilege::user};
  std::vector<std::unique_ptr<Qp>> qps;
};

/// Its transports throw from each call that does work.
struct ThrowingBackend final : Backend {
  struct Throwing final : Transport {
    [[noreturn]] static void fail() {
      throw std::runtime_error(std::string(Scheduler::injected_crash));
    }
    void modified(QpFields /*changed*/, Callback<> reply) override { reply({}); }
    void sends_posted() override { fail(); }
    void receives_posted() override {}
    void stop(Stop /*what*/, const Fence& /*fence*/) override { fail(); }
    TransportStatus status() const override { return {}; }
  };

  void start(ActorContext& /*self*/, DeviceView /*view*/) override {}
  std::unique_ptr<Transport> make_transport(QpPort& /*qp*/) override {
    return std::make_unique<Throwing>();
  }
};

}  // namespace

TEST_CASE_METHOD(TwoWorkers, "polled doorbells find a tail that has gone all the way round") {
  const std::uint32_t depth = GENERATE(1, 2, 4);
  const SimulatedGuest guest(runtime, "10.0.0.1", Privilege::user,
                             {.doorbells = DoorbellMode::poll});
  const auto qp = must(guest.process.create_qp({.send_depth = depth}));
  must(connect(*qp, address_of(qp->guest()), qp->number()));
  const std::vector writes(depth, write_wr(1, {}, {}));
  scheduler.run_for(100ms);  // the watcher now looks only every few milliseconds
  qp->post(writes);
  must(qp->move_to(QpState::rts));  // at which the QP reads its tail itself
  guest.expect(Fault::none, depth);
  qp->post(writes);
  guest.expect(Fault::none, depth);
}

TEST_CASE_METHOD(TwoWorkers,
                 "idle devices cost no messages of their own, and hear the next doorbell") {
  std::deque<SimulatedGuest> guests;
  std::vector<std::unique_ptr<Qp>> qps;
  for (int index = 1; index <= 20; ++index) {
    const SimulatedGuest& guest =
        guests.emplace_back(runtime, fmt::format("10.0.0.{}", index), Privilege::user,
                            DeviceSettings{.doorbells = DoorbellMode::poll});
    Qp& qp = *qps.emplace_back(must(guest.process.create_qp()));
    must(connect(qp, address_of(qp.guest()), qp.number()));
  }
  for (std::size_t index = 0; index < guests.size(); ++index) {
    scheduler.run_for(100ms);
    const std::uint64_t before = scheduler.steps();
    scheduler.run_for(42ms);
    CHECK(scheduler.steps() - before <= 2 * 11);  // a round of each worker's agent

    const TimePoint posted = scheduler.now();
    qps[index]->post(write_wr(1, {}, {}));
    guests[index].expect(Fault::none);
    CHECK(scheduler.now() - posted < 4300us);
  }
}

TEST_CASE_METHOD(Kernels, "a key that only peers have used is invalidated with no fence") {
  const auto region = fast_region_of_b();
  bool fenced = false;
  scheduler.after_step = [&] { fenced |= scheduler.carries(typeid(Barrier)); };
  from_b->post(ReceiveWr{1});
  from_a->post(std::array{write_wr(2, {a.mr->sge(0, 8)}, region->remote()),
                          send_wr(3).invalidating(region->rkey())});
  a.expect(Fault::none, 2);
  b.expect(Fault::none);
  scheduler.after_step = nullptr;
  CHECK_FALSE(fenced);
}

TEST_CASE_METHOD(Kernels, "completions do not pile up behind one fence after another") {
  constexpr std::uint32_t count = 32;
  // Each region stays lent to the other worker, by a send that finds no receive.
  const auto stuck = must(b.process.create_qp()), deaf = must(a.process.create_qp());
  must(connect(*stuck, *deaf, {.min_rnr_timer = 0}));
  std::vector<std::unique_ptr<Mr>> regions;
  std::vector<SendWr> loans, invalidations;
  for (std::uint32_t i = 0; i < count; ++i) {
    const Mr& region = *regions.emplace_back(fast_region_of_b());
    loans.push_back(send_wr(i, {region.sge(0, 8)}));
    invalidations.push_back(send_wr(i).invalidating(region.rkey()));
    from_b->post(ReceiveWr{i});
  }
  stuck->post(loans);
  scheduler.run_for(1ms);

  std::uint32_t most_held = 0;
  const auto completed = [&] { return b.process.cq->waiting(); };
  scheduler.after_step = [&] {
    most_held = std::max(most_held, count - as_pvrdma(*from_b).receive_ring().used() - completed());
  };
  from_a->post(invalidations);
  CHECK(scheduler.run_until([&] { return completed() == count; }, 100ms));
  scheduler.after_step = nullptr;
  CHECK(most_held >= 1);
  CHECK(most_held <= 4);
}

TEST_CASE_METHOD(TwoWorkers, "a QP that leaves SQE flushes all that waited, however many") {
  constexpr std::uint32_t count = 2048;
  const SimulatedGuest guest(runtime, "10.0.0.1", Privilege::user);
  const auto qp = must(guest.process.create_qp({.type = QpType::ud, .send_depth = count}));
  must(open_datagrams(*qp, 1));
  std::vector list(count, send_wr(1).to(address_of(qp->guest()), qp->number() + 1, 1));
  list.front().sges = {{.length = 8}};
  qp->post(list);
  must(qp->move_to(QpState::rts));
  guest.expect(Fault::unknown_key);
  guest.expect(Fault::flushed, count - 1);
}

TEST_CASE_METHOD(TwoWorkers, "a QP whose handlers throw again and again fails alone, and ends") {
  const SimulatedGuest guest(runtime, "10.0.0.1", Privilege::user, {},
                             std::make_unique<ThrowingBackend>());
  Guest& kernel = *guest.machine->guest;
  const std::uint64_t actors = guest.machine->stats().actors;
  const auto qp = must(guest.process.create_qp());
  must(connect(*qp, address_of(kernel), qp->number()));
  qp->post(write_wr(1, {}, {}));
  scheduler.run_for(1ms);
  CHECK(kernel.take_events() == std::vector<Event>{{AsyncEvent::qp_fatal, qp->handle()}});
  CHECK(must(qp->query()).state == raw(QpState::error));
  guest.expect(Fault::flushed);
  must(qp->destroy());
  CHECK(guest.machine->stats().actors == actors);
}

TEST_CASE_METHOD(TwoWorkers, "QPs that wait for a receive retry seldom, and go on at once") {
  constexpr std::size_t count = 400;
  const SimulatedGuest guest(runtime, "10.0.0.1", Privilege::user);
  const auto srq = must(Srq::create(*guest.process.pd));
  const bool shared = GENERATE(false, true);
  std::vector<std::unique_ptr<Qp>> qps;
  for (std::size_t i = 0; i < count; ++i) {
    Qp& qp = *qps.emplace_back(must(guest.process.create_qp({.srq = shared ? &*srq : nullptr})));
    must(connect(qp, address_of(qp.guest()), qp.number()));
  }
  for (const auto& qp : qps) qp->post(send_wr(1));
  const auto retries = [&] {
    return static_cast<SimulatedBus&>(*guest.machine->bus).report().total_traffic().rnr_retries;
  };
  scheduler.run_for(1s);
  const std::uint64_t before = retries();
  scheduler.run_for(1s);
  CHECK(retries() - before <= 2000 + count);  // what any number of them may cost in a second

  const TimePoint posted = scheduler.now();
  shared ? srq->post(ReceiveWr{2}) : qps.back()->post(ReceiveWr{2});
  guest.expect(Fault::none, 2);
  CHECK(scheduler.now() - posted < 100us);
}

TEST_CASE_METHOD(Crowd, "commands go on during an inspection, which counts each write once") {
  start_inspection();
  must(qps.front()->destroy());  // has been asked
  must(qps.back()->destroy());   // has not
  CHECK_FALSE(answer);
  const DeviceReport report = must(finish_inspection());
  CHECK(report.total_traffic().writes == count);
  CHECK(std::ranges::none_of(report.qps, [&](const QpReport& qp) {
    return !qp.actor.answered || raw(qp.spec.number) == qps.back()->number();
  }));
}

TEST_CASE_METHOD(Crowd, "an inspection ends when nobody waits for it") {
  start_inspection();
  *waiting = 0;
  const std::uint64_t before = scheduler.steps();
  const Result<DeviceReport> report = finish_inspection();
  REQUIRE_FALSE(report);
  CHECK(report.error().system_code == ECANCELED);
  CHECK(scheduler.steps() - before < count / 4);
}

TEST_CASE("no datagram is stranded when its QP leaves SQE before the flush") {
  Scheduler scheduler(2, 1, 4);
  SimulatedRuntime runtime(scheduler);
  const SimulatedGuest guest(runtime, "10.0.0.1", Privilege::user);
  const auto& machine = guest.machine;
  const Process& process = guest.process;
  int failures = 0;
  for (int round = 0; round < 2000; ++round) {
    const auto qp = must(process.create_qp({.type = QpType::ud, .send_depth = 2}));
    must(open_datagrams(*qp, 1));
    const auto region = must(Mr::create(*process.pd));
    const SendWr wr =
        send_wr(1, {region->sge(0, 8)}).to(address_of(*machine->guest), qp->number(), 1);
    qp->post(std::array{wr, wr});
    must(region->destroy());
    must(qp->move_to(QpState::rts));
    failures += must(process.cq->wait()).vendor_err == raw(Fault::memory_gone) ? 1 : 0;
    REQUIRE(process.cq->wait());
  }
  CHECK(failures > 0);
}

}  // namespace verbena::sim
