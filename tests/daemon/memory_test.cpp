#include <fcntl.h>

#include "adapter/vfio_user/memory_files.hpp"
#include "tests/daemon/attached_guest.hpp"
#include "tests/daemon/daemon_process.hpp"
#include "tests/daemon/raw_vmm.hpp"

namespace verbena::test {
namespace {

constexpr std::uint64_t mib = 1 << 20;

TEST_CASE_METHOD(TwoPorts, "as many windows as the VMM is told fit, in one mapping of their file") {
  constexpr std::uint64_t most = 65'535, block = 2 * mib;
  const RawVmm vmm(folder / "a");
  const UniqueFd file = memory_file(2 * (most + 1) * block);
  const std::size_t descriptors = daemon.descriptors();
  // With gaps, or Linux would join separate mappings into one.
  const auto map = [&](std::uint64_t index) {
    return vmm.map(2 * index * block, block, {file.get()}, 2 * index * block);
  };
  for (std::uint64_t index = 0; index < most; ++index) REQUIRE(map(index) == 0);
  CHECK(map(most) == ENOSPC);
  CHECK(vmm.unmap(0, block) == 0);
  CHECK(map(most) == 0);
  CHECK(memory_file_mappings(daemon.pid()) == 1);
  CHECK(vmm.call(dma_unmap, {24, 2, 0, 0, 0, 0}).error == 0);
  CHECK(memory_file_mappings(daemon.pid()) == 0);
  CHECK(daemon.descriptors() == descriptors);
}

TEST_CASE_METHOD(TwoPorts, "one VMM cannot use up the mappings or the address space") {
  const RawVmm vmm(folder / "a");
  CHECK(vmm.map(0, 5 * mib * mib, {memory_file(5 * mib * mib).get()}) == ENOSPC);
  REQUIRE(vmm.map(0, 4096, {memory_file(5 * mib * mib).get()}) == 0);
  for (std::uint64_t page = 1; page < 1024; ++page) {
    REQUIRE(vmm.map(page << 12, 4096, {memory_file(4096).get()}) == 0);
  }
  CHECK(vmm.map(1024 << 12, 4096, {memory_file(4096).get()}) == ENOSPC);
}

TEST_CASE("each window shows its own part of the file, at an address of its own") {
  vfio_user::Tripwire tripwire;
  vfio_user::MemoryFiles files(tripwire);
  const UniqueFd file = memory_file(0x4000);
  const auto take = [&](std::uint64_t offset, std::uint64_t size) {
    const std::span<std::byte> part = must(files.take(file.get(), offset, size, true));
    const auto mark = static_cast<std::byte>(offset >> 12);
    REQUIRE(::pwrite(file.get(), &mark, 1, offset) == 1);
    CHECK(part.front() == mark);
    return part;
  };
  const auto first = take(0x1000, 0x2000);
  const auto next = take(0x3000, 0x1000);
  CHECK(next.data() == first.data() + 0x2000);
  const auto alias = take(0x2000, 0x1000);
  CHECK(alias.data() != first.data() + 0x1000);
  REQUIRE(::ftruncate(file.get(), 0x8000) == 0);
  const auto grown = take(0x7000, 0x1000);

  files.give_back(first);
  CHECK(next.front() == std::byte{3});
  for (const auto part : {next, alias, grown}) files.give_back(part);
  CHECK(memory_file_mappings(::getpid()) == 0);
}

// Mapping takes no huge page from the host's pool; only a touch does.
TEST_CASE_METHOD(TwoPorts, "windows that are not whole huge pages are mapped, and unmapped") {
  const auto row = GENERATE(table<std::uint64_t, std::uint64_t>(
      {{0, 0xa'0000}, {mib, 7 * mib}, {2 * mib - 4096, 8192}, {0, 8 * mib}}));
  const std::uint64_t offset = std::get<0>(row), size = std::get<1>(row);
  const UniqueFd file = memory_file(8 * mib, MFD_HUGETLB);

  const RawVmm vmm(folder / "a");
  REQUIRE(vmm.map(0, size, {file.get()}, offset) == 0);
  REQUIRE(vmm.map(8 * mib, size, {file.get()}, offset) == 0);
  CHECK(memory_file_mappings(daemon.pid()) == 2);
  CHECK(vmm.unmap(0, 16 * mib) == 0);
  CHECK(memory_file_mappings(daemon.pid()) == 0);

  const driver::Runtime runtime = must(driver::create_runtime());
  const driver::Device device = must(driver::create_device(runtime.get(), {}, {}));
  must(outcome(verbena_memory_map_fd(device.get(), 0, size, file.get(), offset, 0)));
  CHECK(memory_file_mappings(::getpid()) == 1);
  must(outcome(verbena_memory_unmap(device.get(), 0, size)));
  CHECK(memory_file_mappings(::getpid()) == 0);
}

/// A guest whose RAM begins 1 MiB into a file of huge pages, as QEMU's does, and ends within one.
struct HugePageGuest {
  static constexpr std::uint64_t file_size = 16 * mib, ram_size = file_size - mib - 4096;

  HugePageGuest(verbena_device* device, const std::string& address) : bus(device) {
    UniqueFd file = memory_file(file_size, MFD_HUGETLB);
    INFO("this needs 16 free huge pages: sysctl vm.nr_hugepages=16");
    REQUIRE(::fallocate(file.get(), 0, 0, file_size) == 0);
    Mapping mapping = must(Mapping::of_file(file.get(), mib, ram_size, true));
    must(outcome(verbena_memory_map_fd(device, mib, ram_size, file.get(), mib, 0)));
    guest = driver::Guest::make(
        bus, driver::GuestOptions{},
        std::make_unique<driver::Ram>(mib, std::move(file), std::move(mapping)));
    must(bus.enable());
    must(guest->probe());
    must(guest->add_gid(0, *Gid::parse(address)));
    process = must(driver::Process::start(*guest));
    mr = must(driver::Mr::create(*process.pd));
    qp = must(process.create_qp());
  }

  SocketBus bus;
  std::unique_ptr<driver::Guest> guest;
  driver::Process process;
  std::unique_ptr<driver::Mr> mr;
  std::unique_ptr<driver::Qp> qp;
};

TEST_CASE_METHOD(TwoPorts, "guests on huge pages exchange data", "[.root]") {
  const driver::Runtime runtime = must(driver::create_runtime());
  const bool is_attached = GENERATE(true, false);
  const auto device = [&](const std::string& name) {
    return must(is_attached ? attach(runtime.get(), folder / name)
                            : driver::create_device(runtime.get(), {}, {}));
  };
  const driver::Device first = device("a"), second = device("b");
  HugePageGuest a(first.get(), "10.0.0.1"), b(second.get(), "10.0.0.2");
  must(driver::connect(*a.qp, *b.qp));
  check_send(a, b, 7);
  check_send(b, a, 8);

  // Guest addresses are offsets in the file here.
  const driver::Ram& ram = a.guest->ram();
  const auto* place = reinterpret_cast<const std::byte*>(&a.mr->as<std::uint64_t>());
  std::uint64_t word = 0;
  REQUIRE(::pread(ram.fd(), &word, sizeof word, ram.address_of(place)) == sizeof word);
  CHECK(word == 8);
}

TEST_CASE_METHOD(TwoPorts, "a VMM that truncates its huge pages ends only itself", "[.root]") {
  const driver::Runtime runtime = must(driver::create_runtime());
  const driver::Device device = must(attach(runtime.get(), folder / "a"));
  const HugePageGuest a(device.get(), "10.0.0.1");
  const int file = a.guest->ram().fd();
  REQUIRE(::ftruncate(file, 0) == 0);
  as_pvrdma(*a.guest).write(abi::Register::request, 0);
  daemon.log.next_with("a: dropped the VMM: part of its guest's memory file is gone");
  daemon.next_event("detached", "a");
  CHECK(memory_file_mappings(daemon.pid()) == 0);
  CHECK(RawVmm(folder / "a").has_device());
  REQUIRE(::ftruncate(file, HugePageGuest::file_size) == 0);
  a.guest->forget_objects();
}

}  // namespace
}  // namespace verbena::test
