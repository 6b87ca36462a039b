// `verbena fault` and `verbena capture` on the real daemon, in its sandbox.

#include <unistd.h>

#include <csignal>

#include "adapter/control/order.hpp"
#include "tests/backend/roce/network.hpp"
#include "tests/daemon/attached_guest.hpp"
#include "tests/daemon/daemon_process.hpp"
#include "tools/control/order_client.hpp"

namespace verbena::test {
namespace {

/// A command line that names the control socket of the test's own daemon.
std::vector<std::string> aimed(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin() + 1, {"--socket", "control"});
  return arguments;
}

void expect_refusal(const Scratch& folder, std::vector<std::string> arguments,
                    std::string_view words, int status = 1) {
  Verbena command(folder, aimed(std::move(arguments)));
  CHECK_THAT(command.log.all(), Catch::Contains(std::string(words)));
  CHECK(command.exit_status() == status);
}

/// The other tests need a network of their own, which is entered before any thread starts.
struct InOwnNetwork {
  InOwnNetwork() { roce_test::enter_own_network(); }
};

struct Served : InOwnNetwork {
  Served() { daemon.next_event("ready"); }

  Scratch folder;
  Verbena daemon{folder,
                 {"serve", "--socket", "a", "--socket", "b", "--control-socket", "control",
                  "--allow-capture", "true"}};
};

}  // namespace

TEST_CASE_METHOD(Served, "the commands work within the daemon's sandbox") {
  AttachedGuest a(folder / "a", "10.0.0.1");
  AttachedGuest b(folder / "b", "10.0.0.2");
  must(driver::connect(*a.qp, *b.qp, {.timeout = 8, .retry_count = 0}));
  CHECK(verbena_device_fault(a.device.get(), "heal") == VERBENA_INVALID_ARGUMENT);
  Verbena capture(folder, aimed({"capture", "-w", "-"}));
  capture.log.next_with("capturing");
  check_send(a, b, 0x2121'6f6c'6c65'6821);
  CHECK(Verbena(folder, aimed({"fault", "a", "partition", "b"})).exit_status() == 0);
  daemon.log.next_with("a: fault: partition b");
  REQUIRE(a.qp->post(driver::send_wr(1)));
  CHECK(must(a.process.cq->wait()).status == raw(Status::retries_exceeded));
  daemon.log.next_with("behind a partition");
  capture.signal(SIGINT);
  CHECK_THAT(capture.output.all(), Catch::Contains("!hello!!"));
  CHECK_THAT(capture.log.all(), Catch::Contains("2 packets captured, 0 lost"));
  CHECK(capture.exit_status() == 0);
}

TEST_CASE_METHOD(Served, "the commands name what they refuse") {
  expect_refusal(folder, {"fault", "c", "heal"}, R"(no device "c"; there are "a", "b")");
  expect_refusal(folder, {"fault", "a", "melt\n\x1b"}, "no action \"melt");
  expect_refusal(folder, {"fault", "a", "qp-error", "9"}, "no QP 9");
  expect_refusal(folder, {"fault", "a", std::string(5000, 'x')}, "longer than 4096");
  expect_refusal(folder, {"fault", "a"}, "action", 2);
  expect_refusal(folder, {"capture", "-w", "out", "-d", "c"}, "no device \"c\"");
  expect_refusal(folder, {"capture", "-w", "no/folder"}, "cannot write no/folder");
  expect_refusal(folder, {"capture", "-w", "/dev/full"}, "No space left");
  expect_refusal(folder, {"capture", "-w", "out", "-s", "0"}, "snap-length", 2);
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_CASE_METHOD(InOwnNetwork, "a daemon allows no capture unless it was told to") {
  const Scratch folder;
  Verbena daemon(folder, {"serve", "--socket", "a", "--control-socket", "control"});
  daemon.next_event("ready");
  expect_refusal(folder, {"capture", "-w", "out"}, "allow-capture");
  CHECK_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_CASE_METHOD(Served, "another user gets no fault and no capture, whatever the socket's mode") {
  constexpr uid_t nobody = 65534;
  namespace fs = std::filesystem;
  const fs::path socket = folder / "control";
  for (const fs::path& path : {socket, socket.parent_path()}) {
    fs::permissions(path, fs::perms::all);
  }
  if (::seteuid(nobody) != 0) {
    WARN("skipped: only root can be another user");
    return;
  }
  const auto fault = control::give_order(socket, control::fault_order, {"a", "link-down"});
  const auto capture = control::give_order(socket, control::capture_order, {"", "", "100"});
  REQUIRE(::seteuid(0) == 0);
  CHECK_FALSE(fault);
  CHECK_FALSE(capture);
  daemon.log.next_with("refused a client of another user");
  CHECK(control::give_order(socket, control::fault_order, {"a", "link-down"}));
}

}  // namespace verbena::test
