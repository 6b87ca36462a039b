#include "adapter/vfio_user/client.hpp"

#include <sys/socket.h>

namespace verbena::vfio_user {
namespace {

struct ShortWrite {
  RegionAccess access;
  std::uint64_t value;
};

template <class Body>
std::span<const std::byte> bytes_in(const Body& body) {
  return std::as_bytes(std::span(&body, 1));
}

}  // namespace

Client::Client(UniqueFd socket) : socket_(std::move(socket)), channel_(socket_.get()) {
  const timeval patience{.tv_sec = patience_seconds};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(socket_.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
}

Result<> Client::agree_version() { return call(Command::version, bytes_in(Version{0, 0})); }

Result<Client::Region> Client::region(std::uint32_t index) {
  const RegionInfo request{.argsz = sizeof request + sizeof(SparseMmap), .index = index};
  RegionInfo info{};
  UniqueFd file;
  VERBENA_TRY(call(Command::region_info, bytes_in(request), -1,
                   std::as_writable_bytes(std::span(&info, 1)), 0, &file));
  return Region{info.size, std::move(file)};
}

Result<> Client::map(std::uint64_t address, std::uint64_t size, int fd, std::uint64_t offset,
                     bool is_writable) {
  const std::uint32_t flags = VFIO_DMA_MAP_FLAG_READ | (is_writable ? VFIO_DMA_MAP_FLAG_WRITE : 0);
  return call(Command::dma_map, bytes_in(DmaMap{sizeof(DmaMap), flags, offset, address, size}), fd);
}

Result<> Client::unmap(std::uint64_t address, std::uint64_t size) {
  return call(Command::dma_unmap, bytes_in(DmaUnmap{sizeof(DmaUnmap), 0, address, size}));
}

Result<> Client::set_eventfd(std::uint32_t vector, int fd) {
  const SetIrqs request{sizeof request, VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
                        VFIO_PCI_MSIX_IRQ_INDEX, vector, 1};
  return call(Command::set_irqs, bytes_in(request), fd);
}

Result<> Client::reset() { return call(Command::reset, {}); }

Result<> Client::read(std::uint32_t region, std::uint64_t offset, std::span<std::byte> into) {
  const RegionAccess request{offset, region, static_cast<std::uint32_t>(into.size())};
  return call(Command::region_read, bytes_in(request), -1, into, sizeof request);
}

Result<> Client::write(std::uint32_t region, std::uint64_t offset, std::uint32_t size,
                       std::uint64_t value) {
  const ShortWrite request{{offset, region, size}, value};
  return call(Command::region_write, bytes_in(request).first(sizeof(RegionAccess) + size));
}

Result<> Client::post(std::uint32_t region, std::uint64_t offset, std::uint32_t size,
                      std::uint64_t value) const {
  const auto length = static_cast<std::uint32_t>(sizeof(Header) + sizeof(RegionAccess) + size);
  const std::pair message{Header{0, Command::region_write, length, flag_no_reply, 0},
                          ShortWrite{{offset, region, size}, value}};
  const auto sent = channel_.send(bytes_in(message).first(length));
  return sent ? sent : give_up(sent.error().message);
}

Result<> Client::call(Command command, std::span<const std::byte> request, int fd,
                      std::span<std::byte> answer, std::size_t skipped, UniqueFd* file) {
  const std::lock_guard lock(mutex_);
  request_.begin({++last_id_, command, 0, type_command, 0});
  if (!request.empty()) request_.add_bytes(request);
  if (auto sent = channel_.send(request_.bytes(), fd); !sent) {
    if (sent.error().system_code == EBADF) return failure("{} is not an open descriptor", fd);
    return give_up(sent.error().message);
  }

  auto received = channel_.receive();
  if (!received) return give_up(received.error().message);
  if (!*received) return give_up("it closed the socket");
  Message& reply = **received;
  if (reply.header.id != last_id_ || (reply.header.flags & type_mask) != type_reply) {
    return give_up("it sent something other than the reply");
  }
  if ((reply.header.flags & flag_error) != 0) {
    return failure("the daemon refused, and its log says why: {}",
                   std::generic_category().message(static_cast<int>(reply.header.error)));
  }
  if (reply.payload.size() < skipped + answer.size()) return give_up("its reply is too short");
  std::copy_n(reply.payload.begin() + skipped, answer.size(), answer.begin());
  if (file != nullptr && !reply.fds.empty()) *file = std::move(reply.fds[0]);
  return {};
}

tl::unexpected<Error> Client::give_up(std::string_view cause) const {
  ::shutdown(socket_.get(), SHUT_RDWR);
  return tl::unexpected(Error{fmt::format("lost the daemon: {}", cause), ECONNRESET});
}

}  // namespace verbena::vfio_user
