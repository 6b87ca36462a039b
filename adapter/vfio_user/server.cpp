#include "adapter/vfio_user/server.hpp"

#include <pthread.h>
#include <sys/socket.h>

#include <thread>

namespace verbena::vfio_user {
namespace {

template <class Body>
Result<> run_detached(Body body) {
  try {
    std::thread([body = std::move(body)] {
      ::pthread_setname_np(::pthread_self(), "verbena-vmm");
      body();
    }).detach();
    return {};
  } catch (const std::system_error& error) {
    return failure("cannot start a thread for the VMM: {}", error.what());
  }
}

}  // namespace

void close_in_background(UniqueFd socket, std::shared_ptr<void> token) {
  ::shutdown(socket.get(), SHUT_RDWR);
  const auto owned = std::make_shared<UniqueFd>(std::move(socket));
  // With no thread to be had, it is closed here after all.
  static_cast<void>(run_detached([owned, token = std::move(token)] { *owned = {}; }));
}

Server::~Server() {
  if (connection_) connection_->end();
}

void Server::serve(UniqueFd socket) {
  if (has_client()) {
    log_.warn("turned a connection away: a VMM already has this device");
    return close_in_background(std::move(socket), threads_);
  }
  auto next =
      std::make_shared<Connection>(std::move(socket), device_, log_, observer_, connection_);
  const auto started = start(next);
  if (!started) return log_.error("{}", started.error().message);
  connection_ = std::move(next);
}

Result<> Server::start(const std::shared_ptr<Connection>& connection) const {
  return run_detached([connection, token = threads_] { connection->converse(); });
}

Result<> Server::unpack(Parcel& parcel) {
  UniqueFd socket = parcel.take("socket");
  if (!socket) return {};
  connection_ = std::make_shared<Connection>(std::move(socket), device_, log_, observer_, nullptr);
  connection_->hold();
  Result<> unpacked = connection_->unpack(parcel);
  // Even so, it needs its thread: nobody else may close what the VMM has sent.
  VERBENA_TRY(start(connection_));
  return unpacked;
}

void Server::unplug() {
  if (connection_) connection_->unplug();
  device_ = nullptr;
  observer_ = {};
}

}  // namespace verbena::vfio_user
