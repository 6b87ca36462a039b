#include "daemon/successor.hpp"

#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "daemon/service_manager.hpp"
#include "daemon/succession.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;

/// For a step for which the guests wait. QEMU's default gives a reply 5 s.
constexpr auto patience_in_pause = 2s;

Result<> send_state(int socket, const Estate& estate) {
  auto state = estate.stop_and_pack();
  VERBENA_TRY(state);
  return succession::send(socket, "state", std::move(*state));
}

}  // namespace

Result<> Doorway::open() {
  bell_ = UniqueFd(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE));
  if (!bell_) return system_failure("eventfd");
  return {};
}

void Doorway::put(UniqueFd socket) {
  constexpr std::size_t most_waiting = 16;
  const std::lock_guard lock(mutex_);
  if (sockets_.size() == most_waiting) return;
  sockets_.push_back(std::move(socket));
  ::eventfd_write(fd(), 1);
}

UniqueFd Doorway::take() {
  const std::lock_guard lock(mutex_);
  if (eventfd_t one = 0; ::eventfd_read(fd(), &one) != 0) return {};
  UniqueFd socket = std::move(sockets_.front());
  sockets_.pop_front();
  return socket;
}

Successor::Successor(UniqueFd socket)
    : socket_(std::move(socket)), peer_(peer_of(socket_.get()).value_or(ucred{.uid = ~0U})) {}

Result<bool> Successor::receive(const Estate& estate) {
  Parcel greeting;
  for (const Endpoint& endpoint : estate.endpoints) {
    greeting.add("sockets").put("path", normal_path(endpoint.config.socket.path));
  }
  if (!succession::send(socket_.get(), "greeting", greeting) ||
      !succession::expect(socket_.get(), "request")) {
    return false;
  }
  const Result<> handed = prepare(estate).and_then([&] {
    stopped_at_ = succession::now();
    Result<> committed = await_commit(estate);
    if (!committed) estate.resume();
    return committed;
  });
  if (!handed) succession::refuse(socket_.get(), handed.error());
  return handed.map([] { return true; });
}

Result<> Successor::prepare(const Estate& estate) const {
  // The control socket lets root in too.
  if (peer_.uid != ::geteuid()) {
    return failure("the daemon runs as user {}, and only that user may take over", ::geteuid());
  }
  for (const Endpoint& endpoint : estate.endpoints) {
    if (endpoint.can_be_saved() || !endpoint.has_vmm()) continue;
    return failure(
        "{} has a VMM and the verbs backend, whose state the host's NIC cannot hand over",
        endpoint.name());
  }
  Parcel inventory = estate.inventory();
  const UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  inventory.lend("process", process.get());
  VERBENA_TRY(succession::send(socket_.get(), "inventory", std::move(inventory)));
  return succession::expect(socket_.get(), "prepared").map([](const Parcel&) {});
}

Result<> Successor::await_commit(const Estate& estate) const {
  VERBENA_TRY(send_state(socket_.get(), estate));
  // To restore takes longer than to save.
  const bool is_in_time =
      await_readable(socket_.get(), patience_in_pause + 10 * (succession::now() - stopped_at_));
  // From here on the successor cannot send, so the two agree on whether it has.
  if (!is_in_time) ::shutdown(socket_.get(), SHUT_RD);
  if (char next = 0; ::recv(socket_.get(), &next, 1, MSG_PEEK) == 1 && next == succession::commit) {
    ::recv(socket_.get(), &next, 1, 0);
    return {};
  }
  if (!is_in_time) return failure("the new daemon took too long over the state");
  const Result<Parcel> refusal = succession::expect(socket_.get(), "commit", 0s);
  return tl::unexpected(refusal ? Error{"the new daemon did not commit"} : refusal.error());
}

std::chrono::nanoseconds Successor::await_resume() const {
  await_readable(socket_.get(), patience_in_pause);
  return succession::now() - stopped_at_;
}

Result<> store_estate(const Estate& estate) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure("cannot make a socket for the state");
  }
  const UniqueFd near(ends[0]);
  const UniqueFd far(ends[1]);
  Result<> stored = succession::send(near.get(), "inventory", estate.inventory())
                        .and_then([&] { return send_state(near.get(), estate); })
                        .and_then([&] { return store_descriptor(far.get()); });
  if (!stored) estate.resume();
  return stored;
}

}  // namespace verbena
