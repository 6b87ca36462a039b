#include "adapter/control/protocol.hpp"

#include <numeric>

#include "tests/catch.hpp"

namespace verbena::control {
namespace {

std::string on_the_wire(std::string_view hex) {
  std::string bytes = "verbena control 1\n";
  for (; !hex.empty(); hex.remove_prefix(2)) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16));
  }
  return bytes;
}

Request sample_request() {
  return {.patience_ms = 600'000,
          .trace = TraceScope{.on = true, .qp = QpNumber{300}},
          .traced_device = "caf\xc3\xa9"};
}

Traffic traffic_from(std::uint64_t next) {
  Traffic t;
  for (auto* count :
       {&t.sends, &t.writes, &t.reads, &t.atomics, &t.receives, &t.bytes_sent, &t.bytes_received,
        &t.receive_buffers, &t.receive_buffer_bytes, &t.mads_sent, &t.mads_received, &t.completions,
        &t.missing_completions, &t.backend_polls, &t.retries, &t.rnr_retries, &t.dropped}) {
    *count = next++;
  }
  std::iota(t.errors.begin(), t.errors.end(), next);
  return t;
}

Gid gid_from(std::uint8_t first) {
  Gid gid;
  std::iota(gid.bytes.begin(), gid.bytes.end(), first);
  return gid;
}

// No two numbers are equal, and neighbouring flags differ, so that no two fields can swap unseen.
Snapshot sample_snapshot() {
  const QpReport qp{.actor = {.answered = true, .mailbox_depth = 10, .messages = 11},
                    .spec = {.handle = QpHandle{12},
                             .number = QpNumber{13},
                             .type = QpType::rc,
                             .uses_srq = false,
                             .context = ContextHandle{14},
                             .pd = PdHandle{15},
                             .send_cq = CqHandle{16},
                             .receive_cq = CqHandle{17},
                             .srq = SrqHandle{18},
                             .max_sends = 19,
                             .max_receives = 20},
                    .attributes = {.state = QpState::error,
                                   .path_mtu = Mtu::bytes_4096,
                                   .receive_psn = 21,
                                   .send_psn = 22,
                                   .peer = QpNumber{23},
                                   .path = {.source = gid_from(120), .destination = gid_from(240)}},
                    .pending_sends = 24,
                    .pending_receives = 25,
                    .stall = Stall::source_gid_gone,
                    .last_fault = Fault::cq_failed,
                    .traffic = traffic_from(300)};
  const CqReport cq{.actor = {.answered = false, .mailbox_depth = 26, .messages = 27},
                    .handle = CqHandle{28},
                    .capacity = 29,
                    .depth = 30,
                    .armed = true,
                    .failed = false,
                    .traffic = traffic_from(400)};
  const SrqReport srq{.actor = {.answered = false, .mailbox_depth = 31, .messages = 32},
                      .handle = SrqHandle{33},
                      .capacity = 34,
                      .pending_receives = 35,
                      .limit = 36,
                      .failed = true};
  const DeviceReport report{
      .actor = {.answered = true, .mailbox_depth = 37, .messages = 38},
      .adapter = {.actor = {.answered = false, .mailbox_depth = 39, .messages = 40},
                  .active = true,
                  .commands = 41,
                  .failed_commands = 42,
                  .interrupts = 43,
                  .guest_polls = 44,
                  .backlog = 45},
      .limits = {.max_qp = 46,
                 .max_cq = 47,
                 .max_mr = 48,
                 .max_pd = 49,
                 .max_srq = 50,
                 .max_uar = 51,
                 .max_gids = 52,
                 .max_host_memory = 53},
      .contexts = 54,
      .pds = 55,
      .mrs = 56,
      .host_memory_bytes = 57,
      .gids = {{.index = 58, .gid = gid_from(100)}},
      .qps = {qp},
      .cqs = {cq},
      .srqs = {srq},
      .other_traffic = traffic_from(500)};
  const TracedMessage message{.unix_ns = 59,
                              .actor = {.kind = ActorKind::cq, .number = 60},
                              .message = "Doorbell",
                              .mailbox_depth = 61};
  return {.pid = UINT32_MAX,
          .uptime_ns = UINT64_MAX,
          .workers = {{true}, {false}},
          .devices = {
              {.label = {.name = "a", .backend = "roce", .fabric = "eth0", .worker = WorkerId{62}},
               .report = std::make_shared<DeviceReport>(report),
               .trace = Trace{.scope_changed = false, .messages = {message}}},
              {.label = {.name = "silent", .backend = "local", .worker = WorkerId{63}}}}};
}

// What the released encoder of version 1 makes of the samples. Never remake these with a newer one.
const std::string released_request = on_the_wire("c0cf24010101ac0205636166c301a901");
const std::string released_snapshot = on_the_wire(
    "ffffffff0fffffffffffffffffff0102010002016104726f636504657468303e0101252600272801292a2b2c2d2e"
    "2f32303133343536373839013a6465666768696a6b6c6d6e6f7071727301010a0b0c0d02000e0f10111213140605"
    "15161778797a7b7c7d7e7f80018101820183018401850186018701f001f101f201f301f401f501f601f701f801f9"
    "01fa01fb01fc01fd01fe01ff0118190341ac02ad02ae02af02b002b102b202b302b402b502b602b702b802b902ba"
    "02bb02bc02bd02be02bf02c002c102c202c302c402c502c602c702c802c902ca02cb02cc02cd02ce02cf02d002d1"
    "02d20201001a1b1c1d1e010090039103920393039403950396039703980399039a039b039c039d039e039f03a003"
    "a103a203a303a403a503a603a703a803a903aa03ab03ac03ad03ae03af03b003b103b203b303b403b503b6030100"
    "1f202122232401f403f503f603f703f803f903fa03fb03fc03fd03fe03ff03800481048204830484048504860487"
    "04880489048a048b048c048d048e048f0490049104920493049404950496049704980499049a040100013b043c08"
    "446f6f7262656c6c3d0673696c656e74056c6f63616c003f0000");

}  // namespace

TEST_CASE("a request has the released bytes") {
  CHECK(encode(sample_request()) == released_request);
  CHECK(encode(decode_request(released_request).value()) == released_request);
  CHECK(encode(Request{}) == on_the_wire("e8070000"));
}

TEST_CASE("details are only in the answer to a request for them") {
  Snapshot snapshot = sample_snapshot();
  DeviceReport& report = *snapshot.devices[0].report;
  report.ports = {{.link_up = true, .frames_missed = 7}};
  report.findings = {{.name = "stale-key", .count = 8}};
  const KeyRefusal refusal{.use = {.key = MemoryKey{9}, .access = Access::remote_read}};
  report.qps[0].failures = {
      {.request = RequestFacts{.wr_id = UINT64_MAX}, .key = refusal, .nic = NicVerdict{22, 0x88}}};
  CHECK(encode(snapshot) == released_snapshot);
  CHECK(!decode_request(released_request)->detailed);

  CHECK(decode_request(encode(Request{.detailed = true}))->detailed);
  snapshot.detailed = true;
  const std::string bytes = encode(snapshot);
  const Snapshot read = decode_snapshot(bytes).value();
  CHECK(read.devices[0].report->ports.at(0).frames_missed == 7);
  CHECK(read.devices[0].report->findings.at(0).count == 8);
  CHECK(read.devices[0].report->qps[0].failures.at(0).key->use.access == Access::remote_read);
  CHECK_THAT(describe(read.devices[0].report->qps[0].failures.at(0), Keys::hidden),
             Catch::EndsWith("(the host's NIC gave status 22, vendor error 0x88)"));
  CHECK(encode(read) == bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK(!decode_snapshot(bytes.substr(0, size)));
}

TEST_CASE("a snapshot has the released bytes") {
  CHECK(encode(sample_snapshot()) == released_snapshot);
  CHECK(encode(decode_snapshot(released_snapshot).value()) == released_snapshot);
}

TEST_CASE("a request that is cut short or goes on is refused") {
  for (std::size_t size = 0; size < released_request.size(); ++size) {
    CHECK(!decode_request(released_request.substr(0, size)));
  }
  CHECK(!decode_request(released_request + '\0'));
}

TEST_CASE("a false length is refused") {
  const std::string huge = "808080808080808040";  // 2^62
  CHECK(!decode_request(on_the_wire("0000" + huge + "61")));
  CHECK(!decode_snapshot(on_the_wire("0000" + huge + "0100")));
}

TEST_CASE("a number that is too long for its field is refused") {
  CHECK(decode_snapshot(on_the_wire("ffffffff0f000000")));
  CHECK(!decode_snapshot(on_the_wire("8080808010000000")));
  CHECK(!decode_snapshot(on_the_wire("8080808080808080808000000000")));
}

TEST_CASE("a patience, a QP state or an MTU beyond the last is refused") {
  CHECK(!decode_request(encode(Request{.patience_ms = max_patience_ms + 1})));
  const Snapshot snapshot = sample_snapshot();
  QpAttributes& attributes = snapshot.devices[0].report->qps[0].attributes;
  SECTION("state") { attributes.state = QpState{7}; }
  SECTION("MTU") { attributes.path_mtu = Mtu{6}; }
  CHECK(!decode_snapshot(encode(snapshot)));
}

}  // namespace verbena::control
