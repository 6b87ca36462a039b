// What a host pays for many guests that do nothing.

#include <deque>

#include "base/descriptor_limit.hpp"
#include "tools/bench/tests.hpp"

namespace verbena::bench {
namespace {

using driver::must;

struct IdleGuest {
  IdleGuest(verbena_runtime* runtime, const std::string& model)
      : machine(must(
            driver::Machine::boot(runtime, {.settings = {{"model", model}, {"doorbells", "poll"}},
                                            .guest = {.ram_size = std::size_t{4} << 20}}))),
        process(must(driver::Process::start(*machine->guest, 16))),
        qp(must(process.create_qp({.send_depth = 4, .receive_depth = 4}))) {}

  std::unique_ptr<driver::Machine> machine;
  driver::Process process;
  std::unique_ptr<driver::Qp> qp;
};

}  // namespace

void measure_idle_devices(Session& session) {
  const BenchOptions& options = session.options;
  raise_descriptor_limit();
  const driver::Runtime runtime = must(driver::create_runtime({{"log-level", "error"}}));
  std::deque<IdleGuest> guests;
  while (guests.size() < (options.qps != 0 ? options.qps : 2000))
    guests.emplace_back(runtime.get(), options.model);
  for (std::uint32_t round = 0; round <= options.rounds; ++round) {
    const double share = percent_of_core(options.seconds);
    if (round == 0) continue;  // the worker was still slowing down
    session.results.add({.test = "idle-devices", .qps = guests.size()}, "percent_of_core", share);
  }
}

}  // namespace verbena::bench
