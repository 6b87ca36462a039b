#include "tools/control/order_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "adapter/control/protocol.hpp"
#include "base/unix_socket.hpp"
#include "config/escaping.hpp"
#include "config/socket_paths.hpp"

namespace verbena::control {
namespace {

/// A byte at a time, since a capture's file follows it.
Result<std::string> read_answer(int fd) {
  constexpr int patience_s = 20;
  std::string line;
  while (line.size() < max_request_size) {
    pollfd watch{fd, POLLIN};
    if (::poll(&watch, 1, patience_s * 1000) == 0) {
      return failure(
          "no answer in {} s, so the order may yet be carried out; is its process "
          "stopped, or of an older release?",
          patience_s);
    }
    char next = 0;
    if (::recv(fd, &next, 1, 0) != 1) break;
    if (next == '\n') return line;
    line.push_back(next);
  }
  return failure("no answer: it is ending, another user's, or no control socket");
}

}  // namespace

Result<UniqueFd> give_order(const std::string& socket, const OrderKind& kind,
                            const std::vector<std::string>& fields) {
  const std::string request = encode_order(kind, fields);
  if (request.size() > max_request_size) {
    return failure("the arguments are longer than {} bytes", max_request_size);
  }
  auto path = socket.empty() ? find_control_socket() : socket;
  VERBENA_TRY(path);
  auto connection = connect_unix(*path);
  VERBENA_TRY(connection);
  if (::send(connection->get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return system_failure("cannot ask " + *path);
  }
  const Result<std::string> answer = read_answer(connection->get());
  if (!answer) return failure("{}: {}", *path, answer.error().message);
  if (*answer != order_done) return failure("{}", printable(*answer));
  return connection;
}

}  // namespace verbena::control
