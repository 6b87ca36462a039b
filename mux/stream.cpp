#include "mux/stream.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

namespace verbena::mux {
namespace {

/// A new socket, after `attach` (bind or connect) to `path`.
Result<UniqueFd> socket_at(const std::string& path,
                           int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return failure("{}: a socket's path has at most {} bytes", path, sizeof address.sun_path - 1);
  }
  path.copy(address.sun_path, path.size());
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || attach(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return system_failure(path);
  }
  return socket;
}

}  // namespace

Result<Stream> Stream::connect(const std::string& path) {
  auto socket = socket_at(path, ::connect);
  VERBENA_TRY(socket);
  return Stream(std::move(*socket));
}

Result<std::optional<Message>> Stream::receive() {
  for (;;) {
    const std::span<std::byte> room = framer_.room();
    const ssize_t count = ::recv(fd(), room.data(), room.size(), MSG_DONTWAIT);
    if (count == 0) return failure("the connection was closed");
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    if (count < 0) return system_failure("recv");
    if (auto message = framer_.advance(static_cast<std::size_t>(count))) return message;
  }
}

Result<> Stream::flush() {
  while (!outbox_.empty()) {
    const auto rest = std::as_bytes(std::span(&outbox_.front(), 1)).subspan(written_);
    const ssize_t count = ::send(fd(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) break;
    if (count < 0) return system_failure("send");
    written_ = (written_ + static_cast<std::size_t>(count)) % sizeof(Message);
    if (written_ == 0) outbox_.pop_front();
  }
  return {};
}

Result<UniqueFd> listen_on(const std::string& path) {
  if (std::error_code unreadable; std::filesystem::is_socket(path, unreadable)) {
    const auto other = Stream::connect(path);
    if (other) return failure("{}: another multiplexer listens there; stop it first", path);
    if (other.error().system_code == ECONNREFUSED) ::unlink(path.c_str());
  }
  auto socket = socket_at(path, ::bind);
  if (socket && ::listen(socket->get(), SOMAXCONN) != 0) return system_failure(path);
  return socket;
}

}  // namespace verbena::mux
