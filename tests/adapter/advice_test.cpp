// What the log tells a user who could go faster.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

TEST_CASE("a program that spins on trapped polls is told once which setting helps") {
  const Privilege privilege = GENERATE(Privilege::user, Privilege::kernel);
  std::atomic<int> told = 0;
  const auto count = [](void* opaque, verbena_log_level /*level*/, const char* line) {
    if (std::string_view(line).find("doorbells=poll") != std::string_view::npos) {
      ++*static_cast<std::atomic<int>*>(opaque);
    }
  };
  const Runtime runtime = must(create_runtime({}, {.opaque = &told, .log = count}));
  const auto machine = must(Machine::boot(runtime.get(), {}));
  const Process process = must(Process::start(*machine->guest, 16, privilege));
  const auto poll = [&](int times) {
    for (abi::Cqe cqe{}; times > 0; --times) process.cq->poll({&cqe, 1});
    machine->stats();
  };

  poll(1000);
  CHECK(told == 0);
  for (int round = 0; round < 10; ++round) poll(20'000);
  CHECK(told == (privilege == Privilege::user ? 1 : 0));  // the kernel's page is always trapped
}

}  // namespace
}  // namespace verbena::conformance
