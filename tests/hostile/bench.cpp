// A victim's latency and throughput while another guest on its worker floods. docs/security.md has
// the method.

#include "tests/hostile/flood.hpp"
#include "tools/bench/results.hpp"

namespace verbena::hostile {
namespace {

using bench::quantile;
using driver::must;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds sample_time{300};
constexpr int rounds = 3;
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

struct Samples {
  std::vector<double> latencies;
  std::vector<double> gigabytes_per_s;
  std::vector<double> flood_per_s;
};

/// Keeps `depth` writes under way for one sample, and calls `completed` with each one's start.
template <class Completed>
void write_under(Flood* flood, const VictimEnd& from, const VictimEnd& to, std::size_t bytes,
                 std::size_t depth, Completed completed) {
  const auto wr = driver::write_wr(0, {from.buffer->sge(0, bytes)}, to.buffer->remote());
  const Clock::time_point end = Clock::now() + sample_time;
  Clock::time_point posted;
  for (std::size_t under_way = 0; under_way > 0 || Clock::now() < end;) {
    if (flood != nullptr) flood->push();
    for (; under_way < depth && Clock::now() < end; ++under_way) {
      posted = Clock::now();
      from.qp->post(wr);
    }
    under_way -= from.process.cq->ring().consume<abi::Cqe>(depth, [&](const abi::Cqe& cqe) {
      if (cqe.status != 0) throw std::runtime_error("a write of the victim failed");
      completed(posted);
    });
  }
}

void take_sample(Flood* flood, const VictimEnd& from, const VictimEnd& to, Samples& samples) {
  write_under(flood, from, to, 8, 1, [&](Clock::time_point posted) {
    samples.latencies.push_back(microseconds_since(posted));
  });
  const std::uint64_t before = flood != nullptr ? flood->count() : 0;
  const Clock::time_point start = Clock::now();
  double bytes = 0;
  write_under(flood, from, to, stream_bytes, stream_depth,
              [&](Clock::time_point /*posted*/) { bytes += stream_bytes; });
  const double time = microseconds_since(start);
  samples.gigabytes_per_s.push_back(bytes / time / 1e3);
  samples.flood_per_s.push_back(flood != nullptr ? (flood->count() - before) / time * 1e6 : 0);
}

void run() {
  const auto runtime = must(driver::create_runtime({{"workers", "1"}, {"log-level", "error"}}));
  const VictimEnd from(runtime.get(), "10.0.0.1");
  const VictimEnd to(runtime.get(), "10.0.0.2");
  must(driver::connect(*from.qp, *to.qp));
  const auto flooder = must(driver::Machine::boot(runtime.get(), {.addresses = {"10.0.0.3"}}));

  Samples quiet;
  std::array<Samples, flood_kinds.size()> flooded;
  for (int round = 0; round < rounds; ++round) {
    take_sample(nullptr, from, to, quiet);
    for (std::size_t kind = 0; kind < flood_kinds.size(); ++kind) {
      Flood flood(*flooder, flood_kinds[kind].first, to.machine->guest->gid(0));
      take_sample(&flood, from, to, flooded[kind]);
    }
  }

  fmt::print("| flood | its rate, 1/s | median, µs | p99, µs | GB/s | of quiet |\n");
  fmt::print("|---|--:|--:|--:|--:|--:|\n");
  const auto print_row = [&](std::string_view name, const Samples& samples) {
    const double rate = quantile(samples.gigabytes_per_s, 0.5);
    fmt::print("| {} | {:.0f} | {:.1f} | {:.1f} | {:.1f} | {:.2f} |\n", name,
               quantile(samples.flood_per_s, 0.5), quantile(samples.latencies, 0.5),
               quantile(samples.latencies, 0.99), rate,
               rate / quantile(quiet.gigabytes_per_s, 0.5));
  };
  print_row("none", quiet);
  for (std::size_t kind = 0; kind < flood_kinds.size(); ++kind) {
    print_row(flood_kinds[kind].second, flooded[kind]);
  }
}

}  // namespace
}  // namespace verbena::hostile

int main() { verbena::hostile::run(); }
