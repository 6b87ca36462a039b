// Config space and each BAR, read and written at every width and at every offset.

#include <linux/pci_regs.h>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

constexpr std::array<std::uint32_t, 4> access_widths{1, 2, 4, 8};
constexpr std::uint64_t all_ones = ~std::uint64_t{0};

constexpr std::uint64_t ones_of(std::uint32_t width) { return all_ones >> (64 - 8 * width); }

/// A BAR, or with no number config space.
struct PciSpaceView {
  std::uint64_t size() const {
    return bar ? verbena_bar_size(device, *bar) : std::uint64_t{VERBENA_CONFIG_SPACE_SIZE};
  }
  verbena_status try_read(std::uint64_t offset, std::uint32_t width, std::uint64_t& value) const {
    return bar ? verbena_bar_read(device, *bar, offset, width, &value)
               : verbena_config_read(device, offset, width, &value);
  }
  verbena_status try_write(std::uint64_t offset, std::uint32_t width, std::uint64_t value) const {
    return bar ? verbena_bar_write(device, *bar, offset, width, value)
               : verbena_config_write(device, offset, width, value);
  }
  std::uint64_t read(std::uint64_t offset, std::uint32_t width) const {
    std::uint64_t value = all_ones;
    if (try_read(offset, width, value) != VERBENA_OK) FAIL(verbena_last_error());
    return value;
  }
  void write(std::uint64_t offset, std::uint32_t width, std::uint64_t value) const {
    if (try_write(offset, width, value) != VERBENA_OK) FAIL(verbena_last_error());
  }

  /// Calls `visit` with the offset and width of each access that fits between `begin` and `end`.
  template <class Visit>
  static void each_access(std::uint64_t begin, std::uint64_t end, Visit visit) {
    for (const std::uint32_t width : access_widths) {
      for (std::uint64_t offset = begin; offset + width <= end; ++offset) visit(offset, width);
    }
  }

  verbena_device* device;
  std::optional<std::uint32_t> bar;
};

/// An assertion that costs nothing while it holds, since there are millions.
void expect_value(std::uint64_t got, std::uint64_t wanted, std::uint64_t offset,
                  std::uint32_t width) {
  if (got == wanted) return;
  FAIL(fmt::format("{} bytes at {:#x} read as {:#x}, not {:#x}", width, offset, got, wanted));
}

/// Checks that the first `size` bytes are a memory in which only some bits can be changed: whatever
/// its width and place, an access does what accesses to its single bytes do, and no more.
void expect_masked_memory(const PciSpaceView& space, std::uint64_t size) {
  std::vector<std::uint8_t> lowest(size), highest(size);
  for (std::uint64_t offset = 0; offset < size; ++offset) {
    space.write(offset, 1, 0xff);
    highest[offset] = space.read(offset, 1);
    space.write(offset, 1, 0);
    lowest[offset] = space.read(offset, 1);
  }
  REQUIRE(lowest != highest);

  std::vector<std::uint8_t> expected = lowest;
  const auto check = [&](std::uint64_t offset, std::uint32_t width) {
    std::uint64_t wanted = 0;
    std::memcpy(&wanted, &expected[offset], width);
    expect_value(space.read(offset, width), wanted, offset, width);
  };
  PciSpaceView::each_access(0, size, [&](std::uint64_t offset, std::uint32_t width) {
    for (const bool sets : {true, false}) {
      space.write(offset, width, sets ? all_ones : 0);
      std::copy_n(&(sets ? highest : lowest)[offset], width, &expected[offset]);
      check(offset, width);
      if (offset > 0) check(offset - 1, 1);
      if (offset + width < size) check(offset + width, 1);
    }
  });
  for (std::uint64_t offset = 0; offset < size; ++offset) check(offset, 1);
}

/// Two connected guests. The first one's device takes the accesses.
struct AccessedDevice : Connected {
  using Connected::Connected;

  PciSpaceView space(std::optional<std::uint32_t> bar) const {
    return {a.machine->device.get(), bar};
  }

  void expect_to_serve_a_new_guest() {
    const Gid address = a.guest().gid(ipv4_index);
    must(outcome(verbena_device_reset(a.machine->device.get())));
    expect_no_objects(*a.machine);
    must(a.guest().bus().enable());
    must(a.guest().probe());
    must(a.guest().add_gid(ipv4_index, address));
    const Process process = must(Process::start(a.guest()));
    const auto qp = must(process.create_qp());
    b.qp = must(b.process.create_qp());
    must(connect(*qp, *b.qp));
    qp->post(write_wr(1, {}, {}));
    expect_completion(*process.cq, 1);
  }
};

}  // namespace

TEST_CASE("config space takes every access", "[every-access]") {
  AccessedDevice pair;
  const PciSpaceView config = pair.space(std::nullopt);
  expect_masked_memory(config, config.size());
  CHECK(config.read(PCI_VENDOR_ID, 4) == 0x0820'15ad);
  pair.expect_to_serve_a_new_guest();
}

TEST_CASE("the MSI-X BAR takes every access", "[every-access]") {
  const Runtime runtime = must(create_runtime());
  const Device device = must(create_device(runtime.get(), {}, {.msix_owner = VERBENA_MSIX_DEVICE}));
  const PciSpaceView msix{device.get(), VERBENA_BAR_MSIX};
  constexpr std::uint64_t table_size = VERBENA_VECTOR_COUNT * PCI_MSIX_ENTRY_SIZE;
  expect_masked_memory(msix, table_size);

  // The rest is zero and stays so. These calls do not wait, which makes so many affordable.
  std::atomic<std::uint64_t> zeros = 0;
  std::uint64_t calls = 0;
  const verbena_done count_zero = [](void* count, verbena_status status, std::uint64_t value) {
    if (status == VERBENA_OK && value == 0) ++*static_cast<std::atomic<std::uint64_t>*>(count);
  };
  PciSpaceView::each_access(
      table_size, msix.size(), [&](std::uint64_t offset, std::uint32_t width) {
        verbena_bar_write_async(device.get(), VERBENA_BAR_MSIX, offset, width, all_ones, count_zero,
                                &zeros);
        verbena_bar_read_async(device.get(), VERBENA_BAR_MSIX, offset, width, count_zero, &zeros);
        calls += 2;
      });
  for (std::uint64_t offset = 0; offset < table_size; offset += 8) CHECK(msix.read(offset, 8) == 0);
  CHECK(zeros == calls);

  // PCI does not say what an access across the table's end does, but it must stay within it.
  PciSpaceView::each_access(table_size - 7, table_size + 7,
                            [&](std::uint64_t offset, std::uint32_t width) {
                              msix.write(offset, width, all_ones);
                              const std::uint64_t value = msix.read(offset, width);
                              expect_value(value, value & ones_of(width), offset, width);
                            });
  CHECK(msix.read(table_size, 8) == 0);
}

TEST_CASE("the register BAR takes every access, and acts only on whole registers",
          "[every-access]") {
  const std::uint64_t value = GENERATE(0, 1, 2, all_ones);
  CAPTURE(value);
  AccessedDevice pair;
  const PciSpaceView registers = pair.space(VERBENA_BAR_REGISTERS);
  const auto is_register = [](std::uint64_t offset, std::uint32_t width) {
    return width == 4 && offset % 4 == 0 && offset <= raw(abi::Register::interrupt_mask);
  };
  const std::uint64_t commands = pair.a.stats().commands;
  PciSpaceView::each_access(0, registers.size(), [&](std::uint64_t offset, std::uint32_t width) {
    if (is_register(offset, width)) return;
    registers.write(offset, width, value);
    expect_value(registers.read(offset, width), 0, offset, width);
  });
  CHECK(pair.a.stats().commands == commands);
  pair.expect_traffic();

  // Downward, so that the registers that end the device's work come last.
  for (int offset = raw(abi::Register::interrupt_mask); offset >= 0; offset -= 4) {
    registers.write(offset, 4, value);
    CHECK(registers.read(offset, 4) <= ones_of(4));
  }
  CHECK(as_pvrdma(pair.a.guest()).read(abi::Register::version) == abi::version);
  pair.expect_to_serve_a_new_guest();
}

TEST_CASE("the doorbell BAR takes every access, and reads as zero", "[every-access]") {
  AccessedDevice pair(
      {.settings = {{"doorbells", GENERATE("trap", "poll")}, {"dev-caps-max-uar", "64"}}});
  const PciSpaceView doorbells = pair.space(VERBENA_BAR_DOORBELLS);
  // Each action at once, for the guest's own QP and for the highest handle.
  const std::uint64_t own_qp = 0xff00'0000 | pair.a.qp->handle();
  PciSpaceView::each_access(0, doorbells.size(), [&](std::uint64_t offset, std::uint32_t width) {
    doorbells.write(offset, width, own_qp << 32 | own_qp);
    doorbells.write(offset, width, all_ones);
    expect_value(doorbells.read(offset, width), 0, offset, width);
  });
  pair.a.expect_no_completion();
  pair.a.expect_no_event();
  pair.expect_traffic();
}

TEST_CASE("an access that does not fit its space, or has an odd width, is refused",
          "[every-access]") {
  AccessedDevice pair;
  using Bar = std::optional<std::uint32_t>;
  const PciSpaceView space =
      pair.space(GENERATE(Bar{}, Bar{0}, Bar{1}, Bar{2}, Bar{3}, Bar{5}, Bar{~0U}));
  const auto expect_refusal = [&](std::uint64_t offset, std::uint32_t width) {
    CAPTURE(space.bar.value_or(99), offset, width);
    std::uint64_t value = 0;
    CHECK(space.try_read(offset, width, value) == VERBENA_INVALID_ARGUMENT);
    CHECK(space.try_write(offset, width, all_ones) == VERBENA_INVALID_ARGUMENT);
  };
  for (const std::uint32_t width : access_widths) {
    for (std::uint32_t inside = 0; inside < width; ++inside) {
      expect_refusal(space.size() - inside, width);
      expect_refusal(all_ones - inside, width);
    }
    if (space.bar) expect_refusal(std::uint64_t{1} << 32, width);
  }
  for (const std::uint32_t width : {0U, 3U, 5U, 6U, 7U, 9U, 16U, ~0U}) expect_refusal(0, width);
  pair.expect_traffic();
}

}  // namespace verbena::conformance
