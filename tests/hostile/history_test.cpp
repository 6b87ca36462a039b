// Kinds of fault that QEMU's device had. docs/security.md says where the others are tested.

#include "tests/catch.hpp"
#include "tests/conformance/fixture.hpp"
#include "tools/driver/mlx5/qp.hpp"

namespace verbena::conformance {

TEST_CASE_METHOD(Connected, "a shared region that is set again replaces the first", "[pvrdma]") {
  Guest& guest = a.guest();
  const auto first = as_pvrdma(guest).shared_page().as<abi::SharedRegion>();
  const Pages second(guest.ram(), 3);
  second.as<abi::SharedRegion>() = first;
  second.as<abi::SharedRegion>().command_slot = second.guest_address(page_size);
  second.as<abi::SharedRegion>().response_slot = second.guest_address(2 * page_size);
  second.as<abi::RequestHeader>(page_size) = {.key = 77, .command = abi::Command::create_pd};
  std::byte* old_response = &guest.ram().bytes()[first.response_slot - guest.ram().address()];
  std::memset(old_response, 0, page_size);

  as_pvrdma(guest).write(abi::Register::shared_region_low,
                         static_cast<std::uint32_t>(second.guest_address()));
  guest.forget_objects();
  for (int time = 0; time < 20; ++time) {
    as_pvrdma(guest).write(abi::Register::shared_region_high, second.guest_address() >> 32);
    expect_no_objects(*a.machine);
    as_pvrdma(guest).write(abi::Register::control, raw(abi::Control::activate));
    as_pvrdma(guest).write(abi::Register::request, 0);
    REQUIRE(a.stats().pds == 1);
  }
  CHECK(second.as<abi::ResponseHeader>(2 * page_size).key == 77);
  CHECK(Bytes(old_response, old_response + page_size) == Bytes(page_size));
}

TEST_CASE_METHOD(Connected, "a shared region that is spoilt after the probe changes nothing",
                 "[pvrdma]") {
  std::memset(as_pvrdma(a.guest()).shared_page().at(0), 0xff, page_size);
  CHECK(a.guest().query_port());
  a.cq().arm();
  expect_traffic();
  CHECK(a.guest().wait_until([&] { return !a.guest().take_notified_cqs().empty(); }));
}

TEST_CASE_METHOD(Pair, "a small ring cannot make the device walk a huge list of pages",
                 "[pvrdma]") {
  const Pages pages(a.guest().ram(), 512);
  const Directory directory(pages);
  const std::uint16_t page_count = GENERATE(64, 65, 512);
  const auto accepts = [&](abi::Command command, const auto& request) {
    return as_pvrdma(a.guest()).tell(command, request).has_value();
  };
  const std::uint64_t list = directory.address();
  const std::uint32_t pd = a.pd().handle();
  const bool is_modest = page_count == 64;
  CHECK(accepts(abi::Command::create_cq, abi::CreateCq{list, 0, 1, page_count}) == is_modest);
  CHECK(accepts(abi::Command::create_srq, abi::CreateSrq{list, pd, page_count, {1, 1}}) ==
        is_modest);
  CHECK(accepts(abi::Command::create_qp, abi::CreateQp{.directory = list,
                                                       .pd = pd,
                                                       .limits = {1, 1, 1, 1},
                                                       .total_pages = page_count,
                                                       .send_pages = 1,
                                                       .qp_type = raw(QpType::rc)}) == is_modest);
  a.guest().remove();
}

TEST_CASE("creates that fail at their last check use up no handle, and pin nothing", "[pvrdma]") {
  const auto site = make_site();
  Side side(*site, 0,
            {.settings = {{"dev-caps-max-qp", "4"},
                          {"dev-caps-max-cq", "2"},
                          {"dev-caps-max-srq", "1"},
                          {"dev-caps-max-mr", "2"}}});
  Guest& guest = side.guest();
  const auto pd = must(Pd::create(*side.process.context));
  const Pages pages(guest.ram(), 3);
  const Directory directory(pages);
  const std::uint64_t list = directory.address();
  const std::uint64_t held = side.stats().host_memory_bytes;
  for (int time = 0; time < 10; ++time) {
    CHECK_FALSE(as_pvrdma(guest).tell(abi::Command::create_cq, abi::CreateCq{list, 0, 1024, 3}));
    CHECK_FALSE(as_pvrdma(guest).tell(abi::Command::create_srq,
                                      abi::CreateSrq{list, pd->handle(), 3, {1024, 1}}));
    CHECK_FALSE(as_pvrdma(guest).tell(
        abi::Command::create_mr, abi::CreateMr{0, 4 * page_size, list, pd->handle(), 0, 0, 4}));
    CHECK_FALSE(
        as_pvrdma(guest).tell(abi::Command::create_qp, abi::CreateQp{.directory = list,
                                                                     .pd = pd->handle(),
                                                                     .recv_cq = 1,
                                                                     .limits = {1, 1, 1, 1},
                                                                     .total_pages = 3,
                                                                     .send_pages = 1,
                                                                     .qp_type = raw(QpType::rc)}));
  }
  CHECK(side.stats().host_memory_bytes == held);
  CHECK(pd->destroy());
  CHECK(Cq::create(*side.process.context));
  CHECK(Srq::create(side.pd()));
  CHECK(Mr::create(side.pd()));
  CHECK(side.process.create_qp());
}

TEST_CASE_METHOD(Connected, "a command queue that is set again starts afresh", "[mlx5]") {
  CommandQueue second(a.guest().bus(), a.guest().ram());
  a.guest().forget_objects();
  for (int time = 0; time < 20; ++time) {
    second.hand_over();
    expect_no_objects(*a.machine);
    CHECK(must(second.run(Message(mlx5::Command::alloc_pd), 16)).status() ==
          mlx5::CommandStatus::ok);
    REQUIRE(a.stats().pds == 1);
  }
}

TEST_CASE("mlx5 creates that fail at their last check use up no handle, and pin nothing",
          "[mlx5]") {
  const auto site = make_site();
  Side side(*site, 0,
            {.settings = {{"dev-caps-max-qp", "4"},
                          {"dev-caps-max-cq", "128"},
                          {"dev-caps-max-srq", "4"},
                          {"dev-caps-max-mr", "16"}}});
  const auto pd = must(Pd::create(*side.process.context));
  Mlx5Cq& cq = as_mlx5(side.cq());
  const Pages pages(side.guest().ram(), 2);
  std::array commands{Mlx5Cq(*side.process.context, 1).create_command(),
                      Mlx5Srq(*pd, 1, 1).create_command(), Mlx5Qp(*pd, cq, cq, {}).create_command(),
                      Mlx5Guest::key_command(*pd, {MrKind::user, 0, pages.size(), {}, pages})};
  const std::uint64_t held = side.stats().host_memory_bytes;
  for (Message& command : commands) {
    std::fill(command.bytes.end() - 8, command.bytes.end(), std::byte{});  // its last page
    for (int time = 0; time < 130; ++time) REQUIRE_FALSE(as_mlx5(side.guest()).tell(command));
  }
  CHECK(side.stats().host_memory_bytes == held);
  CHECK(pd->destroy());
  CHECK(Cq::create(*side.process.context));
  CHECK(Srq::create(side.pd()));
  CHECK(Mr::create(side.pd()));
  CHECK(side.process.create_qp());
}

}  // namespace verbena::conformance
