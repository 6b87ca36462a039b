#pragma once

#include <libmnl/libmnl.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>

#include "base/result.hpp"

namespace verbena {

/// Sends the kernel a few small requests, and waits for its verdict.
class Netlink {
 public:
  static Result<Netlink> open(int bus);

  int fd() const { return mnl_socket_get_fd(socket_.get()); }

  /// Begins a request. With NLM_F_ACK in `flags`, `commit` awaits its answer.
  template <class Header>
  nlmsghdr* add(std::uint16_t type, std::uint16_t flags, const Header& header) {
    nlmsghdr* message = begin(type, flags);
    std::memcpy(mnl_nlmsg_put_extra_header(message, sizeof header), &header, sizeof header);
    return message;
  }

  /// Sends the requests as one. A failure begins with `what`.
  Result<> commit(std::string_view what);

 private:
  using Socket = std::unique_ptr<mnl_socket, int (*)(mnl_socket*)>;
  explicit Netlink(Socket socket) : socket_(std::move(socket)) {}
  nlmsghdr* begin(std::uint16_t type, std::uint16_t flags);
  void end_request();

  Socket socket_;
  alignas(nlmsghdr) std::array<char, 4096> bytes_{};
  std::size_t size_ = 0;  // of the requests before the open one
  bool has_open_request_ = false;
  unsigned awaited_ = 0;
};

/// The attributes that are added while it lives lie inside this one.
class Nest {
 public:
  Nest(nlmsghdr* message, std::uint16_t type)
      : message_(message), start_(mnl_attr_nest_start(message, type)) {}
  Nest(const Nest&) = delete;
  Nest& operator=(const Nest&) = delete;
  ~Nest() { mnl_attr_nest_end(message_, start_); }

 private:
  nlmsghdr* message_;
  nlattr* start_;
};

}  // namespace verbena
