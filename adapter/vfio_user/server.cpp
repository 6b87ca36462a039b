#include "adapter/vfio_user/server.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "adapter/vfio_user/channel.hpp"
#include "adapter/vfio_user/session.hpp"

namespace verbena::vfio_user {

void Server::serve(UniqueFd socket) {
  if (has_client()) {
    log_.warn("turned a connection away: a VMM already has this device");
    return;
  }
  disconnect();
  socket_ = std::move(socket);
  try {
    thread_ = std::thread([this] { converse(); });
  } catch (const std::system_error& error) {
    log_.error("cannot start a thread for the VMM: {}", error.what());
    socket_ = {};
  }
}

bool Server::has_client() const {
  pollfd watch{.fd = socket_.get(), .events = POLLRDHUP};
  return socket_ && ::poll(&watch, 1, 0) == 0;
}

void Server::disconnect() {
  if (!thread_.joinable()) return;
  ::shutdown(socket_.get(), SHUT_RDWR);
  thread_.join();
  socket_ = {};
}

void Server::converse() {
  ::pthread_setname_np(::pthread_self(), "verbena-vmm");
  Tripwire tripwire{.socket = socket_.get()};
  Channel channel(socket_.get());
  bool is_attached = false;
  for (Session session(device_, log_, tripwire);;) {
    const auto message = channel.receive();
    if (!message) log_.warn("dropped the VMM: {}", message.error().message);
    if (!message || !*message) break;
    const Outgoing* reply = session.handle(**message);
    if (!is_attached && session.is_attached()) {
      is_attached = true;
      log_.info("a VMM attached");
      if (observer_) observer_(true);
    }
    if (reply != nullptr && !channel.send(reply->bytes(), reply->fd)) break;
  }
  ::shutdown(socket_.get(), SHUT_RDWR);
  if (tripwire.tripped) log_.error("dropped the VMM: part of its guest's memory file is gone");
  if (!is_attached) return;
  log_.info("the VMM left");
  if (observer_) observer_(false);
}

}  // namespace verbena::vfio_user
