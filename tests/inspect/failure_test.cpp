// What the log and the inspector say of a request that has failed.

#include <nlohmann/json.hpp>

#include "tests/inspect/fixture.hpp"

namespace verbena::inspect {
namespace {

using Catch::Contains;

struct Failing : Inspected {
  explicit Failing(const Settings& more = {})
      : Inspected(with_model(more, GENERATE("pvrdma", "mlx5"))) {}

  static Settings with_model(Settings settings, const std::string& model) {
    settings.emplace_back("model", model);
    return settings;
  }

  std::string logged(std::string_view words) {
    const auto lines = log.until(words);
    return *std::ranges::find_if(lines,
                                 [&](const auto& line) { return line.find(words) != line.npos; });
  }
  /// b's line about a write that it refuses, which its inspector must repeat.
  std::string refusal_of(Remote target) {
    a.qps[0]->post(write_wr(0xabc, {a.mr->sge(0, 16)}, target));
    const std::string line = logged(": refused the write of 16 bytes");
    CHECK_THAT(line, Contains(fmt::format("remote address {:#x}, from QP {} at 10.0.0.1",
                                          target.address, a.qps[0]->number())));
    must(a.process.cq->wait());
    std::string cause = line.substr(line.find("10.0.0.1: ") + 10);
    CHECK_THAT(tree("b"), Contains(fmt::format("(rkey {:#x})", target.key)) && Contains(cause));
    CHECK_THAT(tree("a"), Contains("on b, says: " + cause));
    return cause;
  }
  std::string tree(const std::string& device) const {
    return to_tree(make_view(look(), {.device = device, .errors = true}));
  }
  nlohmann::json errors_of(const std::string& device, const Qp& qp) const {
    const std::string text = to_json(make_view(look(), {.device = device, .qp = qp.number()}));
    return nlohmann::json::parse(text)["devices"][0]["qps"][0]["recent_errors"];
  }
};

}  // namespace

TEST_CASE("each check of an rkey has words of its own") {
  Failing two;
  Tenant& b = two.b;
  const std::string region =
      fmt::format("the region of 4096 bytes at {:#x}", b.mr->remote().address);
  SECTION("a wrong key") {
    CHECK(two.refusal_of({b.mr->remote().address, b.mr->rkey() + 0x10'0000}) ==
          "the key names no valid region");
  }
  SECTION("a key that is gone") {
    must(b.mr->destroy());
    CHECK_THAT(two.refusal_of(b.mr->remote()), Contains("was deregistered"));
  }
  SECTION("past the end") {
    CHECK_THAT(two.refusal_of(b.mr->remote(4090)), Contains("it ends 10 bytes past " + region));
  }
  SECTION("before the start") {
    CHECK_THAT(two.refusal_of({b.mr->remote().address - 3, b.mr->rkey()}),
               Contains("it starts 3 bytes before " + region));
  }
  SECTION("a missing right") {
    const auto guarded = must(Mr::create(*b.process.pd, {.access = Access::remote_read}));
    CHECK_THAT(two.refusal_of(guarded->remote()),
               Contains("it needs remote write") && Catch::EndsWith("has remote read"));
  }
  SECTION("another PD") {
    const auto pd = must(Pd::create(*b.process.context));
    const auto foreign = must(Mr::create(*pd));
    CHECK_THAT(two.refusal_of(foreign->remote()),
               Contains(fmt::format("is in PD {}, and the queue in PD {}", pd->handle(),
                                    b.process.pd->handle())));
  }
}

TEST_CASE("the log has keys only if it is told to, and a page never has") {
  const bool logs_keys = GENERATE(false, true);
  Failing two(Settings{{"log-keys", logs_keys ? "true" : "false"}});
  two.a.qps[0]->post(write_wr(1, {two.a.mr->sge(0, 16)}, two.b.mr->remote(4090)));
  const std::string key = fmt::format("key {:#x})", two.b.mr->rkey());
  for (const auto* words : {"failed with remote_access", "refused the write"}) {
    CHECK((two.logged(words).find(key) != std::string::npos) == logs_keys);
  }
  CHECK_THAT(to_html(make_view(two.look(), {})), Contains("refused the write") && !Contains(key));
}

TEST_CASE("a bad SGE and a short receive point at their requests") {
  Failing two;
  Tenant& a = two.a;
  Tenant& b = two.b;
  SECTION("the second SGE of a send") {
    a.qps[0]->post(write_wr(1, {}, b.mr->remote()).unsignalled());
    a.qps[0]->post(send_wr(0xabc, {a.mr->sge(0, 8), a.mr->sge(4000, 100)}));
    must(a.process.cq->wait());
    const nlohmann::json error = two.errors_of("a", *a.qps[0]).at(0);
    const nlohmann::json& request = error["request"];
    CHECK(request["opcode"] == "send");
    CHECK((request["wr_id"] == "0xabc") != (request["queue_position"] == 1));
    CHECK(request["address"] == fmt::format("{:#x}", a.mr->sge(0, 8).address));
    CHECK(error["key_check"]["code"] == raw(Fault::out_of_bounds));
    CHECK(error["key_check"]["key"] == fmt::format("{:#x}", a.mr->lkey()));
    CHECK(error["key_check"]["region"]["length"] == 4096);
    CHECK_THAT(two.logged("failed with local_protection"), Contains("its SGE of 100 bytes"));
  }
  SECTION("a receive") {
    b.qps[0]->post(ReceiveWr{5, {b.mr->sge(0, 100)}});
    a.qps[0]->post(send_wr(1, {a.mr->sge(0, 200)}));
    CHECK_THAT(two.logged("failed with local_length"),
               Contains(fmt::format("of 100 bytes at {:#x}", b.mr->sge(0, 1).address)) &&
                   Contains("for a send of 200 bytes"));
  }
}

TEST_CASE("a QP keeps its last few errors, and cannot flood the log with them") {
  Failing two;
  Qp& qp = *two.a.qps[0];
  for (std::uint32_t length = 1; length <= 400; ++length) {
    must(qp.move_to(QpState::reset));
    must(connect(qp, two.b.address(), two.b.qps[0]->number()));
    qp.post(send_wr(1, {two.a.mr->sge(4096, length)}));
    must(two.a.process.cq->wait());
  }
  const nlohmann::json errors = two.errors_of("a", qp);
  REQUIRE(errors.size() == 4);
  CHECK(errors[3]["request"]["length"] == 400);
  CHECK(two.log.until("too many log lines").size() < 400);
}

TEST_CASE("the sanitizer's findings reach the log and the inspector, and outlive their QP") {
  Failing two(Settings{{"sanitize", "on"}});
  Tenant& a = two.a;
  for (int i = 0; i < 3; ++i) {
    must(a.qps[0]->move_to(QpState::reset));
    must(connect(*a.qps[0], two.b.address(), two.b.qps[0]->number()));
    a.qps[0]->post(send_wr(1, {a.mr->sge(4096, 1)}));
    must(a.process.cq->wait());
  }
  a.qps.clear();
  const auto lines = two.log.until("a: sanitizer: out-of-bounds happened 3 times");
  CHECK(std::ranges::count(
            lines, "a: sanitizer: error: out-of-bounds: a request went outside its region") == 1);
  CHECK_THAT(two.tree("a"), Contains("sanitizer  3 times") && Contains("error: out-of-bounds"));
  const auto json = nlohmann::json::parse(to_json(make_view(two.look(), {.device = "a"})));
  CHECK(json["devices"][0]["findings"].at(0)["count"] == 3);
}

TEST_CASE("an Ethernet port is drawn, and is left out of the answer to an old inspector") {
  const Inspected two(Settings{{"model", "mlx5"}});
  CHECK_THAT(to_dot(make_view(two.look(), {})), Contains("Ethernet port"));
  CHECK(two.look({60'000}).devices[0].report->ports.empty());
}

}  // namespace verbena::inspect
