// The programs that scripts/bench-roce times. Each prints the payload bytes a second that arrived.

#include <arpa/inet.h>
#include <sys/socket.h>

#include <cstdio>
#include <thread>

#include "tests/backend/roce/network.hpp"

namespace verbena::roce_test {
namespace {

using namespace driver;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds duration{2};
constexpr std::size_t message_size = 1 << 20;
constexpr std::uint64_t depth = 16;
constexpr std::size_t payload_size = 4096;
constexpr std::size_t datagram_size = payload_size + 16;  // with room for a BTH and an ICRC

void report(std::uint64_t bytes, Clock::duration took) {
  fmt::print("{:.0f}\n", static_cast<double>(bytes) / std::chrono::duration<double>(took).count());
}

void move_messages(Opcode opcode, const Settings& settings) {
  add_wire();
  const Runtime runtime = must(create_runtime());
  const auto near = must(Machine::boot(runtime.get(), on_wire(0, {settings})));
  const auto far = boot_in_second_process(on_wire(1, {settings}));
  const Process here = must(Process::start(*near->guest));
  const Process there = must(Process::start(*far->guest));
  const auto local = must(Mr::create(*here.pd, {.length = message_size}));
  const auto remote = must(Mr::create(*there.pd, {.length = message_size}));
  const auto qp = must(here.create_qp());
  const auto peer = must(there.create_qp());
  must(connect(*qp, *peer, {.mtu = Mtu::bytes_4096}));

  const SendWr request = rdma_wr(opcode, 0, {local->sge(0, message_size)}, remote->remote());
  for (std::uint64_t i = 0; i < depth; ++i) qp->post(request);
  std::uint64_t done = 0;
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < duration) {
    // The two workers need a CPU each, so this thread keeps out of their way.
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
    for (abi::Cqe cqe{}; here.cq->poll({&cqe, 1}) == 1; ++done) {
      if (cqe.status != raw(Status::success)) throw std::runtime_error("a request failed");
      qp->post(request);
    }
  }
  report(done * message_size, Clock::now() - start);
}

/// A UDP socket, and a batch of datagrams for it.
class BareUdp {
 public:
  explicit BareUdp(const std::string& receiver) {
    ::inet_pton(AF_INET, receiver.c_str(), &address_.sin_addr);
    const int room = 4 << 20;
    for (const int name : {SO_RCVBUF, SO_RCVBUFFORCE}) set(name, room);
    for (std::size_t i = 0; i < batch; ++i) {
      pieces_[i] = {&bytes_[i * datagram_size], datagram_size};
      messages_[i].msg_hdr = {.msg_iov = &pieces_[i], .msg_iovlen = 1};
    }
  }

  void send_until_killed() {
    if (::connect(socket_.get(), address(), sizeof address_) != 0) {
      must<void>(system_failure("connect"));
    }
    for (;;) ::sendmmsg(socket_.get(), messages_.data(), batch, 0);
  }

  void receive() {
    set(SO_RCVTIMEO, timeval{.tv_sec = 10});
    if (::bind(socket_.get(), address(), sizeof address_) != 0 ||
        ::recvmmsg(socket_.get(), messages_.data(), 1, 0, nullptr) != 1) {
      must<void>(system_failure("no datagram came"));
    }
    std::uint64_t count = 0;
    const Clock::time_point start = Clock::now();
    // Polling spares the sender the cost of waking it.
    while (Clock::now() - start < duration) {
      count += std::max(0, ::recvmmsg(socket_.get(), messages_.data(), batch, MSG_DONTWAIT, {}));
    }
    report(count * payload_size, Clock::now() - start);
  }

 private:
  static constexpr std::size_t batch = 32;

  template <class Value>
  void set(int name, const Value& value) {
    ::setsockopt(socket_.get(), SOL_SOCKET, name, &value, sizeof value);
  }
  const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  UniqueFd socket_{::socket(AF_INET, SOCK_DGRAM, 0)};
  sockaddr_in address_{.sin_family = AF_INET, .sin_port = htons(4791)};
  std::vector<std::byte> bytes_ = std::vector<std::byte>(batch * datagram_size);
  std::array<iovec, batch> pieces_{};
  std::array<mmsghdr, batch> messages_{};
};

int bench(const std::string& what, const std::string& argument) {
  if (what == "write" || what == "read") {
    move_messages(what == "read" ? Opcode::read : Opcode::write,
                  {{"segmentation-offload", argument}});
  } else if (what == "udp-send") {
    BareUdp(argument).send_until_killed();
  } else if (what == "udp-receive") {
    BareUdp(argument).receive();
  } else {
    fmt::print(stderr, "usage: bench_roce write|read on|off, or udp-send|udp-receive ADDRESS\n");
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace verbena::roce_test

int main(int count, char** words) {
  return count == 3 ? verbena::roce_test::bench(words[1], words[2])
                    : verbena::roce_test::bench("", "");
}
