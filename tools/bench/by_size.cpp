#include <numeric>

#include "tools/bench/tests.hpp"

namespace verbena::bench {
namespace {

/// Calls `sample` in each round of each case, after a warm-up whose bytes are checked.
template <class Sampler>
void for_each_case(Session& session, const std::string& test, Sampler sample) {
  const BenchOptions& options = session.options;
  const Rig rig(session.setup);
  for (const std::string& layout : options.layouts) {
    for (const std::string& operation : options.operations) {
      const Opcode opcode = operation == "send"    ? Opcode::send
                            : operation == "write" ? Opcode::write
                                                   : Opcode::read;
      for (const std::uint32_t size : options.sizes) {
        const Subject subject{test, operation, layout, size, 1};
        const Channel channel(rig, {size, layout == "scattered" ? driver::Layout::scattered
                                                                : driver::Layout::contiguous});
        for (std::uint32_t round = 0; round < options.rounds; ++round) {
          channel.prepare(opcode);
          stream_requests(channel, opcode, options.seconds / 10);
          channel.expect_delivered();
          sample(subject, channel, opcode);
        }
      }
    }
  }
}

}  // namespace

void measure_latency(Session& session) {
  for_each_case(
      session, "latency", [&](const Subject& subject, const Channel& channel, Opcode opcode) {
        const std::vector<double> times = time_requests(channel, opcode, session.options.seconds);
        const auto count = static_cast<double>(times.size());
        session.results.add(subject, "median_us", quantile(times, 0.5));
        session.results.add(subject, "mean_us",
                            std::accumulate(times.begin(), times.end(), 0.0) / count);
        session.results.add(subject, "p99_us", quantile(times, 0.99));
        session.results.add(subject, "requests", count);
      });
}

void measure_bandwidth(Session& session) {
  for_each_case(
      session, "bandwidth", [&](const Subject& subject, const Channel& channel, Opcode opcode) {
        const double seconds = session.options.seconds;
        const Streamed ours = stream_requests(channel, opcode, seconds);
        const Streamed copies = stream_memcpy(channel, channel.bytes, session.setup, seconds);
        const double gigabytes = static_cast<double>(channel.bytes) / 1e9;
        session.results.add(subject, "million_per_s", ours.rate() / 1e6);
        session.results.add(subject, "gb_per_s", ours.rate() * gigabytes);
        session.results.add(subject, "memcpy_gb_per_s", copies.rate() * gigabytes);
        session.results.add(subject, "of_memcpy", ours.rate() / copies.rate());
        session.results.add(subject, "requests", ours.requests);
      });
}

}  // namespace verbena::bench
