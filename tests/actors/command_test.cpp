// The device actor against bad commands: each fails through ERR, and leaves nothing behind.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

using abi::Command;

/// A connection, and commands for its first guest that are good until a test spoils them.
struct Commands : Connected {
  template <class Request>
  void expect_refused(Command command, const Request& request) {
    const verbena_stats before = a.stats();
    const Result<> result = as_pvrdma(a.guest()).tell(command, request);
    REQUIRE_FALSE(result);
    CHECK(result.error().system_code != 0);
    const verbena_stats after = a.stats();
    CHECK(after.failed_commands == before.failed_commands + 1);
    CHECK(after.host_memory_bytes == before.host_memory_bytes);
    CHECK(after.actors + after.mrs + after.pds == before.actors + before.mrs + before.pds);
    CHECK_FALSE(a.guest().bus().take_interrupt(abi::Vector::response));
    expect_traffic();
  }

  Pages pages{a.guest().ram(), 3, Layout::scattered};
  Directory directory{pages};
  abi::CreateMr mr{0x1000, 3 * page_size, directory.address(), a.pd().handle(), 1, 0, 3};
  abi::CreateCq cq{directory.address(), a.process.context->handle(), 128, 3};
  abi::CreateSrq srq{directory.address(), a.pd().handle(), 3, {256, 1}};
  abi::CreateQp qp{.directory = directory.address(),
                   .pd = a.pd().handle(),
                   .send_cq = a.cq().handle(),
                   .recv_cq = a.cq().handle(),
                   .limits = {32, 128, 1, 1},
                   .total_pages = 3,
                   .send_pages = 1,
                   .qp_type = raw(QpType::rc)};
};

}  // namespace

TEST_CASE_METHOD(Commands, "the commands that other cases spoil are good") {
  CHECK(as_pvrdma(a.guest()).tell(Command::create_mr, mr));
  SECTION("a CQ") { CHECK(as_pvrdma(a.guest()).tell(Command::create_cq, cq)); }
  SECTION("an SRQ") { CHECK(as_pvrdma(a.guest()).tell(Command::create_srq, srq)); }
  SECTION("a QP") { CHECK(as_pvrdma(a.guest()).tell(Command::create_qp, qp)); }
  a.guest().remove();
}

TEST_CASE_METHOD(Commands, "the port is active, with one P_Key") {
  const abi::PortResponse port = must(a.guest().query_port());
  CHECK(port.state == 4);
  CHECK(port.gid_tbl_len == as_pvrdma(a.guest()).capabilities().gid_tbl_len);
  CHECK(must(as_pvrdma(a.guest()).ask<std::uint16_t>(Command::query_pkey, abi::QueryPkey{1, 0})) ==
        0xffff);
  expect_refused(Command::query_pkey, abi::QueryPkey{1, 1});
  expect_refused(Command::query_port, abi::QueryPkey{0, 0});
  expect_refused(Command::query_port, abi::QueryPkey{2, 0});
}

TEST_CASE_METHOD(Commands, "unknown commands and handles are refused") {
  for (const std::uint32_t code : {raw(Command::resize_cq), 21U, 0x8000'0000U, ~0U}) {
    expect_refused(Command{code}, abi::Handle{});
  }
  for (const Command command :
       {Command::create_pd, Command::destroy_pd, Command::destroy_mr, Command::destroy_cq,
        Command::query_qp, Command::modify_qp, Command::destroy_qp, Command::destroy_context,
        Command::query_srq, Command::modify_srq, Command::destroy_srq, Command::destroy_bind}) {
    for (const std::uint32_t handle : {77U, 0x100'0001U, ~0U}) {
      CAPTURE(raw(command), handle);
      expect_refused(command, abi::Handle{handle});
    }
  }
}

TEST_CASE_METHOD(Commands, "an object in use is not destroyed") {
  expect_refused(Command::destroy_cq, a.cq().handle());
  expect_refused(Command::destroy_pd, a.pd().handle());
  expect_refused(Command::destroy_context, raw(ContextHandle::kernel));
}

TEST_CASE_METHOD(Commands, "a context that ends takes all that it still has") {
  a.post(send_wr(1));
  a.receive(2);
  must(a.process.context->destroy());
  a.guest().forget_objects();
  expect_no_objects(*a.machine);
}

TEST_CASE_METHOD(Commands, "a context needs a doorbell page of the device") {
  const std::uint64_t first = first_doorbell_frame;
  for (const std::uint64_t frame : {first - 1, first, first + 2 + (1UL << 32),
                                    first + as_pvrdma(a.guest()).capabilities().max_uar}) {
    CAPTURE(frame);
    expect_refused(Command::create_context, frame);
  }
}

TEST_CASE_METHOD(Commands, "a page directory must lead to guest memory") {
  const std::uint64_t end = a.guest().ram().address() + a.guest().ram().bytes().size();
  const std::uint64_t bad = GENERATE_COPY(0UL, end, end - 8, ~0UL - 4095);
  SECTION("the directory") { mr.directory = cq.directory = srq.directory = qp.directory = bad; }
  SECTION("a table") { directory.table(0) = bad; }
  SECTION("the last page") { directory.page(2) = bad; }
  CAPTURE(bad);
  expect_refused(Command::create_mr, mr);
  expect_refused(Command::create_cq, cq);
  expect_refused(Command::create_srq, srq);
  expect_refused(Command::create_qp, qp);
}

TEST_CASE_METHOD(Commands, "a bad region is refused") {
  SECTION("its page count") { mr.page_count = GENERATE(0U, 2U, 4U, 262'145U, ~0U); }
  SECTION("its length") { mr.length = GENERATE(0UL, 3 * page_size + 1, ~0UL); }
  SECTION("a start that needs one more page") { mr.start += 1; }
  SECTION("an end that wraps") { mr.start = ~0UL - 4095; }
  SECTION("its PD") { mr.pd = 99; }
  SECTION("remote write without local write") { mr.access = raw(Access::remote_write); }
  SECTION("a kernel's kind on a user's PD, or no known kind") { mr.flags = GENERATE(1, 2, 3, 4); }
  expect_refused(Command::create_mr, mr);
}

TEST_CASE_METHOD(Commands, "a bad CQ or SRQ is refused") {
  SECTION("its size") { cq.entries = srq.attributes.max_wr = GENERATE(0U, 3U, 512U, 1U << 31); }
  SECTION("its pages") { cq.page_count = srq.page_count = GENERATE(0U, 1U, 2U, ~0U); }
  SECTION("its owner") { cq.context = srq.pd = 99; }
  expect_refused(Command::create_cq, cq);
  expect_refused(Command::create_srq, srq);
}

TEST_CASE_METHOD(Commands, "a bad QP is refused") {
  SECTION("its type") { qp.qp_type = GENERATE(0, 3, 5, 255); }
  SECTION("its send depth") { qp.limits.max_send_wr = GENERATE(0U, 3U, 64U, 1U << 31); }
  SECTION("its receive depth") { qp.limits.max_recv_wr = GENERATE(0U, 3U, 256U, 1U << 31); }
  SECTION("its send SGEs") { qp.limits.max_send_sge = GENERATE(4U, 17U, 1U << 28, ~0U); }
  SECTION("its receive SGEs") { qp.limits.max_recv_sge = GENERATE(2U, 17U, 1U << 28, ~0U); }
  SECTION("its pages") { qp.total_pages = GENERATE(0, 1, 2, 65'535); }
  SECTION("its send pages") { qp.send_pages = GENERATE(0, 2, 3, 65'535); }
  SECTION("inline data") { qp.limits.max_inline_data = 64; }
  SECTION("its PD") { qp.pd = 99; }
  SECTION("its send CQ") { qp.send_cq = 99; }
  SECTION("its receive CQ") { qp.recv_cq = 99; }
  SECTION("its SRQ") { qp.is_srq = 1; }
  expect_refused(Command::create_qp, qp);
}

TEST_CASE_METHOD(Commands, "a QP cannot use the queues of another context") {
  const Process other = must(Process::start(a.guest()));
  const auto foreign_srq = must(Srq::create(*other.pd));
  SECTION("its send CQ") { qp.send_cq = other.cq->handle(); }
  SECTION("its receive CQ") { qp.recv_cq = other.cq->handle(); }
  SECTION("its SRQ") {
    qp.is_srq = 1;
    qp.srq = foreign_srq->handle();
  }
  expect_refused(Command::create_qp, qp);
}

TEST_CASE_METHOD(Commands, "a bad GID is refused") {
  abi::CreateBind bind{1024, 0xfff, 2, gid_of("10.0.0.99").bytes, abi::gid_type_roce_v2};
  SECTION("its index") { bind.index = GENERATE(128U, 0x102U, ~0U); }
  SECTION("its type") { bind.gid_type = GENERATE(0, 1, 3); }
  SECTION("no unicast address") { bind.gid = gid_of(GENERATE("::", "ff02::1", "224.0.0.1")).bytes; }
  expect_refused(Command::create_bind, bind);
}

TEST_CASE("commands need a good shared region") {
  const auto site = make_site();
  Side side(*site, 0);
  Guest& guest = side.guest();
  guest.remove();
  auto& shared = as_pvrdma(guest).shared_page().as<abi::SharedRegion>();
  std::uint64_t address = as_pvrdma(guest).shared_page().guest_address();
  bool give = true;
  SECTION("none was given") { give = false; }
  SECTION("it is outside guest memory") { address = page_size; }
  SECTION("it ends outside") { address = guest.ram().address() + guest.ram().bytes().size() - 100; }
  SECTION("its command slot is outside") { shared.command_slot = 0; }
  SECTION("its response slot is outside") { shared.response_slot = ~0UL; }
  SECTION("a ring has no pages, or too many") {
    shared.async_ring.page_count = GENERATE(0U, 1U, ~0U);
  }
  SECTION("a ring's directory is outside") { shared.notification_ring.directory = 0; }
  if (give) {
    as_pvrdma(guest).write(abi::Register::shared_region_low, static_cast<std::uint32_t>(address));
    as_pvrdma(guest).write(abi::Register::shared_region_high,
                           static_cast<std::uint32_t>(address >> 32));
  }
  as_pvrdma(guest).write(abi::Register::control, raw(abi::Control::activate));
  CHECK(as_pvrdma(guest).read(abi::Register::error) != 0);
  CHECK_FALSE(guest.query_port());

  must(guest.probe());
  CHECK(guest.query_port());
}

}  // namespace verbena::conformance
