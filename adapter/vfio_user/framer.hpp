#pragma once

#include <deque>
#include <optional>

#include "adapter/vfio_user/protocol.hpp"
#include "base/parcel.hpp"

namespace verbena::vfio_user {

/// Cuts a stream of bytes and descriptors into messages. It does no input or output.
class Framer {
 public:
  /// The next whole message, which lasts until the next call of `space`. After a failure the
  /// stream cannot be trusted again.
  Result<std::optional<Message>> next();

  /// Where more bytes go, once `next` has no message. Never empty.
  std::span<std::byte> space();

  /// `count` bytes were put in `space`. Linux ends a read with the bytes that brought
  /// descriptors, so `fds` belong to the message that holds the last byte.
  void received(std::size_t count, std::vector<UniqueFd> fds);

  /// What has come and is not yet in a message. `unpack` is for a new framer.
  void pack(Parcel& parcel) const;
  void unpack(Parcel& parcel);

 private:
  struct Attached {
    std::uint64_t position;  // in the stream
    UniqueFd fd;
  };

  std::vector<std::byte> buffer_ = std::vector<std::byte>(4096);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t position_ = 0;  // of `begin_` in the stream
  std::deque<Attached> attached_;
};

}  // namespace verbena::vfio_user
