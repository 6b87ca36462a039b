#include "base/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <filesystem>

namespace verbena {
namespace {

/// A new non-blocking socket on which `act`, which is bind or connect, has succeeded.
Result<UniqueFd> socket_at(const std::string& path, decltype(::connect) act,
                           std::string_view verb) {
  const std::string what = fmt::format("cannot {} {}", verb, path);
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty()) return system_failure(what, ENOENT);
  if (path.size() >= sizeof address.sun_path) return system_failure(what, ENAMETOOLONG);
  path.copy(address.sun_path, path.size());

  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || act(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return system_failure(what);
  }
  return socket;
}

Result<> remove_stale_socket(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) {
    return failure("cannot listen at {}: it exists and is not a socket", path);
  }
  const auto probe = connect_unix(path);
  const int code = probe ? 0 : probe.error().system_code;
  if (code == 0 || code == EAGAIN) {
    return failure("cannot listen at {}: something already listens there", path);
  }
  if (code != ECONNREFUSED) return system_failure("cannot listen at " + path, code);
  if (::unlink(path.c_str()) != 0) return system_failure("cannot remove the old socket " + path);
  return {};
}

std::pair<dev_t, ino_t> file_at(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

struct alignas(cmsghdr) ControlBytes {
  std::array<std::byte, CMSG_SPACE(most_sent_descriptors * sizeof(int))> bytes;
};

}  // namespace

std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

ssize_t send_with_descriptors(int socket, std::span<const std::byte> bytes,
                              std::span<const int> fds, int flags) {
  if (fds.empty()) return ::send(socket, bytes.data(), bytes.size(), flags | MSG_NOSIGNAL);
  ControlBytes control{};
  iovec data{const_cast<std::byte*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = &control,
                .msg_controllen = CMSG_SPACE(fds.size_bytes())};
  cmsghdr* part = CMSG_FIRSTHDR(&header);
  part->cmsg_len = CMSG_LEN(fds.size_bytes());
  part->cmsg_level = SOL_SOCKET;
  part->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(part), fds.data(), fds.size_bytes());
  return ::sendmsg(socket, &header, flags | MSG_NOSIGNAL);
}

Received receive_with_descriptors(int socket, std::span<std::byte> space, std::size_t most_fds) {
  ControlBytes control;
  iovec data{space.data(), space.size()};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = &control,
                .msg_controllen = CMSG_SPACE(most_fds * sizeof(int))};
  Received received{::recvmsg(socket, &header, MSG_CMSG_CLOEXEC)};
  if (received.count < 0) return received;
  received.has_lost_fds = (header.msg_flags & MSG_CTRUNC) != 0;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      received.fds.emplace_back(fd);
    }
  }
  return received;
}

Result<UniqueFd> connect_unix(const std::string& path, int flags) {
  auto socket = socket_at(path, ::connect, "connect to");
  if (socket && (flags & SOCK_NONBLOCK) == 0) ::fcntl(socket->get(), F_SETFL, 0);
  return socket;
}

Result<UnixListener> UnixListener::create(const std::string& path, mode_t mode) {
  VERBENA_TRY(remove_stale_socket(path));
  std::string kept_path = path;  // once the file is there, nothing may throw before it has an owner
  auto socket = socket_at(path, ::bind, "listen at");
  VERBENA_TRY(socket);
  UnixListener listener(std::move(*socket), std::move(kept_path));
  // Nobody can connect before listen(), so the mode that bind() gave opens no window.
  if (::chmod(path.c_str(), mode) != 0 || ::listen(listener.fd(), SOMAXCONN) != 0) {
    return system_failure("cannot listen at " + path);
  }
  return listener;
}

UnixListener::UnixListener(UniqueFd socket, std::string path)
    : socket_(std::move(socket)), path_(std::move(path)), file_(file_at(path_)) {}

void UnixListener::pack(Parcel& parcel) const {
  std::error_code ignored;
  parcel.lend("listener", fd());
  parcel.put("path", std::filesystem::absolute(path_, ignored).string());
  parcel.put("file-system", file_.first);
  parcel.put("inode", file_.second);
}

UnixListener UnixListener::unpack(Parcel& parcel) {
  UnixListener listener(parcel.take("listener"), std::string(parcel.text("path")));
  listener.file_ = {parcel.number("file-system"), parcel.number("inode")};
  return listener;
}

Result<UnixListener> UnixListener::share() const {
  UniqueFd copy(::fcntl(fd(), F_DUPFD_CLOEXEC, 0));
  if (!copy) return system_failure("cannot share the socket " + path_);
  return UnixListener(std::move(copy), {});
}

UnixListener::~UnixListener() { withdraw(); }

bool UnixListener::is_at(const std::string& path) const { return file_at(path) == file_; }

UniqueFd UnixListener::withdraw() {
  // A successor may have put its own socket there.
  if (socket_ && !path_.empty() && is_at(path_)) ::unlink(path_.c_str());
  return std::move(socket_);
}

Result<UniqueFd> UnixListener::accept(int flags) const {
  UniqueFd peer(::accept4(fd(), nullptr, nullptr, flags | SOCK_CLOEXEC));
  if (!peer) return system_failure("cannot accept a connection");
  return peer;
}

}  // namespace verbena
