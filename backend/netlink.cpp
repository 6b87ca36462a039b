#include "backend/netlink.hpp"

namespace verbena {

Result<Netlink> Netlink::open(int bus) {
  Socket socket(mnl_socket_open2(bus, SOCK_CLOEXEC), mnl_socket_close);
  if (!socket || mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID) != 0) {
    return system_failure("cannot open a netlink socket");
  }
  return Netlink(std::move(socket));
}

nlmsghdr* Netlink::begin(std::uint16_t type, std::uint16_t flags) {
  end_request();
  nlmsghdr* message = mnl_nlmsg_put_header(&bytes_[size_]);
  message->nlmsg_type = type;
  message->nlmsg_flags = NLM_F_REQUEST | flags;
  has_open_request_ = true;
  if ((flags & NLM_F_ACK) != 0) ++awaited_;
  return message;
}

void Netlink::end_request() {
  if (!std::exchange(has_open_request_, false)) return;
  size_ += reinterpret_cast<const nlmsghdr*>(&bytes_[size_])->nlmsg_len;
}

Result<> Netlink::commit(std::string_view what) {
  end_request();
  const unsigned awaited = std::exchange(awaited_, 0);
  if (mnl_socket_sendto(socket_.get(), bytes_.data(), std::exchange(size_, 0)) < 0) {
    return system_failure(what);
  }
  for (unsigned heard = 0; heard < awaited; ++heard) {
    const ssize_t size = mnl_socket_recvfrom(socket_.get(), bytes_.data(), bytes_.size());
    if (size < 0 || mnl_cb_run(bytes_.data(), size, 0, 0, nullptr, nullptr) == MNL_CB_ERROR) {
      return system_failure(what);
    }
  }
  return {};
}

}  // namespace verbena
