#pragma once

#include <memory>

#include "adapter/vfio_user/connection.hpp"

namespace verbena::vfio_user {

/// Closes a socket on a thread of its own, which holds `token`. Messages that wait in the socket
/// may hold descriptors, and the last close of one can block for as long as its sender likes.
void close_in_background(UniqueFd socket, std::shared_ptr<void> token = {});

/// Serves one device to one VMM at a time. Each VMM has a thread, which sleeps in its socket: a
/// doorbell then costs one read and one write, and a VMM that stalls holds up only itself. No
/// call here waits for a VMM.
class Server {
 public:
  Server(verbena_device* device, Log log, Connection::Observer observer = {})
      : device_(device), log_(std::move(log)), observer_(std::move(observer)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Hangs up, and leaves the device as new.
  ~Server();

  /// False while too many threads of earlier connections have yet to end.
  bool has_room() const { return threads_.use_count() <= most_threads; }
  /// Takes a connected, blocking socket. Closes it at once if another VMM is still there.
  void serve(UniqueFd socket);
  bool has_client() const { return connection_ && connection_->is_open(); }
  /// Gives the device up, and takes no more sockets. A VMM that is there stays connected.
  void unplug();

  /// Null if no VMM has ever come.
  Connection* connection() const { return connection_.get(); }
  /// Takes on the VMM that `Connection::pack` wrote, if any. Its connection is held.
  Result<> unpack(Parcel& parcel);

 private:
  static constexpr long most_threads = 16;

  Result<> start(const std::shared_ptr<Connection>& connection) const;

  verbena_device* device_;
  Log log_;
  Connection::Observer observer_;
  std::shared_ptr<Connection> connection_;
  std::shared_ptr<void> threads_ = std::make_shared<char>();  // each holds a copy
};

}  // namespace verbena::vfio_user
