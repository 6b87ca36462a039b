// `verbena capture` on a runtime in this process. tshark reads the files.

#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "tests/backend/roce/bystander.hpp"
#include "tests/backend/roce/network.hpp"
#include "tests/conformance/fixture.hpp"
#include "tests/daemon/daemon_process.hpp"

namespace verbena::conformance {
namespace {

using Rows = std::vector<std::string>;

const Settings on_roce{{"backend", "roce"}};

std::string socket_path() {
  return std::filesystem::temp_directory_path() / fmt::format("verbena-test-{}.sock", ::getpid());
}

/// Devices a, b and c, on two workers. On `roce`, b is in another process.
class CapturedSite : public Site {
 public:
  CapturedSite() {
    [[maybe_unused]] static const bool has_wire = (roce_test::add_wire(), true);
    runtime_ = must(create_runtime({{"workers", "2"},
                                    {"log-level", "error"},
                                    {"control-socket", socket_path()},
                                    {"allow-capture", "true"}}));
  }

  std::unique_ptr<Machine> boot(unsigned index, MachineOptions options) override {
    const bool on_wire = std::ranges::count(options.settings, on_roce.front()) > 0;
    options = roce_test::on_wire(index, std::move(options));
    if (on_wire && index == 1) return roce_test::boot_in_second_process(options);
    if (!on_wire) options.settings.emplace_back("backend", "local");
    options.settings.emplace_back("name", std::string(1, static_cast<char>('a' + index)));
    return must(Machine::boot(runtime_.get(), options));
  }

 private:
  Runtime runtime_;
};

Rows output_of(const std::string& command) {
  FILE* pipe = ::popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  Rows rows(1);
  for (int next = 0; (next = std::fgetc(pipe)) != EOF;) {
    next == '\n' ? void(rows.emplace_back()) : rows.back().push_back(static_cast<char>(next));
  }
  rows.pop_back();
  REQUIRE(::pclose(pipe) == 0);
  return rows;
}

class Capture {
 public:
  explicit Capture(Rows flags = {}) : process_(folder_, with_usual(std::move(flags))) {
    process_.log.next_with("verbena: capturing");
  }

  test::Verbena& process() { return process_; }
  std::string file() const { return folder_ / "out.pcapng"; }

  /// Returns how many packets it has captured, and lost.
  std::pair<std::uint64_t, std::uint64_t> finish(int signal = SIGINT) {
    process_.signal(signal);
    std::istringstream summary(process_.log.next_with("packets captured"));
    REQUIRE(process_.exit_status() == 0);
    std::pair<std::uint64_t, std::uint64_t> counts;
    std::string word;
    REQUIRE(summary >> word >> counts.first >> word >> word >> counts.second);
    return counts;
  }

  /// One for each packet, with commas between its fields.
  Rows fields(const Rows& names, const std::string& filter = "frame") const {
    std::string command =
        fmt::format("tshark -r '{}' -o ip.check_checksum:TRUE -Y '{}' -T fields -E separator=,",
                    file(), filter);
    for (const std::string& name : names) command += " -e " + name;
    return output_of(command);
  }

 private:
  static Rows with_usual(Rows flags) {
    flags.insert(flags.begin(), {"capture", "--socket", socket_path(), "-w", "out.pcapng"});
    return flags;
  }

  test::Scratch folder_;
  test::Verbena process_;
};

std::string hex_of(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte each : bytes) text += fmt::format("{:02x}", raw(each));
  return text;
}

/// tshark leaves out a frame that it finds fault with.
const std::string sound = "infiniband && !_ws.malformed && !(_ws.expert.severity >= warning)";

}  // namespace

const Traits& backend_traits() {
  static const Traits traits;
  return traits;
}

std::unique_ptr<Site> make_site() { return std::make_unique<CapturedSite>(); }

TEST_CASE("on local, a capture has the packets that a NIC would have sent", "[both-models]") {
  Connected pair({}, {.psn = 0xff'fffe});
  Side& a = pair.a;
  Side& b = pair.b;
  const Bytes message = pattern(2500);
  a.mr->write(0, message);
  b.mr->write(4096, message);
  b.mr->as<std::uint64_t>(8192) = 42;
  b.receive(1, {b.sge(0, 4096)});
  Capture capture;
  for (const SendWr& wr :
       {send_wr(2, {a.sge(0, 2500)}).with_immediate(7),
        write_wr(2, {a.sge(0, 1025)}, b.mr->remote()),
        read_wr(2, {a.sge(4096, 2500)}, b.mr->remote(4096)),
        fetch_add_wr(2, a.sge(8192, 8), b.mr->remote(8192), 1), write_wr(2, {}, b.mr->remote())}) {
    a.post(wr);
    a.expect(2);
  }
  a.post(write_wr(3, {a.sge(0, 8)}, {0, 0xbad}));
  a.expect(3, Fault::peer_refused_access);
  CHECK(capture.finish() == std::pair<std::uint64_t, std::uint64_t>{17, 0});

  const Rows packets = capture.fields(
      {"ip.src", "infiniband.bth.opcode", "infiniband.bth.psn", "infiniband.reth.dmalen",
       "infiniband.aeth.syndrome", "infiniband.aeth.msn", "infiniband.atomicacketh.origremdt"},
      sound);
  CHECK(packets == Rows{"10.0.0.1,0,16777214,,,,", "10.0.0.1,1,16777215,,,,", "10.0.0.1,3,0,,,,",
                        "10.0.0.2,17,0,,31,1,", "10.0.0.1,6,1,1025,,,", "10.0.0.1,8,2,,,,",
                        "10.0.0.2,17,2,,31,2,", "10.0.0.1,12,3,2500,,,", "10.0.0.2,13,3,,31,3,",
                        "10.0.0.2,14,4,,,,", "10.0.0.2,15,5,,31,3,", "10.0.0.1,20,6,,,,",
                        "10.0.0.2,18,6,,31,4,42", "10.0.0.1,10,7,0,,,", "10.0.0.2,17,7,,31,5,",
                        "10.0.0.1,10,8,8,,,", "10.0.0.2,17,8,,98,5,"});
  const Rows middles =
      capture.fields({"udp.payload"}, "infiniband.bth.opcode == 1 || infiniband.bth.opcode == 14");
  REQUIRE(middles.size() == 2);
  for (const std::string& packet : middles) {
    CHECK_THAT(packet, Catch::Contains(hex_of(std::span(message).subspan(1024, 1024))));
  }
  CHECK(output_of(VERBENA_ICRC_JUDGE " " + capture.file()) == Rows{"17"});
}

TEST_CASE("a capture shows each try that found no receive, or no peer") {
  Pair pair;
  const auto stray = must(pair.a.process.create_qp());
  must(connect(*pair.a.qp, *pair.b.qp,
               {.gid_index = ipv6_index, .rnr_retry = 1, .min_rnr_timer = 3, .psn = 5}));
  must(connect(*stray, {gid_of("10.0.0.9")}, 9, {.timeout = 8, .retry_count = 1, .psn = 6}));
  Capture capture;
  pair.a.post(send_wr(1));
  pair.a.expect(1, Fault::peer_has_no_receive);
  REQUIRE(stray->post(send_wr(2)));
  pair.a.expect(2, Fault::peer_silent);
  capture.finish();
  CHECK(capture.fields({"ipv6.dst", "ip.dst", "infiniband.bth.psn", "infiniband.aeth.syndrome"}) ==
        Rows{"fd00::2,,5,", "fd00::1,,5,35", "fd00::2,,5,", "fd00::1,,5,35", ",10.0.0.9,6,",
             ",10.0.0.9,6,"});
}

TEST_CASE("unreliable packets are captured, and get no answer", "[both-models]") {
  Datagrams pair;
  Capture capture;
  pair.a.post(pair.to_b(send_wr(1, {pair.a.sge(0, 9)})));
  pair.a.expect(1);
  Rows wanted{"100,0,0x0000000011223344"};
  if (!is_pvrdma()) {
    const auto from = must(pair.a.process.create_qp({QpType::uc}));
    const auto to = must(pair.b.process.create_qp({QpType::uc}));
    must(connect(*from, *to));
    REQUIRE(from->post(write_wr(2, {pair.a.sge(0, 1500)}, pair.b.mr->remote())));
    pair.a.expect(2);
    wanted.insert(wanted.end(), {"38,0,", "40,0,"});
  }
  capture.finish();
  CHECK(capture.fields({"infiniband.bth.opcode", "infiniband.bth.a", "infiniband.deth.q_key"}) ==
        wanted);
}

TEST_CASE("tshark reads a captured MAD as the connection manager's") {
  Pair pair({.privilege = Privilege::kernel, .cq_entries = 1024});
  Side& a = pair.a;
  a.mr = must(Mr::create_dma(a.pd()));
  a.qp = must(create_gsi(a.pd(), a.cq()));
  Bytes ready_to_use(mad_size);
  std::memcpy(ready_to_use.data(), "\1\7\2\3", 4);
  ready_to_use[17] = std::byte{0x14};
  ready_to_use[27] = std::byte{0x55};
  a.mr->write(0, ready_to_use);
  Capture capture;
  a.post(send_wr(1, {a.sge(0, mad_size)}).to(pair.b.address(), raw(QpNumber::gsi), gsi_qkey));
  a.expect(1);
  capture.finish();
  CHECK(capture.fields({"infiniband.cm.rtu.localcommid"}, sound) == Rows{"0x00000055"});
}

TEST_CASE("captures keep what their filters and snap lengths say, each packet once") {
  Connected pair;
  const Side c(*pair.site, 2);
  const auto second = must(pair.a.process.create_qp());
  must(connect(*second, *c.qp));
  Capture of_b({"--device", "b"});
  Capture of_second({"--device", "a", "--qp", std::to_string(second->number())});
  Capture short_ones({"--snap-length", "61"});
  Capture first_only({"--count", "1"});
  const test::Scratch folder;
  test::Verbena fifth(folder, {"capture", "--socket", socket_path(), "-w", "/dev/null"});
  fifth.log.next_with("4 captures are running");
  CHECK(fifth.exit_status() == 1);

  pair.a.post(write_wr(1, {pair.a.sge(0, 100)}, pair.b.mr->remote()));
  pair.a.expect(1);
  c.post(write_wr(2, {c.sge(0, 200)}, pair.a.mr->remote()));
  c.expect(2);
  for (Capture* capture : {&of_b, &of_second, &short_ones}) capture->finish(SIGTERM);
  CHECK(first_only.finish(0).first == 1);
  CHECK(of_b.fields({"ip.src"}) == Rows{"10.0.0.1", "10.0.0.2"});
  CHECK(of_second.fields({"ip.src"}) == Rows{"10.0.0.3", "10.0.0.1"});
  CHECK(short_ones.fields({"frame.cap_len", "frame.len"}) ==
        Rows{"61,174", "61,62", "61,274", "61,62"});
}

TEST_CASE("a reader that has stopped holds no guest up, and its losses are counted") {
  constexpr std::uint64_t writes = 80;
  Connected pair({.mr = {.length = mebibyte}}, {.mtu = Mtu::bytes_4096});
  Capture capture;
  capture.process().pause();
  for (std::uint64_t id = 0; id < writes; ++id) {
    pair.a.post(write_wr(id, {pair.a.sge(0, mebibyte)}, pair.b.mr->remote()));
    pair.a.expect(id);
  }
  capture.process().signal(SIGCONT);
  const auto [captured, lost] = capture.finish();
  CHECK(lost > 0);
  CHECK(captured + lost == writes * (mebibyte / 4096 + 1));
  CHECK(output_of("capinfos -T -r -c -M " + capture.file() + " | cut -f2") ==
        Rows{std::to_string(captured)});
}

TEST_CASE("a capture ends whole when its runtime does") {
  auto pair = std::make_unique<Connected>();
  Capture capture;
  pair->expect_traffic();
  pair.reset();
  CHECK(capture.finish(0).first == 2);
}

TEST_CASE("on roce, a capture has the frames that the kernel puts on the wire") {
  const std::uint8_t gid_index = GENERATE(ipv4_index, ipv6_index);
  Connected pair({.settings = on_roce}, {.gid_index = gid_index, .timeout = 20});
  // The kernel then cuts up and sums a's trains. Those of b arrive whole.
  const roce_test::Arrangement no_offload("ethtool -K wire0 tx off >/dev/null",
                                          "ethtool -K wire0 tx on >/dev/null");
  const auto watcher = roce_test::Bystander::beside("wire1");
  Capture capture({"--qp", std::to_string(pair.a.qp->number())});
  Capture other({"--qp", "999"});
  pair.a.mr->write(0, pattern(9000));
  pair.a.post(write_wr(1, {pair.a.sge(0, 9000)}, pair.b.mr->remote()));
  pair.a.expect(1);
  pair.a.post(read_wr(2, {pair.a.sge(0, 9000)}, pair.b.mr->remote()));
  pair.a.expect(2);
  CHECK(other.finish().first == 0);
  const std::uint64_t count = capture.finish().first;

  Rows sent;
  for (const roce_test::Frame& frame : watcher.take()) {
    if (frame[11] == std::byte{1}) sent.push_back(hex_of(frame));
  }
  CHECK(sent.size() == 10);
  CHECK(sent == output_of(fmt::format("tshark -r '{}' -Y 'eth.src == 02:00:00:00:00:01' -T ek -x | "
                                      "grep -oP '\"frame_raw\":\"\\K[0-9a-f]+'",
                                      capture.file())));
  CHECK(capture.fields({"infiniband.bth.opcode"}, "infiniband.bth.opcode in {13..15}") ==
        Rows{"13", "14", "14", "14", "14", "14", "14", "14", "15"});
  if (gid_index != ipv4_index) return;
  CHECK(output_of(VERBENA_ICRC_JUDGE " " + capture.file()) == Rows{std::to_string(count)});
}

}  // namespace verbena::conformance
