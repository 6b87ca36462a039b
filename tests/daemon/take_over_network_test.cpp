#include <csignal>

#include "tests/backend/roce/network.hpp"
#include "tests/daemon/upgraded_daemon.hpp"

namespace verbena::test {
namespace {

using roce_test::run;

TEST_CASE("guests on a wire notice neither take-overs nor successors that are killed",
          "[.network]") {
  const std::string model = GENERATE("pvrdma", "mlx5");
  CAPTURE(model);
  roce_test::enter_own_network();
  roce_test::add_wire();
  UpgradedDaemon served(
      fmt::format("device = [{{socket = 'a', netdev = 'wire0', mac = '02:00:00:00:00:01', {0}}},"
                  "{{socket = 'b', netdev = 'wire1', mac = '02:00:00:00:00:02', {0}}}]",
                  fmt::format("model = '{}', backend = 'roce'", model)));
  {
    BusyGuests guests(served.folder, model);
    served.kill_successors([&] { guests.check_progress(); });
    for (int count = 0; count < 5; ++count) {
      served.take_over();
      guests.check_progress();
    }
  }
  // The rule that keeps the frames from the host's stack is still held.
  Verbena rival(served.folder,
                {"serve", "--socket", "c", "--backend", "roce", "--netdev", "wire0"});
  rival.log.next_with("cannot add the nftables table");
  CHECK(rival.exit_status() == 1);
  served.daemon.reset();
  run("ip link del wire0");
}

TEST_CASE("taps and their filters outlast every daemon but the last", "[.network]") {
  roce_test::enter_own_network();
  run("ip tuntap add guest0 mode tap && ip tuntap add uplink0 mode tap && ip link set uplink0 up");
  const auto config = [](int qps) {
    return fmt::format(
        "device = [{{socket = 'a', backend = 'roce', netdev = 'guest0', dev-caps-max-qp = {}}},"
        "{{socket = 'b', model = 'mlx5', ethernet-tap = 'uplink0'}}]",
        qps);
  };
  const std::string has_filter =
      "tc filter show dev guest0 egress | grep -q 'Redirect to device roce'";
  const auto check = [&] { run(has_filter + " && ip link show uplink0 | grep -q LOWER_UP"); };
  UpgradedDaemon served(config(100));
  served.kill_successors(check);
  served.take_over();
  check();

  served.folder.write("v.toml", config(200));
  served.take_over();
  check();
  served.daemon->signal(SIGTERM);
  CHECK_THAT(served.daemon->output.all(), !Catch::Contains("reload-failed"));
  CHECK(served.daemon->exit_status() == 0);
  run("[ -z \"$(tc filter show dev guest0 egress)\" ]");
}

}  // namespace
}  // namespace verbena::test
