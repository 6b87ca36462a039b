#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace verbena {

struct BenchOptions {
  std::vector<std::string> tests{"latency", "bandwidth"};
  std::vector<std::string> operations{"send", "write", "read"};
  std::vector<std::uint32_t> sizes{8, 256, 4096, 65'536, 1'048'576};
  std::vector<std::string> layouts{"contiguous"};
  std::string model = "pvrdma";
  std::string doorbells = "trap";
  std::string sanitize = "off";
  std::vector<std::uint32_t> cpus;  // the guests' and the worker's; the first two allowed if empty
  double seconds = 0.05;            // of each sample
  std::uint32_t rounds = 5;
  std::uint32_t qps = 0;  // for the tests of many QPs; 0 gives each its own number
  bool json = false;
};

std::vector<std::string> bench_test_names();
int run_bench(const BenchOptions& options);

}  // namespace verbena
