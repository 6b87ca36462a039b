#include "tests/guest/programs/link.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>

namespace verbena::guest {

Link::Link(const std::string& server) : is_client_(!server.empty()) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  expect(getaddrinfo(is_client_ ? server.c_str() : nullptr, service, &hints, &found) == 0,
         "the server's name to resolve");
  const Owned<addrinfo, freeaddrinfo> address(found);

  socket_ = UniqueFd(socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (is_client_) {
    succeed(connect(socket_.get(), address->ai_addr, address->ai_addrlen), "connect");
  } else {
    succeed(bind(socket_.get(), address->ai_addr, address->ai_addrlen), "bind");
    succeed(listen(socket_.get(), 1), "listen");
    socket_ = UniqueFd(accept(socket_.get(), nullptr, nullptr));
  }
}

void Link::swap_bytes(std::span<std::byte> bytes) {
  const auto size = static_cast<ssize_t>(bytes.size());
  expect(send(socket_.get(), bytes.data(), size, MSG_NOSIGNAL) == size &&
             recv(socket_.get(), bytes.data(), size, MSG_WAITALL) == size,
         "the other side to go on");
}

}  // namespace verbena::guest
