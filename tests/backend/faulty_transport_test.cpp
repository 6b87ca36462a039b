#include "backend/faults/faulty_transport.hpp"

#include "tests/backend/fake_qp.hpp"
#include "tests/catch.hpp"

namespace verbena {
namespace {

/// An actor for which no time passes and no message arrives.
struct StillActor final : ActorContext {
  void accept(Envelope& /*envelope*/) override { FAIL("a message was posted"); }
  ActorState* enter(const std::type_info& /*message*/) override { return nullptr; }
  void leave() override {}
  caf::strong_actor_ptr handle() const override { return nullptr; }
  Fence fence_then(std::function<void()> rest) override { return Fence(std::move(rest)); }
  bool has_ended() const override { return false; }
  WorkerId worker() const override { return {}; }
  TimePoint now() const override { return {}; }
  void wake_at(TimePoint /*time*/) override {}
  void resume_later() override {}
  bool turn_lasts() override { return true; }
  Watch watch(int /*fd*/, std::uint32_t /*events*/) override { return {}; }
  void fence_workers(const Fence& /*fence*/) override {}
  const WorkerAgentActor& agent() const override { throw std::logic_error("it has no agent"); }
  bool device_is_at_rest() const override { return true; }
  void quit() override {}
  ActorReport report() const override { return {}; }
};

/// Leaves it to the test to act as the transport, on `port`.
struct HandBackend final : Backend {
  struct Idle final : Transport {
    void modified(QpFields /*changed*/, Callback<> /*reply*/) override {}
    void sends_posted() override {}
    void receives_posted() override {}
    void stop(Stop /*what*/, const Fence& /*fence*/) override {}
    TransportStatus status() const override { return {}; }
  };

  void start(ActorContext& /*self*/, DeviceView /*view*/) override {}
  std::unique_ptr<Transport> make_transport(QpPort& qp) override {
    port = &qp;
    return std::make_unique<Idle>();
  }

  QpPort* port = nullptr;
};

TEST_CASE("with faults on, a send that a NIC finishes while its QP stops still succeeds") {
  StillActor actor;
  FakeQp qp;
  qp.actor = &actor;
  qp.settings.state = QpState::rts;
  HandBackend backend;
  const auto settings = std::make_shared<FaultSettings>(FaultSettings{.spared = 2, .delay = 1});
  FaultyTransport transport(qp, backend.make_transport(qp), settings, 0, {});
  for (std::uint64_t id = 0; id < 3; ++id) qp.post(id, {.opcode = Opcode::send}, 0);
  transport.sends_posted();
  REQUIRE(backend.port->sends().size() == 2);

  qp.settings.state = QpState::error;
  transport.stop(Stop::all, {});
  REQUIRE_FALSE(backend.port->sends().empty());
  CHECK(backend.port->sends().front().wr_id == 0);
  backend.port->complete_sends(1);
  CHECK(qp.completed == std::vector<std::uint64_t>{0});

  // In the QP's next use, a send waits for its fate again.
  qp.settings.state = QpState::reset;
  transport.modified({}, {});
  CHECK(backend.port->sends().empty());
}

}  // namespace
}  // namespace verbena
