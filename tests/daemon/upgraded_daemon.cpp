#include "tests/daemon/upgraded_daemon.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/backend/roce/network.hpp"

namespace verbena::test {
namespace {

constexpr std::size_t written_size = 64 * 1024;
constexpr std::size_t counter_offset = 64;

driver::GuestOptions guest_options(const std::string& model, unsigned index) {
  return {.model = model == "mlx5" ? ModelKind::mlx5 : ModelKind::pvrdma,
          .mac = roce_test::mac_of(index),
          .patience = std::chrono::seconds(60)};
}

/// Catch's macros are for one thread.
void demand(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

}  // namespace

UpgradedDaemon::UpgradedDaemon(const std::string& config,
                               const std::function<void()>& before_exec) {
  folder.write("v.toml", config);
  daemon.reset(new Verbena(folder, {"serve", "--config", "v.toml"}, before_exec));
  daemon->next_event("ready");
}

std::unique_ptr<Verbena> UpgradedDaemon::start_successor(
    const std::function<void()>& before_exec) const {
  const std::vector<std::string> words{"serve", "--config", "v.toml", "--take-over"};
  return std::make_unique<Verbena>(folder, words, before_exec);
}

void UpgradedDaemon::take_over() {
  auto next = start_successor();
  try {
    CHECK_THAT(next->next_event("took-over"),
               Catch::Contains(fmt::format(R"("pid":{},"pause_us":)", daemon->pid())));
  } catch (const std::runtime_error&) {
    FAIL(next->log.all());
  }
  next->next_event("ready");
  daemon->next_event("handed-over");
  REQUIRE(daemon->exit_status() == 0);
  daemon = std::move(next);
}

std::string UpgradedDaemon::refused_take_over() const {
  const auto next = start_successor();
  std::string said = next->log.all();
  CHECK(next->exit_status() == 1);
  daemon->signal(SIGUSR1);
  daemon->next_event("stats");
  return said;
}

std::unique_ptr<Verbena> UpgradedDaemon::successor_stopped_at(int step, bool& is_commit) const {
  auto next = start_successor([] { ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr); });
  const pid_t pid = next->pid();
  int status = 0;
  REQUIRE(::waitpid(pid, &status, 0) == pid);
  REQUIRE(::ptrace(PTRACE_SETOPTIONS, pid, nullptr, PTRACE_O_TRACESYSGOOD) == 0);
  for (is_commit = false; step > 0 && !is_commit;) {
    __ptrace_syscall_info call{};
    if (::ptrace(PTRACE_SYSCALL, pid, nullptr, nullptr) != 0 || ::waitpid(pid, &status, 0) != pid ||
        ::ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call) <= 0) {
      FAIL("the successor ended early: " << next->log.all());
    }
    if (call.op != PTRACE_SYSCALL_INFO_ENTRY) continue;
    const std::uint64_t number = call.entry.nr;
    if (number == SYS_sendto || number == SYS_sendmsg || number == SYS_recvmsg) --step;
    is_commit = number == SYS_sendto && call.entry.args[2] == 1;
  }
  return next;
}

void UpgradedDaemon::kill_successors(const std::function<void()>& check) const {
  int step = 0;
  for (bool is_commit = false; !is_commit; check()) {
    CAPTURE(++step);
    const auto next = successor_stopped_at(step, is_commit);
    next->signal(SIGKILL);
    REQUIRE(next->exit_status() == 128 + SIGKILL);
  }
  CHECK(step >= 9);
  daemon->next_event("hand-over-failed");
}

BusyGuests::BusyGuests(const Scratch& folder, const std::string& model)
    : model_{"model", model.c_str()},
      a_(folder / "a", "10.0.0.1", {.settings = &model_, .setting_count = 1},
         guest_options(model, 0)),
      b_(folder / "b", "10.0.0.2", {.settings = &model_, .setting_count = 1},
         guest_options(model, 1)),
      source_(must(driver::Mr::create(*a_.process.pd, {.length = written_size}))),
      target_(must(driver::Mr::create(*b_.process.pd, {.length = written_size}))) {
  must(driver::connect(*a_.qp, *b_.qp, {.timeout = 18}));
  thread_ = std::async(std::launch::async, [this] {
    while (!is_ending_) {
      run_round(rounds_);
      ++rounds_;
    }
  });
  check_progress();
}

BusyGuests::~BusyGuests() {
  is_ending_ = true;
  if (thread_.valid()) CHECK_NOTHROW(thread_.get());
}

void BusyGuests::check_progress() {
  for (const std::uint64_t wanted = rounds_ + 3; rounds_ < wanted;) {
    if (thread_.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready) thread_.get();
  }
}

void BusyGuests::run_round(std::uint64_t round) {
  const std::vector<std::byte> bytes(written_size, static_cast<std::byte>(round));
  source_->write(0, bytes);
  a_.mr->as<std::uint64_t>() = round;
  b_.process.cq->arm();
  const std::array requests{
      driver::write_wr(0, {source_->sge(0, written_size)}, target_->remote()),
      driver::fetch_add_wr(1, a_.mr->sge(counter_offset, 8), b_.mr->remote(counter_offset), 1),
      driver::send_wr(2, {a_.mr->sge(0, 8)})};
  demand(b_.qp->post(driver::ReceiveWr{round, {b_.mr->sge(0, 8)}}), "the receive queue is full");
  demand(a_.qp->post(requests) == requests.size(), "the send queue is full");
  // A command, so that the VMM's thread is often at work too.
  must(driver::Mr::create(*a_.process.pd));

  for (std::uint64_t id = 0; id < requests.size(); ++id) {
    const abi::Cqe sent = must(a_.process.cq->wait());
    demand(sent.status == 0 && sent.wr_id == id, "a request failed, or came out of turn");
  }
  driver::Guest& receiver = *b_.machine->guest;
  demand(receiver.wait_until([&] { return !receiver.take_notified_cqs().empty(); }),
         "no interrupt came");
  const abi::Cqe received = must(b_.process.cq->wait());
  demand(received.status == 0 && received.wr_id == round, "a receive failed, or came out of turn");
  demand(b_.mr->as<std::uint64_t>() == round && target_->read(0, written_size) == bytes,
         "wrong bytes arrived");
  demand(b_.mr->as<std::uint64_t>(counter_offset) == round + 1, "an atomic was not done once");
}

}  // namespace verbena::test
