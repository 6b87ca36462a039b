// One program holds all the targets, since each link takes long. VERBENA_FUZZ names the one to run.

#include <map>

#include "tests/fuzz/input.hpp"
#include "tests/sim/violation.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena::fuzz;
  static const auto target = [] {
    const std::map<std::string_view, void (*)(Input&)> targets{
        {"commands", fuzz_commands}, {"wqes", fuzz_wqes}, {"vfio-user", fuzz_vfio_user},
        {"mux", fuzz_mux},           {"roce", fuzz_roce}, {"mlx5", fuzz_mlx5},
        {"state", fuzz_state}};
    const char* name = std::getenv("VERBENA_FUZZ");
    const auto found = targets.find(name != nullptr ? name : "");
    verbena::sim::require(found != targets.end(), "VERBENA_FUZZ names no target");
    return found->second;
  }();
  Input input(std::as_bytes(std::span(data, size)));
  target(input);
  return 0;
}
