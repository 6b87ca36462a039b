// Usage: test_sim FIRST_SEED [COUNT]. With no count, it prints each step of that one seed.

#include <unistd.h>

#include <csignal>

#include "tests/sim/scenario.hpp"
#include "tests/sim/violation.hpp"

namespace {

std::string last_words;

void say_last_words() {
  [[maybe_unused]] auto _ = ::write(2, last_words.data(), last_words.size());
}

}  // namespace

extern "C" void __asan_on_error() { say_last_words(); }

int main(int argc, char** argv) {
  using namespace verbena::sim;
  if (argc != 2 && argc != 3) {
    fmt::print(stderr, "usage: {} FIRST_SEED [COUNT]\n", argv[0]);
    return 2;
  }
  const std::uint64_t first = std::stoull(argv[1]);
  const bool tracing = argc == 2;
  const std::uint64_t count = tracing ? 1 : std::stoull(argv[2]);
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS}) {
    std::signal(signal, [](int /*signal*/) {
      say_last_words();
      ::_exit(1);
    });
  }

  constexpr std::uint64_t replay_period = 50;
  Outcome total;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    last_words = fmt::format("seed {} failed; replay it with: {} {}\n", seed, argv[0], seed);
    const Outcome outcome = Scenario(seed, tracing).run();
    if (!tracing && seed % replay_period == 0) {
      require(Scenario(seed, false).run().digest == outcome.digest, "the seed does not replay");
    }
    total.steps += outcome.steps;
    total.successes += outcome.successes;
  }
  fmt::print("{} seeds held: {} steps, {} successful completions\n", count, total.steps,
             total.successes);
}
