#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

MachineOptions machine_options(const SideOptions& options) {
  Settings settings = options.settings;
  if (!is_pvrdma()) settings.insert(settings.begin(), {"model", "mlx5"});
  return {.settings = settings,
          .guest = {.model = is_pvrdma() ? ModelKind::pvrdma : ModelKind::mlx5,
                    .ram_size = 2048 * mebibyte / backend_traits().slowness / page_size * page_size,
                    .patience = default_patience * backend_traits().slowness},
          .callbacks = options.callbacks};
}

SideOptions for_datagrams(SideOptions options) {
  options.qp.type = QpType::ud;
  return options;
}

}  // namespace

bool is_pvrdma() {
  const char* model = std::getenv("VERBENA_TEST_MODEL");
  return model == nullptr || model != std::string_view("mlx5");
}

Bytes pattern(std::size_t length, std::uint32_t seed) {
  Bytes bytes(length);
  std::byte* next = bytes.data();
  for (std::size_t i = 0; i < length; ++i) {
    seed = seed * 1'664'525 + 1'013'904'223;
    next[i] = static_cast<std::byte>(seed >> 24 | 1);
  }
  return bytes;
}

Gid gid_of(std::string_view text) { return must(Gid::parse(text)); }

Side::Side(Site& site, unsigned index, const SideOptions& options)
    : machine(site.boot(index, machine_options(options))),
      process(must(Process::start(guest(), options.cq_entries, options.privilege))),
      mr(must(Mr::create(pd(), options.mr))),
      qp(must(process.create_qp(options.qp))) {}

void Side::post(const SendWr& wr) const { REQUIRE(qp->post(wr)); }

void Side::receive(std::uint64_t id, const Sges& sges) const {
  REQUIRE(qp->post(ReceiveWr{id, sges}));
}

abi::Cqe expect_completion(Cq& cq, std::uint64_t id, Fault fault) {
  INFO("waiting for request " << id << ": " << describe(fault));
  const Result<abi::Cqe> cqe = cq.wait();
  REQUIRE(cqe.has_value());
  INFO("the vendor code says: " << describe(static_cast<Fault>(cqe->vendor_err)));
  REQUIRE(cqe->wr_id == id);
  REQUIRE(cqe->status == raw(status_of(fault)));
  if (backend_traits().own_responder) CHECK(cqe->vendor_err == raw(fault));
  return *cqe;
}

abi::Cqe Side::expect(std::uint64_t id, Fault fault) const {
  return expect_completion(cq(), id, fault);
}

void Side::settle() const {
  if (qp && qp->alive()) must(qp->query());
  stats();
  stats();
}

void Side::expect_no_completion() const {
  settle();
  CHECK(cq().waiting() == 0);
}

void Side::expect_event(AsyncEvent type, const Object& source) {
  const Event wanted{type, source.handle()};
  const bool came = guest().wait_until([&] {
    for (const Event& event : guest().take_events()) events_.push_back(event);
    const auto found = std::find(events_.begin(), events_.end(), wanted);
    if (found == events_.end()) return false;
    events_.erase(found);
    return true;
  });
  INFO("waiting for event " << int{raw(type)});
  for (const Event& other : events_) UNSCOPED_INFO("got event " << int{raw(other.type)});
  REQUIRE(came);
}

void Side::expect_no_event() {
  settle();
  for (const Event& event : guest().take_events()) events_.push_back(event);
  for (const Event& event : events_) UNSCOPED_INFO("got event " << int{raw(event.type)});
  CHECK(events_.empty());
}

void Side::expect_state(QpState state) const {
  guest().wait_until([&] { return must(qp->query()).state == raw(state); });
  REQUIRE(must(qp->query()).state == raw(state));
}

void Side::expect_count(std::uint64_t verbena_stats::*counter, std::uint64_t least) const {
  REQUIRE(guest().wait_until([&] { return stats().*counter >= least; }));
}

void Pair::expect_traffic() {
  const Bytes message = pattern(64, ++messages_);
  a.mr->write(0, message);
  b.receive(901, {b.sge(0, 64)});
  a.post(send_wr(902, {a.sge(0, 64)}));
  b.expect(901);
  a.expect(902);
  CHECK(b.holds(0, message));
}

Datagrams::Datagrams(SideOptions options) : Pair(for_datagrams(std::move(options))) {
  must(open_datagrams(*a.qp, test_qkey));
  must(open_datagrams(*b.qp, test_qkey));
}

void check_network_header(const Bytes& header, const Gid& source, const Gid& destination) {
  REQUIRE(header.size() == network_header_size);
  const auto at = [&](std::size_t offset) { return std::to_integer<unsigned>(header[offset]); };
  const auto has = [&](std::size_t offset, const Gid& gid, std::size_t length) {
    return std::memcmp(&header[offset], &gid.bytes[gid.bytes.size() - length], length) == 0;
  };
  constexpr unsigned udp = 17;
  if (!source.is_ipv4()) {
    CHECK(at(0) >> 4 == 6);
    CHECK(at(6) == udp);
    CHECK(has(8, source, 16));
    CHECK(has(24, destination, 16));
    return;
  }
  CHECK(std::count(header.begin(), header.begin() + 20, std::byte{}) == 20);
  CHECK(at(20) == 0x45);
  CHECK(at(29) == udp);
  CHECK(has(32, source, 4));
  CHECK(has(36, destination, 4));
  if (!backend_traits().own_responder) return;  // Linux rxe leaves it out within one host
  unsigned sum = 0;
  for (std::size_t offset = 20; offset < 40; offset += 2) sum += at(offset) << 8 | at(offset + 1);
  CHECK(sum % 0xffff == 0);
}

void expect_no_objects(const Machine& machine) {
  machine.guest->wait_until([&] { return machine.stats().actors == 0; });
  const verbena_stats stats = machine.stats();
  CHECK(stats.actors == 0);
  CHECK(stats.contexts + stats.pds + stats.mrs == 0);
  CHECK(stats.cqs + stats.srqs + stats.qps == 0);
  CHECK(stats.pending_sends + stats.pending_receives == 0);
  CHECK(stats.host_memory_bytes <= machine.guest->probe_bytes());
}

}  // namespace verbena::conformance
