#include "daemon/line_writer.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <utility>

namespace verbena {

LineWriter::LineWriter(int fd, LossNote loss_note)
    : fd_(fd), loss_note_(std::move(loss_note)), thread_([this] { drain(); }) {}

void LineWriter::finish() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void LineWriter::write(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (backlog_.size() >= backlog_bytes) {
    ++lost_;
    return;
  }
  backlog_.append(line).push_back('\n');
  changed_.notify_one();
}

void LineWriter::drain() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_ending_ || !backlog_.empty(); });
    std::string text = std::exchange(backlog_, {});
    const std::uint64_t lost = std::exchange(lost_, 0);
    lock.unlock();
    if (lost > 0) text += loss_note_(lost) + '\n';
    if (text.empty() || (!deliver(text) && is_ending_)) return;
  }
}

bool LineWriter::deliver(std::string_view text) const {
  constexpr int patience_ms = 1000;
  while (!text.empty()) {
    // The descriptor is shared with other processes, so it stays blocking. A pipe that polls as
    // writable takes PIPE_BUF bytes without blocking.
    pollfd watch{.fd = fd_, .events = POLLOUT};
    if (::poll(&watch, 1, patience_ms) <= 0) {
      if (is_ending_) return false;
      continue;
    }
    const ssize_t count = ::write(fd_, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (count > 0) text.remove_prefix(count);
  }
  return true;
}

}  // namespace verbena
