#include "tools/bench/bench.hpp"

#include <sched.h>

#include <map>

#include "tools/bench/tests.hpp"
#include "tools/exit_status.hpp"

namespace verbena {
namespace {

const std::map<std::string, void (*)(bench::Session&)>& bench_tests() {
  static const std::map<std::string, void (*)(bench::Session&)> tests{
      {"latency", bench::measure_latency},       {"bandwidth", bench::measure_bandwidth},
      {"active-qps", bench::measure_active_qps}, {"idle-qps", bench::measure_idle_qps},
      {"round-trip", bench::measure_round_trip}, {"rest", bench::measure_rest},
      {"fairness", bench::measure_fairness},     {"attached", bench::measure_attached},
      {"upgrade", bench::measure_upgrade},       {"idle-devices", bench::measure_idle_devices},
      {"cache-line", bench::measure_cache_line}};
  return tests;
}

std::vector<std::uint32_t> allowed_cpus() {
  cpu_set_t set;
  CPU_ZERO(&set);
  ::sched_getaffinity(0, sizeof set, &set);
  std::vector<std::uint32_t> cpus;
  for (std::uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

std::vector<std::string> bench_test_names() {
  std::vector<std::string> names;
  for (const auto& [name, test] : bench_tests()) names.push_back(name);
  return names;
}

int run_bench(const BenchOptions& options) {
  const std::vector<std::uint32_t> cpus = options.cpus.empty() ? allowed_cpus() : options.cpus;
  if (cpus.size() < 2 || cpus[0] == cpus[1]) {
    return complain("bench needs two CPUs, since the guests poll while the worker runs",
                    options.cpus.empty() ? exit_failure : exit_usage);
  }
  bench::Session session{options,
                         {cpus[0], cpus[1], options.model, options.doorbells, options.sanitize}};
  try {
    for (const std::string& name : options.tests) bench_tests().at(name)(session);
  } catch (const std::exception& error) {
    return complain(error.what());
  }
  if (options.json) {
    session.results.print_json();
  } else {
    fmt::print("Both guests on CPU {}, one worker on CPU {}; medians of {} rounds of {} s.\n",
               cpus[0], cpus[1], options.rounds, options.seconds);
    session.results.print_tables();
  }
  return 0;
}

}  // namespace verbena
