#include <sys/wait.h>

#include <csignal>

#include "tests/daemon/attached_guest.hpp"
#include "tests/daemon/daemon_process.hpp"

namespace verbena::test {
namespace {

TEST_CASE_METHOD(TwoPorts, "a VMM that is killed loses all it made, and the next is served") {
  const std::size_t descriptors = daemon.descriptors();
  const pid_t vmm = ::fork();
  if (vmm == 0) {
    try {
      AttachedGuest guest(folder / "a", "10.0.0.1");
      auto peer = must(guest.process.create_qp());
      must(driver::connect(*guest.qp, *peer));
      guest.qp->post(driver::ReceiveWr{1, {guest.mr->sge(0, 8)}});
      guest.qp->post(driver::send_wr(2, {guest.mr->sge(0, 8)}));  // its peer has no receive
      for (;;) ::raise(SIGSTOP);
    } catch (const std::exception&) {
      ::_exit(1);
    }
  }
  int status = 0;
  REQUIRE(::waitpid(vmm, &status, WUNTRACED) == vmm);
  REQUIRE(WIFSTOPPED(status));
  CHECK(daemon.count("a", "qps") == 2);
  CHECK(memory_file_mappings(daemon.pid()) == 1);
  ::kill(vmm, SIGKILL);
  ::waitpid(vmm, nullptr, 0);

  CHECK_THAT(daemon.next_event("gid", "a"), Catch::Contains(R"("added":false)"));
  daemon.next_event("detached", "a");
  for (const char* name : {"contexts", "pds", "mrs", "cqs", "qps", "gids", "pending_sends",
                           "pending_receives", "actors", "host_memory_bytes"}) {
    CAPTURE(name);
    CHECK(daemon.count("a", name) == 0);
  }
  CHECK(memory_file_mappings(daemon.pid()) == 0);
  // The old socket, until the next VMM comes, and the runtime's one EventfdSignaller.
  CHECK(daemon.descriptors() == descriptors + 2);

  AttachedGuest a(folder / "a", "10.0.0.1");
  AttachedGuest b(folder / "b", "10.0.0.2");
  must(driver::connect(*a.qp, *b.qp));
  check_send(a, b, 7);
}

TEST_CASE_METHOD(TwoPorts, "a VMM that truncates its memory file ends only itself") {
  AttachedGuest b(folder / "b", "10.0.0.2");
  {
    AttachedGuest a(folder / "a", "10.0.0.1");
    must(driver::connect(*a.qp, *b.qp));
    const driver::Ram& ram = a.machine->guest->ram();
    REQUIRE(::ftruncate(ram.fd(), 0) == 0);

    SECTION("when its own device touches it") { a.qp->ring_sends(); }
    SECTION("when a peer writes to it") {
      REQUIRE(b.qp->post(driver::write_wr(1, {b.mr->sge(0, 4096)}, a.mr->remote())));
      CHECK(must(b.process.cq->wait()).wr_id == 1);
    }
    daemon.log.next_with("a: dropped the VMM: part of its guest's memory file is gone");
    daemon.next_event("detached", "a");
    CHECK(verbena_device_reset(a.device.get()) == VERBENA_SYSTEM_ERROR);
    REQUIRE(::ftruncate(ram.fd(), ram.bytes().size()) == 0);
    a.machine->guest->forget_objects();
  }
  AttachedGuest next(folder / "a", "10.0.0.1");
  b.qp = must(b.process.create_qp());
  must(driver::connect(*next.qp, *b.qp));
  check_send(b, next, 7);
}

TEST_CASE_METHOD(TwoPorts, "a SIGBUS that is not from guest memory still ends the daemon") {
  daemon.signal(SIGBUS);
  CHECK(daemon.exit_status() == 128 + SIGBUS);
}

TEST_CASE_METHOD(TwoPorts, "each change of a GID is an event") {
  AttachedGuest a(folder / "a", "fe80::211:2233:4455:6677");
  CHECK(daemon.next_event("gid") ==
        R"({"event":"gid","device":"a","netdev":"","added":true,"index":0,)"
        R"("address":"fe80::211:2233:4455:6677",)"
        R"("subnet_prefix":"0xfe80000000000000","interface_id":"0x0211223344556677"})");
}

TEST_CASE_METHOD(TwoPorts, "guests go on while nobody reads the events") {
  AttachedGuest a(folder / "a", "10.0.0.1");
  const Gid gid = *Gid::parse("10.0.0.9");
  for (int round = 0; round < 500; ++round) {  // twice what a pipe holds
    must(a.machine->guest->add_gid(1, gid));
    must(a.machine->guest->remove_gid(1));
  }
  CHECK(daemon.count("a", "gids") == 1);
}

}  // namespace
}  // namespace verbena::test
