#include "adapter/vfio_user/channel.hpp"

#include "base/unix_socket.hpp"

namespace verbena::vfio_user {

Result<std::optional<Message>> Channel::receive() {
  for (;;) {
    auto message = framer_.next();
    if (!message || *message) return message;
    auto more = read_more();
    VERBENA_TRY(more);
    if (!*more) return std::nullopt;
  }
}

Result<bool> Channel::read_more() {
  auto [count, fds, has_lost_fds] =
      receive_with_descriptors(socket_, framer_.space(), most_descriptors);
  if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
  if (count < 0 && errno == EINTR) return true;
  if (count < 0) return system_failure("cannot read from the socket");
  framer_.received(count, std::move(fds));
  if (has_lost_fds) {
    return failure("a message brought more than {} descriptors, or this process has too many open",
                   most_descriptors);
  }
  return true;
}

Result<std::size_t> Channel::send_some(std::span<const std::byte> bytes, int fd) const {
  const ssize_t count = send_with_descriptors(socket_, bytes, {&fd, fd < 0 ? 0U : 1U});
  if (count < 0 && errno != EINTR) return system_failure("cannot write to the socket");
  return std::max<ssize_t>(count, 0);
}

Result<> Channel::send(std::span<const std::byte> bytes, int fd) const {
  while (!bytes.empty()) {
    auto count = send_some(bytes, fd);
    VERBENA_TRY(count);
    bytes = bytes.subspan(*count);
    if (*count > 0) fd = -1;
  }
  return {};
}

}  // namespace verbena::vfio_user
