// inspect_scene SOCKET NAME QPS: a VMM to inspect. It has a busy connection, a stuck one, a failed
// one, and QPS more QPs. It prints a line when it is ready, and runs until its input ends.

#include "tests/inspect/scene.hpp"

#include <poll.h>

#include <list>

int main(int argc, char** argv) {
  using namespace verbena::driver;
  if (argc != 4) return 2;
  const Runtime runtime =
      must(create_runtime({{"workers", "2"}, {"control-socket", argv[1]}, {"log-level", "warn"}}));
  Tenant a(runtime.get(), argv[2], "10.0.0.1");
  Tenant b(runtime.get(), "storage", "10.0.0.2");
  for (int pair = 0; pair < 3; ++pair) must(connect(a.add_qp(), b.add_qp(), {.min_rnr_timer = 20}));
  a.qps[1]->post(send_wr(1, {a.mr->sge(0, 8)}));
  a.qps[2]->post(write_wr(1, {a.mr->sge(0, 8)}, {.key = 0xbad}));
  must(a.process.cq->wait());
  for (int round = 0; round < 1000; ++round) exchange(a, b);

  constexpr unsigned long qps_per_device = 25'000;
  constexpr QpOptions small{.send_depth = 1, .receive_depth = 1};
  std::list<Tenant> crowd;
  for (unsigned long made = 0; made < std::stoul(argv[3]); made += 2) {
    if (made % qps_per_device == 0) {
      crowd.emplace_back(runtime.get(), fmt::format("crowd{}", crowd.size()),
                         fmt::format("10.0.1.{}", crowd.size() + 1));
    }
    must(connect(crowd.back().add_qp(small), crowd.back().add_qp(small)));
  }

  fmt::print("ready\n");
  std::fflush(stdout);
  for (pollfd input{0, POLLIN}; ::poll(&input, 1, 1) == 0;) exchange(a, b);
}
