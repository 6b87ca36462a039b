// Config space and interrupts, under both owners of the MSI-X table.

#include <fcntl.h>
#include <linux/pci_regs.h>
#include <sys/eventfd.h>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

using Message = std::tuple<std::uint32_t, std::uint64_t, std::uint32_t>;  // vector, address, data
using Messages = std::vector<Message>;

/// Takes interrupts by callback, and lets commands end without one.
class CallbackBus : public ApiBus {
 public:
  using ApiBus::ApiBus;
  Result<> enable() override { return {}; }
  /// Like a VMM that keeps the command register to itself.
  Result<> set_command(std::uint16_t /*bits*/) override { return {}; }
  bool take_interrupt(abi::Vector /*vector*/) override { return true; }
};

struct Function {
  explicit Function(verbena_msix_owner owner = VERBENA_MSIX_VMM, bool with_callback = true)
      : device(must(create_device(runtime.get(), {},
                                  {.opaque = this,
                                   .interrupt = with_callback ? record : nullptr,
                                   .msix_owner = owner}))) {}

  static void record(void* opaque, std::uint32_t vector, std::uint64_t address,
                     std::uint32_t data) {
    static_cast<Function*>(opaque)->messages.emplace_back(vector, address, data);
  }

  std::uint64_t config(std::uint32_t offset, std::uint32_t size) const {
    std::uint64_t value = 0;
    must(outcome(verbena_config_read(device.get(), offset, size, &value)));
    return value;
  }
  void set_config(std::uint32_t offset, std::uint32_t size, std::uint64_t value) const {
    must(outcome(verbena_config_write(device.get(), offset, size, value)));
  }
  std::uint32_t msix_capability() const { return config(PCI_CAPABILITY_LIST, 1); }

  /// A command with a response raises vector 0.
  void raise() const { must(guest->query_port()); }
  Messages take() {
    as_pvrdma(*guest).read(abi::Register::version);
    return std::exchange(messages, {});
  }

  Messages messages;
  Runtime runtime = must(create_runtime());
  Device device;
  CallbackBus bus{device.get()};
  std::unique_ptr<Guest> guest = must(Guest::boot(bus));
};

}  // namespace

TEST_CASE("config space shows a PVRDMA function with three BARs and three vectors") {
  const Function function;
  function.set_config(PCI_VENDOR_ID, 4, 0);
  CHECK(function.config(PCI_VENDOR_ID, 4) == 0x0820'15ad);
  for (std::uint32_t bar = 0; bar < 6; ++bar) {
    const std::uint32_t offset = PCI_BASE_ADDRESS_0 + 4 * bar;
    function.set_config(offset, 4, ~0U);
    const auto size = static_cast<std::uint32_t>(-function.config(offset, 4));
    CHECK(size == verbena_bar_size(function.device.get(), bar));
  }
  CHECK(verbena_bar_size(function.device.get(), VERBENA_BAR_DOORBELLS) ==
        as_pvrdma(*function.guest).capabilities().max_uar * page_size);
  const std::uint32_t msix = function.msix_capability();
  CHECK(function.config(msix, 1) == PCI_CAP_ID_MSIX);
  CHECK(function.config(msix + PCI_MSIX_FLAGS, 2) == VERBENA_VECTOR_COUNT - 1);
  CHECK(function.config(msix + PCI_MSIX_PBA, 4) == 0x2000);
}

TEST_CASE("under the VMM's table the device raises bare vectors, held back only by IMR") {
  Function function;
  function.raise();
  CHECK(function.take() == Messages{{0, 0, 0}});
  must(function.guest->add_gid(0, gid_of("10.0.0.1")));
  CHECK(function.take().empty());

  as_pvrdma(*function.guest).write(abi::Register::interrupt_mask, ~0U);
  function.raise();
  CHECK(function.take().empty());
  as_pvrdma(*function.guest).write(abi::Register::interrupt_mask, 0);
  CHECK(function.take() == Messages{{0, 0, 0}});
  CHECK(as_pvrdma(*function.guest).read(abi::Register::interrupt_cause) == 1);
  CHECK(as_pvrdma(*function.guest).read(abi::Register::interrupt_cause) == 0);
}

TEST_CASE("under its own table the device sends a masked vector once it is unmasked") {
  Function function(VERBENA_MSIX_DEVICE);
  const auto set_entry = [&](std::uint32_t field, std::uint32_t value) {
    function.bus.write(VERBENA_BAR_MSIX, field, value);
  };
  const auto set_flags = [&](std::uint32_t flags) {
    function.set_config(function.msix_capability() + PCI_MSIX_FLAGS, 2, flags);
  };
  const auto pending = [&] {
    return function.bus.read(VERBENA_BAR_MSIX, abi::msix_pending_offset);
  };
  CHECK(function.bus.read(VERBENA_BAR_MSIX, PCI_MSIX_ENTRY_VECTOR_CTRL) == 1);
  set_entry(PCI_MSIX_ENTRY_LOWER_ADDR, 0xfee0'1000);
  set_entry(PCI_MSIX_ENTRY_UPPER_ADDR, 1);
  set_entry(PCI_MSIX_ENTRY_DATA, 0x41);
  set_entry(PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
  set_flags(PCI_MSIX_FLAGS_ENABLE);
  const Messages one{{0, 0x1'fee0'1000, 0x41}};
  function.raise();
  CHECK(function.take() == one);

  SECTION("by its entry") { set_entry(PCI_MSIX_ENTRY_VECTOR_CTRL, 1); }
  SECTION("by the function") { set_flags(PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL); }
  function.raise();
  function.raise();
  CHECK(function.take().empty());
  CHECK(pending() == 1);

  set_entry(PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
  set_flags(PCI_MSIX_FLAGS_ENABLE);
  CHECK(function.take() == one);
  CHECK(pending() == 0);
}

TEST_CASE("Bus Master and Memory Space are obeyed from the first write that sets them") {
  Function function;
  const auto version = [&] { return as_pvrdma(*function.guest).read(abi::Register::version); };
  function.set_config(PCI_COMMAND, 2, 0);
  CHECK(function.guest->query_port());

  function.set_config(PCI_COMMAND, 2, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
  as_pvrdma(*function.guest).write(abi::Register::interrupt_mask, ~0U);
  function.raise();
  function.take();
  function.set_config(PCI_COMMAND, 2, PCI_COMMAND_MEMORY);
  as_pvrdma(*function.guest).write(abi::Register::interrupt_mask, 0);
  CHECK_FALSE(function.guest->query_port());
  CHECK(function.take().empty());

  function.set_config(PCI_COMMAND, 2, PCI_COMMAND_MASTER);
  CHECK(function.take() == Messages{{0, 0, 0}});
  CHECK(version() == ~0U);
  CHECK(function.bus.read(VERBENA_BAR_DOORBELLS, 0) == ~0U);
  as_pvrdma(*function.guest).write(abi::Register::control, raw(abi::Control::reset));
  function.set_config(PCI_COMMAND, 2, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
  CHECK(function.guest->query_port());

  REQUIRE(verbena_device_reset(function.device.get()) == VERBENA_OK);
  CHECK(version() == abi::version);
  CHECK_FALSE(function.guest->probe());
}

TEST_CASE("a doorbell is lost while Memory Space is off") {
  Connected pair;
  must(pair.a.machine->bus->set_command(PCI_COMMAND_MASTER));
  pair.a.post(write_wr(1, {}, {}));
  must(pair.a.guest().set_bus_master(true));
  pair.a.expect_no_completion();
  pair.a.qp->ring_sends();
  pair.a.expect(1);
}

TEST_CASE("the queues of a kernel that has gone do not come back with Bus Master") {
  Connected pair({}, impatient);
  Side &a = pair.a, &b = pair.b;
  const auto set_msix = [&](std::uint16_t flags) {
    std::uint64_t capability = 0;
    must(outcome(verbena_config_read(&*b.machine->device, PCI_CAPABILITY_LIST, 1, &capability)));
    must(outcome(verbena_config_write(&*b.machine->device, capability + PCI_MSIX_FLAGS, 2, flags)));
  };
  set_msix(PCI_MSIX_FLAGS_ENABLE);
  // As over a kexec: the old kernel's last act, and the new one's first two.
  must(b.guest().set_bus_master(false));
  set_msix(0);
  must(b.guest().set_bus_master(true));
  b.guest().forget_objects();

  a.mr->write(0, pattern(8));
  a.post(write_wr(1, {a.sge(0, 8)}, b.mr->remote()));
  a.expect(1, Fault::peer_silent);
  CHECK(b.holds(0, Bytes(8)));
  expect_no_objects(*b.machine);
}

TEST_CASE("a foreign eventfd cannot make a worker wait") {
  const Function function(VERBENA_MSIX_VMM, false);
  verbena_device* device = function.device.get();
  const UniqueFd event(::eventfd(0, EFD_CLOEXEC));
  REQUIRE(verbena_interrupt_set_foreign_eventfd(device, 0, event.get()) == VERBENA_OK);
  for (int i = 0; i < 1000; ++i) function.raise();
  eventfd_t count = 0;
  REQUIRE(::eventfd_read(event.get(), &count) == 0);
  CHECK(count == 1000);

  REQUIRE(::fcntl(event.get(), F_SETFL, 0) == 0);
  REQUIRE(::eventfd_write(event.get(), UINT64_MAX - 1) == 0);
  function.raise();
  function.raise();

  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
  const UniqueFd reader(ends[0]), writer(ends[1]);
  CHECK(verbena_interrupt_set_foreign_eventfd(device, 0, writer.get()) == VERBENA_INVALID_ARGUMENT);
  CHECK_THAT(verbena_last_error(), Catch::Contains("not an eventfd"));
}

TEST_CASE("a vector with nowhere to go waits for an eventfd, which outlasts a reset") {
  const Function function(VERBENA_MSIX_VMM, false);
  verbena_device* device = function.device.get();
  const UniqueFd event(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  const auto raised = [&] {
    eventfd_t count = 0;
    return ::eventfd_read(event.get(), &count) == 0;
  };
  function.raise();
  CHECK(verbena_interrupt_set_eventfd(device, 3, event.get()) == VERBENA_INVALID_ARGUMENT);
  REQUIRE(verbena_interrupt_set_eventfd(device, 0, event.get()) == VERBENA_OK);
  CHECK(raised());

  REQUIRE(verbena_device_reset(device) == VERBENA_OK);
  must(function.guest->probe());
  function.raise();
  CHECK(raised());

  REQUIRE(verbena_interrupt_set_eventfd(device, 0, -1) == VERBENA_OK);
  function.raise();
  CHECK_FALSE(raised());
}

}  // namespace verbena::conformance
