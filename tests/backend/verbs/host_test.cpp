// What a device takes from its host, and gives back.

#include <fstream>

#include "tests/backend/verbs/site.hpp"

namespace verbena::conformance {
namespace {

/// The number after `label` in a file.
std::uint64_t figure_in(const std::string& path, std::string_view label) {
  std::ifstream file(path);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  const std::size_t place = text.find(label);
  REQUIRE(place != std::string::npos);
  return std::stoull(text.substr(place + label.size()));
}

std::uint64_t pinned_bytes() { return figure_in("/proc/self/status", "VmPin:") * kibibyte; }

/// The kernel's count for this process's cgroup. Unlike `rdma resource`, it has address handles.
std::uint64_t host_objects() {
  return figure_in("/sys/fs/cgroup/verbena/rdma.current", "hca_object=");
}

std::size_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

std::string host_addresses() { return output_of("ip -brief address show dev eth0"); }

/// Each round makes every kind of object, and destroys it while its messages are under way.
void churn(std::uint32_t rounds) {
  const std::string at_first = output_of("rdma resource show");
  {
    Connected pair;
    Side &a = pair.a, &b = pair.b;
    const std::string before = output_of("rdma resource show");
    const std::uint64_t pinned = pinned_bytes();
    CHECK(before != at_first);
    for (std::uint32_t round = 0; round < rounds; ++round) {
      a.post(write_wr(round, {a.sge(0, 4096)}, b.mr->remote()));
      const Process process = must(Process::start(b.guest(), 64));
      const auto mr = must(Mr::create(*process.pd, {.length = 2 * page_size}));
      const auto srq = round % 4 == 0 ? must(Srq::create(*process.pd)) : nullptr;
      const auto sender = must(a.process.create_qp());
      const auto receiver = must(process.create_qp({.srq = srq.get()}));
      must(connect(*sender, *receiver));
      const std::vector<ReceiveWr> receives(8, {1, {mr->sge(0, 5000)}});
      REQUIRE((srq ? srq->post(receives) : receiver->post(receives)) == receives.size());
      a.expect(round);
      sender->post(std::vector(1 + round % 12, send_wr(2, {a.sge(0, 64)}).unsignalled()));
      if (round % 2 == 0) must(process.cq->wait());
      must(receiver->destroy());
    }
    CHECK(output_of("rdma resource show") == before);
    CHECK(pinned_bytes() == pinned);
  }
  CHECK(output_of("rdma resource show") == at_first);
  CHECK(pinned_bytes() == 0);
}

}  // namespace

TEST_CASE("the host is back where it began after some rounds", "[verbs]") { churn(24); }
TEST_CASE("the host is back where it began after 1,000 rounds", "[.][verbs-full]") { churn(1000); }

TEST_CASE("a QP goes with thousands of receives, while their completions race", "[verbs]") {
  Connected pair({.cq_entries = 4096, .qp = {.send_depth = 1024, .receive_depth = 4096}});
  Side &a = pair.a, &b = pair.b;
  REQUIRE(b.qp->post(std::vector<ReceiveWr>(4096, {1, {b.sge(0, 64)}})) == 4096);
  REQUIRE(a.qp->post(std::vector(1024, send_wr(2, {a.sge(0, 64)}))) == 1024);
  b.expect(1);
  must(b.qp->destroy());
  CHECK(b.stats().pending_receives == 0);
  b.expect_no_completion();
}

TEST_CASE("many QPs complete to one CQ, however little room that has to spare", "[verbs]") {
  Pair pair({.cq_entries = 8});
  std::vector<std::unique_ptr<Qp>> qps;
  for (int i = 0; i < 6; ++i) {
    qps.push_back(must(pair.a.process.create_qp()));
    must(connect(*qps.back(), pair.a.address(), qps.back()->number()));
  }
  for (const auto& qp : qps) {
    for (int i = 0; i < 63; ++i) qp->post(write_wr(0, {}, {}).unsignalled());
    qp->post(write_wr(1, {}, {}));
  }
  for (std::size_t i = 0; i < qps.size(); ++i) pair.a.expect(1);
  pair.a.expect_no_event();
}

TEST_CASE("a region of 128 MiB works, with no two pages adjacent", "[.][verbs-full]") {
  Connected pair;
  constexpr std::size_t size = 128 * mebibyte;
  const std::size_t mappings = mapping_count();
  const auto large = must(Mr::create(pair.b.pd(), {.length = size, .page_offset = 8}));
  CHECK(mapping_count() < mappings + 16);

  pair.a.mr->write(0, pattern(9000));
  for (const std::size_t offset : {std::size_t{0}, size / 2, size - 9000}) {
    pair.a.post(write_wr(1, {pair.a.sge(0, 9000)}, large->remote(offset)));
    pair.a.expect(1);
    CHECK((large->read(offset, 9000) == pattern(9000)));
  }
}

TEST_CASE("guest memory on hugetlbfs serves regions of whole huge pages", "[verbs]") {
  constexpr std::size_t huge = 2 * mebibyte, size = 4 * huge;
  output_of("echo 4 >/proc/sys/vm/nr_hugepages");
  UniqueFd file(::memfd_create("huge", MFD_CLOEXEC | MFD_HUGETLB));
  REQUIRE(::ftruncate(file.get(), size) == 0);
  Mapping mapping = must(Mapping::of_file(file.get(), 0, size, true));
  Ram ram(std::uint64_t{1} << 40, std::move(file), std::move(mapping));
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  const auto in_file = [](std::size_t offset) {
    constexpr std::array<std::size_t, 4> order{0, 2, 1, 3};
    return order[offset / huge] * huge + offset % huge;
  };
  for (std::size_t at = 0; at < size; at += huge) {
    must(outcome(verbena_memory_map_fd(b.machine->device.get(), ram.address() + at, huge, ram.fd(),
                                       in_file(at), 0)));
  }
  CHECK_FALSE(Mr::create(b.pd(), {.length = 5 * page_size, .ram = &ram}));

  // It starts and ends in the middle of a huge page.
  const auto mr = must(Mr::create(
      b.pd(), {.length = 3 * huge, .layout = Layout::contiguous, .page_offset = 8, .ram = &ram}));
  const std::size_t start = mr->pages().guest_address(8) - ram.address();
  for (const std::size_t seam : {huge, 2 * huge, 3 * huge}) {
    const Bytes message = pattern(2000, seam);
    a.mr->write(0, message);
    a.post(write_wr(1, {a.sge(0, 2000)}, mr->remote(seam - 1000 - start)));
    a.expect(1);
    CHECK(std::memcmp(&ram.bytes()[in_file(seam - 1000)], message.data(), 1000) == 0);
    CHECK(std::memcmp(&ram.bytes()[in_file(seam)], &message[1000], 1000) == 0);
  }
}

// An mlx5 would put these into its CQEs, and its provider copy them to the guest's own address.
TEST_CASE("a short message and a short read land in guest memory, not in this process", "[verbs]") {
  Connected pair;
  Side &a = pair.a, &b = pair.b;
  a.mr->write(0, pattern(16));
  b.receive(1, {b.sge(0, 16)});
  a.post(send_wr(2, {a.sge(0, 16)}));
  a.expect(2);
  b.expect(1);
  a.post(read_wr(3, {a.sge(100, 16)}, b.mr->remote()));
  a.expect(3);
  CHECK(a.holds(100, pattern(16)));
}

TEST_CASE("a DMA key pins only the memory around what is used", "[verbs]") {
  Connected pair({.privilege = Privilege::kernel});
  const std::uint64_t before = pinned_bytes();
  const auto dma = must(Mr::create_dma(pair.a.pd(), {.length = 8 * mebibyte}));
  CHECK(pinned_bytes() == before);

  dma->write(4 * mebibyte, pattern(64));
  pair.a.post(write_wr(1, {dma->sge(4 * mebibyte, 64)}, pair.b.mr->remote()));
  pair.a.expect(1);
  CHECK(pair.b.holds(0, pattern(64)));
  CHECK(pinned_bytes() > before);
  CHECK(pinned_bytes() <= before + 512 * kibibyte);
}

TEST_CASE("a receive gets its two windows however many others are in use", "[.][verbs-full]") {
  constexpr std::size_t window = 256 * kibibyte, held = 1100;
  const auto site = make_site();
  const auto machine = site->boot(0, {.guest = {.ram_size = 512 * mebibyte}});
  const Process kernel = must(Process::start(*machine->guest, 64, Privilege::kernel));
  const auto qp = must(kernel.create_qp({.type = QpType::ud, .receive_depth = 2048}));
  must(open_datagrams(*qp, test_qkey));
  const auto dma = must(Mr::create_dma(*kernel.pd, {.length = (held + 2) * window}));
  for (std::size_t i = 0; i < held; ++i) qp->post(ReceiveWr{i, {dma->sge(i * window, 64)}});
  const std::uint64_t before = host_objects();
  qp->post(ReceiveWr{held, {dma->sge(held * window, 64), dma->sge((held + 1) * window, 64)}});
  CHECK(host_objects() == before + 2);
}

TEST_CASE("address handles are cached, within a bound, and freed", "[verbs]") {
  Pair pair;
  const std::uint64_t at_first = host_objects();
  {
    const Process process = must(Process::start(pair.a.guest()));
    const auto qp = must(process.create_qp({.type = QpType::ud}));
    must(open_datagrams(*qp, test_qkey));
    const std::uint64_t before = host_objects();
    const auto send_with = [&](std::uint32_t flow_label) {
      Address address = pair.b.address(ipv6_index);
      address.flow_label = flow_label;
      qp->post(send_wr(1).to(address, 0xab'cdef, test_qkey));
      if (must(process.cq->wait()).status != 0) FAIL("a datagram failed");
    };
    for (int i = 0; i < 10; ++i) send_with(0);
    CHECK(host_objects() == before + 1);
    for (std::uint32_t label = 1; label < 1100; ++label) send_with(label);
    CHECK(pair.a.guest().wait_until([&] { return host_objects() == before + 1024; }));
  }
  CHECK(host_objects() == at_first);
}

TEST_CASE("the guest's addresses are on the netdev for as long as it has them", "[verbs]") {
  const std::string before = host_addresses();
  {
    const auto site = make_site();
    const Side side(*site, 0);
    must(side.guest().add_gid(2, gid_of("10.0.0.50")));
    must(side.guest().add_gid(3, gid_of("10.77.0.1")));  // the host's own
    CHECK_THAT(host_addresses(), Catch::Contains("10.0.0.1/32") && Catch::Contains("fd00::1/128") &&
                                     Catch::Contains("10.0.0.50/32"));
    must(side.guest().remove_gid(2));
    CHECK_THAT(host_addresses(), !Catch::Contains("10.0.0.50"));
  }
  CHECK(host_addresses() == before);
}

TEST_CASE("a GID is looked up in the host's table as it is now, from index 0", "[verbs]") {
  const Runtime runtime = must(create_runtime({{"log-level", "error"}}));
  std::string first;
  std::ifstream("/sys/class/infiniband/" + host_nic() + "/ports/1/gids/0") >> first;
  const auto machine = must(Machine::boot(
      runtime.get(), {.settings = {{"backend", "verbs"}}, .addresses = {"10.0.0.9", first}}));
  const Process process = must(Process::start(*machine->guest));
  const auto connects_from = [&](std::uint8_t index) {
    const auto qp = must(process.create_qp());
    return connect(*qp, address_of(*machine->guest, index), qp->number()).has_value();
  };
  const auto host_has = [&](const std::string& commands, bool wanted) {
    output_of(commands);
    return machine->guest->wait_until([&] { return connects_from(0) == wanted; });
  };

  CHECK(connects_from(1));
  CHECK_FALSE(connects_from(0));
  CHECK(host_has("ip address add 10.0.0.9/32 dev eth0", true));
  CHECK(host_has("ip address del 10.0.0.9/32 dev eth0 && ip address add 10.0.0.8/32 dev eth0",
                 false));
  CHECK(host_has("ip address add 10.0.0.9/32 dev eth0", true));
  output_of("ip address del 10.0.0.9/32 dev eth0 && ip address del 10.0.0.8/32 dev eth0");
}

TEST_CASE("capabilities are the lesser of the settings and the host's", "[verbs]") {
  const auto site = make_site();
  const Side side(*site, 0, {.settings = {{"dev-caps-max-qp", "100"}, {"dev-caps-max-sge", "64"}}});
  const abi::Capabilities& capabilities = as_pvrdma(side.guest()).capabilities();
  CHECK(capabilities.max_qp == 100);
  const auto of_nic = [](const std::string& field) {
    return std::stoull(output_of("ibv_devinfo -v | sed -n 's/.*" + field + "://p'"), nullptr, 0);
  };
  CHECK(capabilities.max_sge == std::bit_floor(std::min(of_nic("max_sge"), of_nic("max_sge_rd"))));
  CHECK(capabilities.max_sge < 64);
  CHECK(capabilities.max_cqe == std::min(std::bit_floor(of_nic("max_cqe")), 262'144ULL));
  CHECK(must(side.guest().query_port()).max_msg_sz == of_nic("max_msg_sz"));
  const std::uint32_t depth = capabilities.max_qp_wr;
  CHECK(side.process.create_qp({.send_depth = depth, .receive_depth = depth}));
}

}  // namespace verbena::conformance
