#include <sys/socket.h>

#include <future>

#include "actors/runtime/trace_ring.hpp"
#include "adapter/control/server.hpp"
#include "base/fence.hpp"
#include "tests/inspect/fixture.hpp"

namespace verbena::inspect {

TEST_CASE_METHOD(Inspected, "the socket is its owner's, and is not taken over") {
  CHECK(std::filesystem::status(socket).permissions() == std::filesystem::perms{0600});
  const auto rival = create_runtime({{"control-socket", socket}});
  REQUIRE(!rival);
  CHECK_THAT(rival.error().message, Catch::Contains("already listens"));
  CHECK(look().devices.size() == 2);
}

TEST_CASE_METHOD(Inspected, "silent, deaf and garbled clients hold nobody up") {
  const std::vector<std::string> openings{"", "hello", std::string(10'000, 'x'),
                                          control::encode(control::Request{})};
  std::vector<UniqueFd> clients;
  for (std::size_t i = 0; i < 4 * control::Server::max_clients; ++i) {
    const int fd = clients.emplace_back(must(connect_unix(socket))).get();
    const std::string& opening = openings[i % openings.size()];
    ::send(fd, opening.data(), opening.size(), MSG_NOSIGNAL);
    if (i % 3 == 0) ::shutdown(fd, SHUT_WR);
  }
  exchange(a, b);
  CHECK(look().devices[0].report->total_traffic().bytes_sent == page_size);
}

TEST_CASE_METHOD(Inspected, "a snapshot that is cut short anywhere is refused") {
  const std::string whole = control::encode(look());
  CHECK(control::encode(must(control::decode_snapshot(whole))) == whole);
  std::size_t accepted = 0;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    accepted += control::decode_snapshot(whole.substr(0, size)) ? 1 : 0;
  }
  CHECK(accepted == 0);
}

TEST_CASE_METHOD(Inspected, "a stuck worker is shown as such, beside one that answers") {
  log.hold(true);
  const Fence release([this] { log.hold(false); });
  a.qps[0]->post(send_wr(1, {{0, 8, 0xbad}}));
  log.until("a: QP 2: ");
  control::Snapshot snapshot;
  do snapshot = look({50});
  while (!snapshot.workers[1].answered || !snapshot.devices[1].report);
  CHECK(!snapshot.workers[0].answered);
  CHECK(!snapshot.devices[0].report);
  const View view = make_view(snapshot, {});
  CHECK_THAT(to_tree(view), Catch::Contains("did not answer in time: its worker is stuck"));
  CHECK_THAT(to_prometheus(view, false), Catch::Contains("verbena_device_up{device=\"a\"} 0\n"));
  CHECK_THAT(to_json(view), Catch::Contains("\"kind\":\"no_answer\""));
  log.hold(false);
  expect(*a.qps[0], "the key names no valid region");
}

TEST_CASE_METHOD(Inspected, "devices come and go, and traffic flows, under an inspector") {
  auto churn = std::async(std::launch::async, [this] {
    for (int round = 0; round < 40; ++round) {
      Tenant visitor(runtime.get(), "a", "10.0.0.3");
      visitor.add_qp();
      exchange(a, b);
    }
  });
  std::size_t faults = 0;
  while (churn.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    const control::Snapshot snapshot = look();
    for (const auto& device : snapshot.devices) faults += device.report ? 0 : 1;
    faults += snapshot.devices.size() > 2 && snapshot.devices[2].label.name != "a#2" ? 1 : 0;
    look({60'000, TraceScope{.on = true}});
  }
  churn.get();
  CHECK(faults == 0);
  CHECK(look().devices.size() == 2);
  CHECK(look().devices[0].report->total_traffic().sends == 40);
}

TEST_CASE_METHOD(Inspected, "the trace is off until asked for, bounded, and can follow one QP") {
  const auto trace = [&](TraceScope scope) {
    return look({60'000, scope, "a"}).devices[0].trace.value().messages;
  };
  exchange(a, b);
  CHECK(trace({.on = true, .qp = QpNumber{2}}).empty());
  exchange(a, b);
  const auto messages = trace({.on = true});
  REQUIRE(messages.size() >= 2);
  CHECK(messages.front().message == "Doorbell");
  CHECK(messages.back().message == "LocalReply");
  CHECK(messages.front().unix_ns < messages.back().unix_ns);
  for (const auto& each : messages) CHECK(each.actor.kind == ActorKind::qp);

  for (int i = 0; i < 1500; ++i) exchange(a, b);
  const auto full = trace({});
  CHECK(full.size() == TraceRing::capacity - 1);
  CHECK(std::is_sorted(full.begin(), full.end(),
                       [](const auto& x, const auto& y) { return x.unix_ns < y.unix_ns; }));
  exchange(a, b);
  CHECK(trace({}).empty());
}

TEST_CASE_METHOD(Inspected, "a guest cannot flood the log, nor silence another") {
  const auto start = std::chrono::steady_clock::now();
  std::size_t refused = 0;
  for (int i = 0; i < 3000; ++i) refused += a.qps[0]->move_to(QpState::init) ? 0 : 1;
  CHECK(refused == 3000);
  b.qps[0]->post(send_wr(1, {{0, 8, 0xbad}}));
  log.until("a: too many log lines");
  const auto lines = log.until("b: QP 2: the send (wr_id 0x1) of 8 bytes at 0x0 failed");
  const std::size_t periods =
      2 + (std::chrono::steady_clock::now() - start) / std::chrono::seconds(10);
  CHECK(lines.size() <= 101 * periods + 1);
  for (const std::string& line : lines) CHECK((line.starts_with("a: ") || line.starts_with("b: ")));
}

}  // namespace verbena::inspect
