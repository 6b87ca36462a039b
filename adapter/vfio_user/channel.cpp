#include "adapter/vfio_user/channel.hpp"

#include <sys/socket.h>

#include <array>

namespace verbena::vfio_user {
namespace {

std::vector<UniqueFd> descriptors_of(msghdr& header) {
  std::vector<UniqueFd> fds;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      fds.emplace_back(fd);
    }
  }
  return fds;
}

ssize_t send_with_descriptor(int socket, std::span<const std::byte> bytes, int fd) {
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof fd)> control{};
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  cmsghdr* part = CMSG_FIRSTHDR(&header);
  part->cmsg_len = CMSG_LEN(sizeof fd);
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(part), &fd, sizeof fd);
  return ::sendmsg(socket, &header, MSG_NOSIGNAL);
}

}  // namespace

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
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(most_descriptors * sizeof(int))> control{};
  const std::span<std::byte> space = framer_.space();
  iovec data{space.data(), space.size()};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  const ssize_t count = ::recvmsg(socket_, &header, MSG_CMSG_CLOEXEC);
  if (count == 0 || (count < 0 && errno == ECONNRESET)) return false;
  if (count < 0 && errno == EINTR) return true;
  if (count < 0) return system_failure("cannot read from the socket");
  framer_.received(count, descriptors_of(header));
  if ((header.msg_flags & MSG_CTRUNC) != 0) {
    return failure("a message brought more than {} descriptors, or this process has too many open",
                   most_descriptors);
  }
  return true;
}

Result<> Channel::send(std::span<const std::byte> bytes, int fd) const {
  while (!bytes.empty()) {
    const ssize_t count = fd < 0 ? ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL)
                                 : send_with_descriptor(socket_, bytes, fd);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return system_failure("cannot write to the socket");
    bytes = bytes.subspan(count);
    fd = -1;
  }
  return {};
}

}  // namespace verbena::vfio_user
