#pragma once

#include "adapter/vfio_user/framer.hpp"

namespace verbena::vfio_user {

/// Sends and receives messages on a blocking Unix socket that someone else owns.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  /// Waits for a message, which lasts until the next call. Empty once the peer has left.
  Result<std::optional<Message>> receive();

  /// Linux queues a short message whole, so several threads may send those at once.
  Result<> send(std::span<const std::byte> bytes, int fd = -1) const;

  // The steps of those two, each of which a signal cuts short.
  Framer& framer() { return framer_; }
  /// False at the end of the stream.
  Result<bool> read_more();
  /// How many bytes went. `fd` goes with the first.
  Result<std::size_t> send_some(std::span<const std::byte> bytes, int fd) const;

 private:
  int socket_;
  Framer framer_;
};

}  // namespace verbena::vfio_user
