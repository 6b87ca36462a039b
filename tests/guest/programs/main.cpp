// guest_verbs SCENARIO COUNT [SERVER]: what the stock programs do not try, for tests/guest/run.

#include <fmt/core.h>

#include <cstdio>
#include <map>

#include "tests/guest/programs/scenarios.hpp"

int main(int argc, char** argv) {
  using namespace verbena::guest;
  const std::map<std::string, void (*)(const Arguments&)> scenarios{
      {"sizes", sizes},
      {"many-qps", many_qps},
      {"stream", stream},
      {"cm-cycles", cm_cycles},
      {"windows", windows},
      {"faults", faults},
      {"events", events},
      {"draining", draining},
      {"exact-arming", exact_arming},
      {"beyond-pvrdma", beyond_pvrdma},
      {"first-use", first_use},
      {"signals", signals},
      {"buggy", buggy},
      {"corrected", corrected},
      {"until-killed", until_killed},
      {"limits", limits},
      {"srq-limits", srq_limits},
      {"large-region", large_region},
      {"differential", differential}};
  if (argc < 3 || !scenarios.contains(argv[1])) {
    fmt::print(stderr, "usage: guest_verbs SCENARIO COUNT [SERVER]\n");
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    const auto count = static_cast<std::uint32_t>(std::stoul(argv[2]));
    scenarios.at(argv[1])({count, argc > 3 ? argv[3] : ""});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{} failed: {}\n", argv[1], error.what());
    return 1;
  }
  return 0;
}
