// One connection among many, or beside a heavy one.

#include <malloc.h>
#include <optional>

#include <ctime>
#include <fstream>
#include <thread>

#include "tools/bench/tests.hpp"

namespace verbena::bench {
namespace {

using driver::must;

constexpr std::size_t small_message = 8;

/// This process's own memory. Guest RAM is a shared file, and so is left out.
double anonymous_bytes() {
  ::malloc_trim(0);
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "RssAnon:") {
  }
  double kibibytes = 0;
  if (!(status >> kibibytes)) throw std::runtime_error("/proc/self/status has no RssAnon");
  return kibibytes * 1024;
}

/// One busy connection, and idle QPs in RTS on the same two devices.
struct IdleQps {
  IdleQps(const Setup& setup, std::size_t count)
      : qps(count), rig(setup), busy(rig, {small_message}) {
    const double before = anonymous_bytes();
    idle.emplace(rig, ChannelShape{.connections = (qps + 1) / 2, .depth = 32});
    bytes_per_qp = (anonymous_bytes() - before) / static_cast<double>(qps);
  }
  ~IdleQps() {
    // Far quicker than a command for each QP.
    for (const auto& machine : rig.machines) machine->guest->remove();
  }

  std::size_t qps;
  Rig rig;
  Channel busy;
  std::optional<Channel> idle;
  double bytes_per_qp = 0;
};

}  // namespace

void measure_active_qps(Session& session) {
  const BenchOptions& options = session.options;
  const Rig rig(session.setup);
  const Channel few(rig, {.connections = 16, .depth = 32});
  const Channel many(rig, {.connections = options.qps != 0 ? options.qps : 10'000, .depth = 32});
  for (std::uint32_t round = 0; round <= options.rounds; ++round) {
    for (const Channel* channel : {&few, &many}) {
      const double rate = stream_requests(*channel, Opcode::send, options.seconds).rate();
      if (round == 0) continue;  // it touched the rings for the first time
      session.results.add({"active-qps", "send", "", small_message, channel->connections.size()},
                          "million_per_s", rate / 1e6);
    }
  }
}

void measure_idle_qps(Session& session) {
  const BenchOptions& options = session.options;
  const IdleQps alone(session.setup, 0);
  const IdleQps few(session.setup, 100);
  const IdleQps many(session.setup, options.qps != 0 ? options.qps : 100'000);
  for (std::uint32_t round = 0; round < options.rounds; ++round) {
    for (const IdleQps* among : {&alone, &few, &many}) {
      const Subject subject{"idle-qps", "send", "", small_message, among->qps};
      const driver::Process& process = among->busy.processes[0];
      const auto add = [&](const char* figure, double value) {
        session.results.add(subject, figure, value);
      };
      add("median_us", quantile(time_requests(among->busy, Opcode::send, options.seconds), 0.5));
      add("qp_cycle_us", median_microseconds(options.seconds, [&] { must(process.create_qp()); }));
      add("mr_cycle_us",
          median_microseconds(options.seconds, [&] { must(driver::Mr::create(*process.pd)); }));
      if (among == &many) add("bytes_per_qp", among->bytes_per_qp);
    }
  }
}

double percent_of_core(double seconds) {
  const std::clock_t before = std::clock();
  const auto start = Clock::now();
  std::this_thread::sleep_for(Seconds(seconds));
  return 100.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / seconds_since(start);
}

void measure_rest(Session& session) {
  const BenchOptions& options = session.options;
  const IdleQps among(session.setup, options.qps != 0 ? options.qps : 1000);
  time_requests(among.busy, Opcode::send, options.seconds / 10);
  for (std::uint32_t round = 0; round <= options.rounds; ++round) {
    const double share = percent_of_core(options.seconds);
    if (round == 0) continue;  // the worker was still slowing down
    session.results.add({.test = "rest", .qps = among.qps}, "percent_of_core", share);
  }
}

void measure_fairness(Session& session) {
  constexpr std::size_t gibibyte = std::size_t{1} << 30;
  constexpr std::size_t yardstick = 256 * 1024;
  const BenchOptions& options = session.options;
  const Rig rig(session.setup);
  const Channel small(rig, {small_message});
  const Channel bulk(rig, {.bytes = gibibyte, .depth = 2});
  const driver::SendWr write = bulk.request(Opcode::write);
  bulk.prepare(Opcode::write);

  for (std::uint32_t round = 0; round < options.rounds; ++round) {
    int under_way = 0;
    const auto reap = [&] { bulk.reap(0, [&](const abi::Cqe&) { --under_way; }); };
    const auto keep_busy = [&] {
      reap();
      while (under_way < 2) under_way += bulk.connections[0][0]->post(write);
    };
    keep_busy();
    const std::vector<double> times =
        time_requests(small, Opcode::send, options.seconds, keep_busy);
    if (!rig.machines[0]->guest->wait_until([&] { return reap(), under_way == 0; })) {
      throw std::runtime_error("a write of 1 GiB never completed");
    }
    const Subject subject{"fairness", "send", "", small_message, 2};
    session.results.add(subject, "median_us", quantile(times, 0.5));
    session.results.add(subject, "p99_us", quantile(times, 0.99));
    if (round == 0) bulk.expect_delivered();
    session.results.add(
        subject, "copy_256k_us",
        1e6 / stream_memcpy(bulk, yardstick, session.setup, options.seconds).rate());
  }
}

}  // namespace verbena::bench
