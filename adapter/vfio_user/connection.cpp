#include "adapter/vfio_user/connection.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/vfs.h>

namespace verbena::vfio_user {
namespace {

/// Any user's program can serve such a file, and would decide how long a worker waits for a page.
Result<> refuse_fuse_files(const Message& message) {
  for (const UniqueFd& fd : message.fds) {
    struct statfs system {};
    if (::fstatfs(fd.get(), &system) != 0) return system_failure("cannot examine its descriptor");
    if (system.f_type == FUSE_SUPER_MAGIC) {
      return failure("it sent a file on FUSE; put the guest's memory in a memfd or on hugetlbfs");
    }
  }
  return {};
}

/// Unread messages may hold descriptors, which whoever closed the socket would have to close.
void discard_unread(int socket) {
  std::array<std::byte, 4096> ignored{};
  while (::recv(socket, ignored.data(), ignored.size(), MSG_DONTWAIT) > 0) {
  }
}

}  // namespace

Connection::Connection(UniqueFd socket, verbena_device* device, Log log, Observer observer,
                       std::shared_ptr<Connection> previous)
    : socket_(std::move(socket)),
      tripwire_{.socket = socket_.get()},
      channel_(socket_.get()),
      log_(std::move(log)),
      observer_(std::move(observer)),
      previous_(std::move(previous)),
      session_(device, log_, tripwire_) {}

void Connection::converse() {
  brake_.enrol();
  {
    const std::lock_guard lock(mutex_);
    if (previous_) std::exchange(previous_, {})->end();
  }
  if (const auto answered = answer_all(); !answered) {
    const std::lock_guard lock(mutex_);
    if (!has_ended_) log_.warn("dropped the VMM: {}", answered.error().message);
  }
  end();
  brake_.become(Brake::State::resting);
  message_ = {};
  channel_.framer() = {};
  discard_unread(socket_.get());
}

Result<> Connection::answer_all() {
  brake_.yield();
  {
    const std::lock_guard lock(mutex_);
    report_attached();  // one that a predecessor served
  }
  for (;;) {
    auto goes_on = take_step();
    VERBENA_TRY(goes_on);
    if (!*goes_on) return {};
    brake_.yield();
  }
}

Result<bool> Connection::take_step() {
  if (!unsent_.empty()) return send_reply();
  if (!message_.fds.empty()) {
    brake_.become(Brake::State::resting);
    message_.fds.clear();
    brake_.go_on();
  }
  auto next = channel_.framer().next();
  VERBENA_TRY(next);
  if (!*next) return channel_.read_more();
  message_ = std::move(**next);
  return answer();
}

Result<bool> Connection::answer() {
  if (!message_.fds.empty()) {
    brake_.become(Brake::State::examining);
    auto examined = refuse_fuse_files(message_);
    brake_.become(Brake::State::working);
    VERBENA_TRY(examined);
  }
  // A mutex is not fair, and a VMM with much to say would keep it.
  is_losing_device_.wait(true);
  const std::lock_guard lock(mutex_);
  if (has_ended_) return false;
  const Outgoing* reply = session_.handle(message_);
  report_attached();
  if (reply == nullptr) return true;
  unsent_ = reply->bytes();
  if (reply->fd < 0) return true;
  // The device, which owns the original, may go before this is sent.
  unsent_file_ = UniqueFd(::fcntl(reply->fd, F_DUPFD_CLOEXEC, 0));
  if (!unsent_file_) return system_failure("cannot share the doorbell pages");
  return true;
}

bool Connection::send_reply() {
  const auto count = channel_.send_some(unsent_, unsent_file_.get());
  if (!count) return false;
  unsent_ = unsent_.subspan(*count);
  if (*count > 0) unsent_file_ = {};
  return true;
}

void Connection::await_rest() {
  if (brake_.await_rest()) return;
  log_.warn("dropped the VMM: a descriptor that it sent does not answer");
  end();
}

void Connection::pack(Parcel& parcel) {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return;
  parcel.lend("socket", socket_.get());
  parcel.put_bytes("unsent", unsent_);
  parcel.lend("unsent-file", unsent_file_.get());
  channel_.framer().pack(parcel);
  session_.pack(parcel);
}

Result<> Connection::unpack(Parcel& parcel) {
  inherited_reply_ = parcel.text("unsent");
  unsent_ = std::as_bytes(std::span(inherited_reply_));
  unsent_file_ = parcel.take("unsent-file");
  channel_.framer().unpack(parcel);
  const std::lock_guard lock(mutex_);
  return session_.unpack(parcel);
}

bool Connection::is_open() const {
  pollfd watch{.fd = socket_.get(), .events = POLLRDHUP};
  return ::poll(&watch, 1, 0) == 0;
}

void Connection::unplug() {
  is_losing_device_ = true;
  std::unique_lock lock(mutex_);
  is_losing_device_ = false;
  is_losing_device_.notify_one();
  const MemoryFiles memory = release_device();
  report_detached();
  lock.unlock();  // the VMM need not wait for the end of `memory`
}

void Connection::end() {
  ::shutdown(socket_.get(), SHUT_RDWR);
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_ended_, true)) return;
  release_device();
  if (tripwire_.tripped) log_.error("dropped the VMM: part of its guest's memory file is gone");
  if (has_reported_attached_) log_.info("the VMM left");
  report_detached();
}

MemoryFiles Connection::release_device() {
  if (previous_) std::exchange(previous_, {})->end();
  return session_.unplug();
}

void Connection::report_attached() {
  if (has_ended_ || !session_.is_attached() || std::exchange(has_reported_attached_, true)) return;
  log_.info("a VMM attached");
  if (observer_) observer_(true);
}

void Connection::report_detached() {
  const Observer observer = std::exchange(observer_, {});
  if (observer && has_reported_attached_) observer(false);
}

}  // namespace verbena::vfio_user
