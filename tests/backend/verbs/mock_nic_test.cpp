// The `verbs` backend on a mock of libibverbs: what Linux rxe cannot show.

#include "tests/backend/verbs/mock_nic.hpp"

#include <sys/eventfd.h>

#include <filesystem>
#include <fstream>

#include "base/fence.hpp"
#include "base/unix_socket.hpp"
#include "mux/server.hpp"
#include "tests/conformance/fixture.hpp"
#include "tests/mux/played_port.hpp"

namespace verbena::conformance {
namespace {

class MockSite : public Site {
 public:
  std::unique_ptr<Machine> boot(unsigned /*index*/, MachineOptions options) override {
    options.settings.insert(options.settings.begin(),
                            {{"backend", "verbs"}, {"mad-chardev", mux_socket}});
    options.addresses = {"10.0.0.1"};
    return must(Machine::boot(runtime_.get(), options));
  }

  std::string log() {
    const std::scoped_lock lock(mutex_);
    return log_;
  }

  std::string mux_socket = "/nonexistent/mux";

 private:
  static void take_line(void* opaque, verbena_log_level /*level*/, const char* line) {
    auto& site = *static_cast<MockSite*>(opaque);
    const std::scoped_lock lock(site.mutex_);
    site.log_ += line;
  }

  std::mutex mutex_;
  std::string log_;
  Runtime runtime_ =
      must(create_runtime({{"log-level", "warn"}}, {.opaque = this, .log = take_line}));
};

/// A guest on an mlx5, whose QP is connected to itself.
struct OnMock {
  explicit OnMock(const SideOptions& options = {}) : side(site, 0, options) {
    must(connect(*side.qp, side.address(), side.qp->number()));
  }

  void await(const std::atomic<int>& count, int wanted) const {
    REQUIRE(side.guest().wait_until([&] { return count == wanted; }));
  }
  /// Has the NIC complete its request with that index, the newest.
  ibv_send_wr complete_send(int index, ibv_wc wc = {}) {
    await(nic.sends, index + 1);
    wc.wr_id = nic.send(index).wr_id;
    wc.qp_num = side.qp->number();
    nic.complete(wc);
    return nic.send(index);
  }
  void flush_receive(const Qp& qp) {
    nic.complete(
        {.wr_id = nic.receive_id(0), .status = IBV_WC_WR_FLUSH_ERR, .qp_num = qp.number()});
  }

  MockNic nic{MockNic::Make::mlx5};
  MockSite site;
  Side side;
};

}  // namespace

const Traits& backend_traits() {
  static const Traits traits;
  return traits;
}

std::unique_ptr<Site> make_site() { return std::make_unique<MockSite>(); }

TEST_CASE("no QP on the host has its payloads copied out of CQEs") {
  using enum MockNic::Make;
  MockNic nic(GENERATE(mlx5, mlx4, rxe));
  MockSite site;
  const Side side(site, 0);
  const auto srq = must(Srq::create(side.pd()));
  const QpType type = GENERATE(QpType::rc, QpType::ud);
  const bool shares = GENERATE(false, true);
  const auto qp = must(side.process.create_qp(
      {.type = type, .send_depth = 128, .srq = shares ? srq.get() : nullptr}));

  REQUIRE(nic.qps.size() == 2);
  const MockNic::Qp& made = nic.qps.back();
  CHECK_FALSE(made.scatters_to_cqe);
  CHECK(made.type == (type == QpType::rc ? IBV_QPT_RC : IBV_QPT_UD));
  CHECK(made.capacity.max_send_wr == 128);
  CHECK(made.has_srq == shares);
}

TEST_CASE("an mlx5 that will not turn those copies off gets no QP") {
  MockNic nic(MockNic::Make::mlx5);
  MockSite site;
  const Side side(site, 0);
  nic.refuses_creation_flags = true;
  CHECK_FALSE(side.process.create_qp());
  CHECK(nic.qps.size() == 1);
}

TEST_CASE("a device on a host NIC cannot be paused, and says why") {
  const MockNic nic(MockNic::Make::mlx5);
  MockSite site;
  const Side side(site, 0);
  CHECK(verbena_device_pause(side.machine->device.get()) == VERBENA_INVALID_ARGUMENT);
  CHECK_THAT(verbena_last_error(), Catch::Contains("the host's NIC holds"));
  CHECK(side.process.create_qp());
}

TEST_CASE("a provider that always makes those copies is refused by name") {
  const MockNic nic(MockNic::Make::hns);
  CHECK_THROWS_WITH(make_site()->boot(0, {}),
                    Catch::Contains("mock0") && Catch::Contains("hns provider"));
}

TEST_CASE("a key that is guessed while the host registers its region does not work") {
  const Layout layout = GENERATE(Layout::contiguous, Layout::scattered);
  MockNic nic;
  MockSite site;
  const Side side(site, 0);
  must(connect(*side.qp, side.address(), side.qp->number()));
  const auto witness = must(side.process.create_qp());
  must(connect(*witness, side.address(), witness->number()));
  const int regions = nic.regions;

  const std::uint32_t guess = side.mr->lkey() + 0x100;
  nic.while_registering = [&, first = true](std::uint64_t address, auto /*bytes*/) mutable {
    if (!std::exchange(first, false)) return;
    side.qp->post(read_wr(1, {{address + 3 * page_size, 64, guess}}, {}));
    // The device has read that request by the time that it has served two later doorbells.
    for (const int count : {1, 2}) {
      witness->post(write_wr(0, {}, {}));
      side.guest().wait_until([&] { return nic.sends >= count; });
    }
  };
  const auto mr = must(Mr::create(side.pd(), {.length = 4 * page_size, .layout = layout}));
  REQUIRE(mr->lkey() == guess);

  side.expect(1, Fault::unknown_key);
  must(mr->destroy());
  CHECK(nic.sends == 2);
  CHECK(nic.regions == regions);
}

TEST_CASE("a key works from the moment that the guest is told it") {
  MockNic nic;
  MockSite site;
  const Side side(site, 0);
  must(connect(*side.qp, side.address(), side.qp->number()));
  const int regions = nic.regions;
  side.post(read_wr(1, {side.sge(3 * page_size, 64)}, {}));
  CHECK(side.guest().wait_until([&] { return nic.sends == 1; }));
  CHECK(nic.regions == regions);
}

TEST_CASE_METHOD(OnMock, "a deep send queue is shallow on the NIC, and all of it gets there") {
  side.qp = must(side.process.create_qp({.send_depth = 2048}));
  CHECK(nic.qps.back().capacity.max_send_wr == 128);
  must(connect(*side.qp, side.address(), side.qp->number()));
  std::vector writes(2048, write_wr(0, {}, {}).unsignalled());
  writes.back() = write_wr(1, {}, {});
  REQUIRE(side.qp->post(writes) == writes.size());
  for (int done = 64; done <= 2048; done += 64) complete_send(done - 1);
  side.expect(1);
}

TEST_CASE_METHOD(OnMock, "a responder's error has the NIC's event, though its flush comes first") {
  side.receive(1);
  await(nic.receives, 1);
  flush_receive(*side.qp);
  REQUIRE(side.guest().wait_until([&] { return !nic.has_completions(); }));
  SECTION("an access error") {
    nic.raise(IBV_EVENT_QP_ACCESS_ERR, side.qp->number());
    side.expect_event(AsyncEvent::qp_access_error, *side.qp);
  }
  SECTION("an invalid request") {
    nic.raise(IBV_EVENT_QP_REQ_ERR, side.qp->number());
    side.expect_event(AsyncEvent::qp_request_error, *side.qp);
  }
  SECTION("the event never comes") { side.expect_event(AsyncEvent::qp_fatal, *side.qp); }
  side.expect(1, Fault::flushed);
  side.expect_no_event();
}

TEST_CASE_METHOD(OnMock, "an SRQ gets back the place of a receive that a dying QP had taken") {
  const auto srq = must(Srq::create(side.pd()));
  const auto qp = must(side.process.create_qp({.srq = srq.get()}));
  must(connect(*qp, side.address(), qp->number()));
  REQUIRE(srq->post(std::vector<ReceiveWr>(4, {1, {side.sge(0, 64)}})) == 4);
  await(nic.receives, 4);

  const bool destroys = GENERATE(false, true);
  auto ending = std::async([&] { return destroys ? qp->destroy() : qp->move_to(QpState::reset); });
  await(nic.halts, 1);
  // A NIC flushes in its own time, after the move to the error state has returned.
  REQUIRE(ending.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  flush_receive(*qp);
  nic.raise(IBV_EVENT_QP_LAST_WQE_REACHED, qp->number());
  must(ending.get());
  CHECK(side.stats().pending_receives == 3);
}

TEST_CASE_METHOD(OnMock, "the log has the NIC's own status and vendor error") {
  side.post(send_wr(1));
  complete_send(0, {.status = IBV_WC_TM_ERR, .vendor_err = 0x88});
  side.expect(1, Fault::nic_failed);
  CHECK_THAT(site.log(), Catch::Contains("the host's NIC gave status 22, vendor error 0x88"));
}

TEST_CASE_METHOD(OnMock, "the guest's port goes down and up with the host's") {
  const auto follows = [&](ibv_event_type event, AsyncEvent expected, ibv_port_state state) {
    nic.raise(event);
    std::vector<Event> events;
    side.guest().wait_until([&] { return !(events = side.guest().take_events()).empty(); });
    CHECK(events == std::vector<Event>{{expected, 1}});
    CHECK(must(side.guest().query_port()).state == state);
  };
  follows(IBV_EVENT_PORT_ERR, AsyncEvent::port_error, IBV_PORT_DOWN);
  follows(IBV_EVENT_PORT_ACTIVE, AsyncEvent::port_active, IBV_PORT_ACTIVE);
}

TEST_CASE("a MAD that came by RoCEv1 is dropped and counted") {
  MockNic nic(MockNic::Make::mlx5);
  MockSite site;
  site.mux_socket =
      std::filesystem::temp_directory_path() / fmt::format("verbena-mux-{}", getpid());
  mux::PlayedPort port;
  const UnixListener listener = must(UnixListener::create(site.mux_socket));
  const UniqueFd stop(::eventfd(0, EFD_CLOEXEC));
  const auto served = std::async(
      [&] { return mux::serve(port, listener.fd(), stop.get(), Log(LogLevel::off, {})); });
  const Fence stops_it([&] { ::eventfd_write(stop.get(), 1); });

  Side side(site, 0, {.privilege = Privilege::kernel, .cq_entries = 1024});
  side.mr = must(Mr::create_dma(side.pd()));
  side.qp = must(create_gsi(side.pd(), side.cq()));
  side.receive(1, {side.sge(0, 512)});
  const Gid own = gid_of("10.0.0.1");
  for (const std::uint8_t index : {0, 1}) port.arrive(own, mux::req_mad(index + 1, own), index);
  side.expect(1);
  const mux::Mad second = mux::req_mad(2, own);
  CHECK(side.holds(network_header_size, Bytes(second.begin(), second.end())));
  CHECK(side.stats().dropped == 1);
}

TEST_CASE("a NIC without windows offers no fast registration, and still serves a target") {
  MockNic nic(MockNic::Make::mlx5);
  nic.has_windows = GENERATE(false, true);
  MockSite site;
  const Side side(site, 0, {.privilege = Privilege::kernel});
  CHECK(side.guest().features().fast_registration == nic.has_windows);
  CHECK(Mr::create_fast(side.pd()).has_value() == nic.has_windows);

  must(connect(*side.qp, side.address(), side.qp->number()));
  side.post(send_wr(1).invalidating(0x1234));
  REQUIRE(side.guest().wait_until([&] { return nic.sends == 1; }));
  CHECK(nic.send(0).opcode == (nic.has_windows ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND));
  CHECK(nic.send(0).invalidate_rkey == (nic.has_windows ? 0x1234 : 0));
}

TEST_CASE("on Linux rxe, fast registration must be asked for") {
  using enum MockNic::Make;
  const auto [make, setting, is_offered] = GENERATE(table<MockNic::Make, std::string, bool>(
      {{rxe, "", false}, {rxe, "true", true}, {mlx5, "", true}, {mlx5, "false", false}}));
  const MockNic nic(make);
  MockSite site;
  SideOptions options{.privilege = Privilege::kernel};
  if (!setting.empty()) options.settings = {{"dev-caps-fast-registration", setting}};
  const Side side(site, 0, options);
  CHECK(side.guest().features().fast_registration == is_offered);
  const auto region = Mr::create_fast(side.pd());
  CHECK(region.has_value() == is_offered);
  CHECK(nic.windows == (is_offered ? 1 : 0));
}

TEST_CASE("a fast key's pages are on the NIC only while it is registered") {
  OnMock mock({.privilege = Privilege::kernel});
  Side& side = mock.side;
  const int regions = mock.nic.regions;
  const auto fast = must(Mr::create_fast(side.pd(), {.length = 3 * page_size}));
  side.post(invalidate_wr(1, fast->rkey()));
  side.expect(1);
  CHECK(mock.nic.sends == 0);  // Linux rxe does not survive that for a free window

  side.post(fast->register_wr(2));
  CHECK(mock.complete_send(0).bind_mw.rkey == fast->rkey());
  side.expect(2);
  CHECK(mock.nic.regions == regions + 1);

  SECTION("until it is invalidated") {
    side.post(invalidate_wr(3, fast->rkey()));
    CHECK(mock.complete_send(1).opcode == IBV_WR_LOCAL_INV);
    side.expect(3);
    mock.await(mock.nic.regions, regions);
    CHECK(mock.nic.windows == 1);
  }
  SECTION("until it is destroyed") {
    must(fast->destroy());
    CHECK(mock.nic.windows == 0);
  }
  SECTION("until its QP goes, and then never again") {
    side.qp = must(side.process.create_qp());
    CHECK(mock.nic.windows == 0);
    must(connect(*side.qp, side.address(), side.qp->number()));
    side.post(invalidate_wr(3, fast->rkey()));
    side.expect(3);
    side.post(fast->register_wr(4));
    side.expect(4, Fault::bad_fast_registration);
  }
  CHECK(mock.nic.regions == regions);
}

TEST_CASE_METHOD(OnMock, "a region of 1 GiB is refused only if its runs are too many") {
  constexpr std::size_t size = 1024 * mebibyte, piece = 2 * mebibyte;
  // The pieces lie in reverse, but for the last two, which take the list of the region's pages.
  const auto ram = must(Ram::create(std::uint64_t{1} << 40, size + 2 * piece));
  for (std::size_t at = 0; at < ram->bytes().size(); at += piece) {
    must(outcome(verbena_memory_map(side.machine->device.get(), ram->address() + at, piece,
                                    &ram->bytes()[at < size ? size - piece - at : at], 0)));
  }
  SECTION("in 512 runs") {
    std::byte first{}, last{};
    nic.while_registering = [&](std::uint64_t /*address*/, std::span<const std::byte> bytes) {
      first = bytes.front();
      last = bytes.back();
    };
    ram->bytes()[size - piece] = std::byte{1};
    ram->bytes()[piece - 1] = std::byte{2};
    must(Mr::create(side.pd(), {.length = size, .layout = Layout::contiguous, .ram = ram.get()}));
    CHECK((first == std::byte{1} && last == std::byte{2}));
  }
  SECTION("with no two pages adjacent") {
    std::size_t most_mappings = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> most_mappings;
    const bool fits = most_mappings >= 393'216;
    CHECK(Mr::create(side.pd(), {.length = size, .ram = ram.get()}).has_value() == fits);
    if (!fits) CHECK_THAT(site.log(), Catch::Contains("raise that to 393216 with sysctl"));
  }
  must(outcome(verbena_memory_unmap(side.machine->device.get(), ram->address(), size + 2 * piece)));
}

}  // namespace verbena::conformance
