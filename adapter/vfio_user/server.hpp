#pragma once

#include <functional>
#include <thread>

#include "adapter/verbena.h"
#include "messages/log.hpp"
#include "messages/unique_fd.hpp"

namespace verbena::vfio_user {

/// Serves one device to one VMM at a time. Each VMM has a thread, which sleeps in its socket: a
/// doorbell then costs one read and one write, and a VMM that stalls holds up only itself.
class Server {
 public:
  /// Called on the VMM's thread: with true once it has attached, and with false once all that it
  /// made is freed.
  using Observer = std::function<void(bool is_attached)>;

  Server(verbena_device* device, Log log, Observer observer = {})
      : device_(device), log_(std::move(log)), observer_(std::move(observer)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { disconnect(); }

  /// Takes a connected, blocking socket. Closes it at once if another VMM is still there.
  void serve(UniqueFd socket);
  bool has_client() const;
  /// Returns when the device is as new.
  void disconnect();

 private:
  void converse();

  verbena_device* device_;
  Log log_;
  Observer observer_;
  UniqueFd socket_;
  std::thread thread_;
};

}  // namespace verbena::vfio_user
