#include "tools/inspect/client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "base/unix_socket.hpp"

namespace verbena::inspect {

Result<control::Snapshot> fetch(const std::string& socket, const control::Request& request) {
  const auto connection = connect_unix(socket);
  VERBENA_TRY(connection);
  const int fd = connection->get();
  const std::string question = control::encode(request);
  if (::send(fd, question.data(), question.size(), MSG_NOSIGNAL) < 0 ||
      ::shutdown(fd, SHUT_WR) != 0) {
    return system_failure("cannot ask " + socket);
  }

  constexpr int grace_ms = 5000;  // for the process itself, beyond what its actors get
  const int patience_ms = static_cast<int>(request.patience_ms) + grace_ms;
  std::string answer;
  std::vector<char> chunk(std::size_t{256} * 1024);
  for (ssize_t count = 1; count != 0;) {
    pollfd watch{fd, POLLIN};
    if (::poll(&watch, 1, patience_ms) == 0) {
      return failure("{}: no answer in {} s; is its process stopped?", socket, patience_ms / 1000);
    }
    count = ::recv(fd, chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (count > 0) answer.append(chunk.data(), count);
    if (count < 0 && errno != EAGAIN) return system_failure("cannot read from " + socket);
  }
  if (answer.empty()) {
    return failure("{} gave no answer: it is ending, another user's, or no control socket", socket);
  }
  if (request.detailed && answer == control::version_line()) {  // an older daemon has no details
    control::Request plain = request;
    plain.detailed = false;
    return fetch(socket, plain);
  }
  auto snapshot = control::decode_snapshot(answer);
  if (!snapshot) return failure("{}: {}", socket, snapshot.error().message);
  return snapshot;
}

}  // namespace verbena::inspect
