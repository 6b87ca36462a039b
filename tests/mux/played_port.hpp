#pragma once

#include <fcntl.h>

#include <functional>
#include <future>

#include "base/unique_fd.hpp"
#include "mux/mad_port.hpp"
#include "tests/catch.hpp"
#include "tests/mux/mads.hpp"

namespace verbena::mux {

inline void write_bytes(int fd, std::span<const std::byte> bytes) {
  if (::write(fd, bytes.data(), bytes.size()) != std::ssize(bytes)) FAIL("a write fell short");
}

/// MADs come in through a pipe. A send to `silent` waits for `give_up`, and fails.
class PlayedPort final : public MadPort {
 public:
  PlayedPort() {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    reader_ = UniqueFd(ends[0]);
    writer_ = UniqueFd(ends[1]);
    ::fcntl(reader_.get(), F_SETFL, O_NONBLOCK);
  }

  void arrive(const Gid& at, const Mad& mad, std::uint8_t gid_index = 0) {
    const IncomingMad incoming{
        {.has_grh = 1, .nic_gid_index = gid_index, .peer = gid("10.0.0.9")}, mad, at};
    write_bytes(writer_.get(), std::as_bytes(std::span(&incoming, 1)));
  }

  int fd() const override { return reader_.get(); }
  Result<std::optional<IncomingMad>> receive() override {
    IncomingMad incoming;
    if (::read(fd(), &incoming, sizeof incoming) < 0) return std::nullopt;
    if (while_receiving) while_receiving();
    return incoming;
  }
  Result<std::unique_ptr<MadSender>> open_sender() override {
    return std::make_unique<Sender>(given_up_);
  }

  static inline const Gid silent = gid("10.0.0.66");
  std::promise<void> give_up;
  std::function<void()> while_receiving;  // runs on the server's thread

 private:
  struct Sender final : MadSender {
    explicit Sender(std::shared_future<void> future) : given_up(std::move(future)) {}
    Result<> send(const Message& message) override {
      if (message.envelope.peer != silent) return {};
      given_up.wait_for(std::chrono::minutes(2));
      return failure("no answer to ARP");
    }
    std::shared_future<void> given_up;
  };

  UniqueFd reader_, writer_;
  std::shared_future<void> given_up_ = give_up.get_future();
};

}  // namespace verbena::mux
