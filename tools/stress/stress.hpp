#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace verbena {

struct StressOptions {
  std::uint32_t qps = 1000;
  double seconds = 10;
  std::uint64_t seed = 1;
  std::uint32_t workers = 2;
  std::uint32_t threads = 4;
  std::string backend = "local";
  std::vector<std::string> netdevs;   // none, or one for each end
  std::vector<std::string> settings;  // KEY=VALUE, for every device
  bool json = false;
};

int run_stress(const StressOptions& options);

}  // namespace verbena
