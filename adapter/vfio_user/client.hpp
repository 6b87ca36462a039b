#pragma once

#include <mutex>

#include "adapter/vfio_user/channel.hpp"

namespace verbena::vfio_user {

/// The VMM's end of a connection. Any thread may call it; each call but `post` waits for its reply.
class Client {
 public:
  /// After a server has kept silent this long, the connection is given up.
  static constexpr int patience_seconds = 30;

  struct Region {
    std::uint64_t size;
    UniqueFd file;  // if part of it may be mapped
  };

  /// Takes a connected, blocking socket. Call `agree_version` first.
  explicit Client(UniqueFd socket);

  Result<> agree_version();
  Result<Region> region(std::uint32_t index);
  Result<> map(std::uint64_t address, std::uint64_t size, int fd, std::uint64_t offset,
               bool is_writable);
  Result<> unmap(std::uint64_t address, std::uint64_t size);
  Result<> set_eventfd(std::uint32_t vector, int fd);
  Result<> reset();

  Result<> read(std::uint32_t region, std::uint64_t offset, std::span<std::byte> into);
  /// Writes the first `size` bytes of `value`, 8 at most.
  Result<> write(std::uint32_t region, std::uint64_t offset, std::uint32_t size,
                 std::uint64_t value);
  /// The same with no reply, no lock and no allocation. It keeps its place among the other calls.
  Result<> post(std::uint32_t region, std::uint64_t offset, std::uint32_t size,
                std::uint64_t value) const;

 private:
  /// Fills `answer` with the bytes of the reply's payload that follow the first `skipped`, and
  /// `file` with its descriptor.
  Result<> call(Command command, std::span<const std::byte> request, int fd = -1,
                std::span<std::byte> answer = {}, std::size_t skipped = 0,
                UniqueFd* file = nullptr);
  tl::unexpected<Error> give_up(std::string_view cause) const;

  UniqueFd socket_;
  std::mutex mutex_;  // one call at a time has the members below
  Channel channel_;
  Outgoing request_;
  std::uint16_t last_id_ = 0;
};

}  // namespace verbena::vfio_user
