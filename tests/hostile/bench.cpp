// A victim's latency and throughput while another guest on its worker floods, as JSON for
// `scripts/bench floods`. docs/security.md has the method.

#include "tests/hostile/flood.hpp"
#include "tools/bench/results.hpp"

namespace verbena::hostile {
namespace {

using bench::quantile;
using driver::must;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t stream_bytes = 65'536;
constexpr std::size_t stream_depth = 32;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

struct VictimEnd {
  VictimEnd(verbena_runtime* runtime, const std::string& address)
      : machine(must(driver::Machine::boot(runtime, {.addresses = {address}}))),
        process(must(driver::Process::start(*machine->guest, 256, driver::Privilege::kernel))),
        buffer(must(driver::Mr::create(*process.pd, {.length = stream_bytes}))),
        qp(must(process.create_qp())),
        gsi(must(driver::create_gsi(*process.pd, *process.cq))) {}

  std::unique_ptr<driver::Machine> machine;
  driver::Process process;
  std::unique_ptr<driver::Mr> buffer;
  std::unique_ptr<driver::Qp> qp;
  std::unique_ptr<driver::Qp> gsi;
};

/// Keeps `depth` writes under way for one sample, and calls `completed` with each one's start.
template <class Completed>
void write_under(Flood* flood, const VictimEnd& from, const VictimEnd& to, std::size_t bytes,
                 std::size_t depth, Seconds sample_time, Completed completed) {
  const auto wr = driver::write_wr(0, {from.buffer->sge(0, bytes)}, to.buffer->remote());
  const auto end = Clock::now() + sample_time;
  Clock::time_point posted = Clock::now();
  from.qp->post(wr);  // one at least, however late this thread runs
  for (std::size_t under_way = 1; under_way > 0 || Clock::now() < end;) {
    if (flood != nullptr) flood->push();
    for (; under_way < depth && Clock::now() < end; ++under_way) {
      posted = Clock::now();
      from.qp->post(wr);
    }
    under_way -=
        as_pvrdma(*from.process.cq).ring().consume<abi::Cqe>(depth, [&](const abi::Cqe& cqe) {
          if (cqe.status != 0) throw std::runtime_error("a write of the victim failed");
          completed(posted);
        });
  }
}

void take_sample(std::string_view name, Flood* flood, const VictimEnd& from, const VictimEnd& to,
                 Seconds sample_time, bench::Results& results) {
  const bench::Subject subject{.test = "floods", .operation = std::string(name)};
  std::vector<double> latencies;
  write_under(flood, from, to, 8, 1, sample_time,
              [&](Clock::time_point posted) { latencies.push_back(microseconds_since(posted)); });
  results.add(subject, "median_us", quantile(latencies, 0.5));
  results.add(subject, "p99_us", quantile(latencies, 0.99));

  const std::uint64_t before = flood != nullptr ? flood->count() : 0;
  const Clock::time_point start = Clock::now();
  double bytes = 0;
  write_under(flood, from, to, stream_bytes, stream_depth, sample_time,
              [&](Clock::time_point /*posted*/) { bytes += stream_bytes; });
  const double time = microseconds_since(start);
  results.add(subject, "gb_per_s", bytes / time / 1e3);
  results.add(subject, "flood_per_s",
              flood != nullptr ? (flood->count() - before) / time * 1e6 : 0);
}

void run(int rounds, Seconds sample_time) {
  const auto runtime = must(driver::create_runtime({{"workers", "1"}, {"log-level", "error"}}));
  const VictimEnd from(runtime.get(), "10.0.0.1");
  const VictimEnd to(runtime.get(), "10.0.0.2");
  must(driver::connect(*from.qp, *to.qp));
  const auto flooder = must(driver::Machine::boot(runtime.get(), {.addresses = {"10.0.0.3"}}));

  bench::Results results;
  for (int round = 0; round < rounds; ++round) {
    take_sample("none", nullptr, from, to, sample_time, results);
    for (const auto& [kind, name] : flood_kinds) {
      Flood flood(*flooder, kind, to.machine->guest->gid(0));
      take_sample(name, &flood, from, to, sample_time, results);
    }
  }
  results.print_json();
}

}  // namespace
}  // namespace verbena::hostile

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::invalid_argument("give ROUNDS and SECONDS");
    verbena::hostile::run(std::stoi(argv[1]), verbena::hostile::Seconds(std::stod(argv[2])));
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_floods: {}\n", error.what());
    return 1;
  }
}
