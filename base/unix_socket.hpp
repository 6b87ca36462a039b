#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/parcel.hpp"
#include "base/result.hpp"
#include "base/unique_fd.hpp"

namespace verbena {

/// Connects a stream socket without waiting: a full backlog fails with EAGAIN. `flags` are those
/// of socket(2) that the result is to have, such as SOCK_NONBLOCK.
Result<UniqueFd> connect_unix(const std::string& path, int flags = 0);

/// The process at the other end, as it was when it connected or began to listen.
std::optional<ucred> peer_of(int socket);

/// The most descriptors that Linux lets one message carry.
inline constexpr std::size_t most_sent_descriptors = 253;

/// One sendmsg, which raises no SIGPIPE.
ssize_t send_with_descriptors(int socket, std::span<const std::byte> bytes,
                              std::span<const int> fds, int flags = 0);

struct Received {
  ssize_t count = 0;  // as recvmsg gives it
  std::vector<UniqueFd> fds;
  bool has_lost_fds = false;
};
/// One recvmsg, with room for `most_fds` descriptors.
Received receive_with_descriptors(int socket, std::span<std::byte> space, std::size_t most_fds);

/// A non-blocking stream socket that listens at a path, and removes the path when it ends.
class UnixListener {
 public:
  /// Takes the place of a socket that a dead process left, but of nothing else.
  static Result<UnixListener> create(const std::string& path, mode_t mode = 0600);
  /// The listener of another process, from what `pack` wrote there.
  static UnixListener unpack(Parcel& parcel);

  UnixListener(UnixListener&&) noexcept = default;
  UnixListener& operator=(UnixListener&&) = delete;
  ~UnixListener();

  int fd() const { return socket_.get(); }
  /// Whether connecting to `path` reaches this socket, however that is spelt.
  bool is_at(const std::string& path) const;
  /// Removes the path now, and hands the socket over.
  UniqueFd withdraw();
  /// Fails with EAGAIN if nobody waits.
  Result<UniqueFd> accept(int flags = 0) const;
  void pack(Parcel& parcel) const;
  /// The same socket, with no say over the path.
  Result<UnixListener> share() const;

 private:
  UnixListener(UniqueFd socket, std::string path);

  UniqueFd socket_;
  std::string path_;
  std::pair<dev_t, ino_t> file_;
};

}  // namespace verbena
