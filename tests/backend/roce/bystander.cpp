#include "tests/backend/roce/bystander.hpp"

#include <fcntl.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "tests/backend/roce/network.hpp"

namespace verbena::roce_test {
namespace {

void require_call(bool succeeded, std::string_view what) {
  if (!succeeded) driver::must<void>(system_failure(what));
}

std::uint16_t udp_port_of(const Frame& frame) {
  using namespace roce;
  const std::uint64_t type = load_big<2>(&frame[ethernet_size - 2]);
  if (type != ETH_P_IP && type != ETH_P_IPV6) return 0;
  const std::size_t udp = ethernet_size + (type == ETH_P_IP ? ipv4_size : ipv6_size);
  const std::size_t protocol = ethernet_size + (type == ETH_P_IP ? 9 : 6);
  if (frame.size() < udp + udp_size || load_big<1>(&frame[protocol]) != IPPROTO_UDP) return 0;
  return load_big<2>(&frame[udp + 2]);
}

}  // namespace

Bystander Bystander::beside(const std::string& interface) {
  enter_own_network();
  UniqueFd socket(::socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_ll address{.sll_family = AF_PACKET,
                            .sll_protocol = htons(ETH_P_ALL),
                            .sll_ifindex = static_cast<int>(::if_nametoindex(interface.c_str()))};
  require_call(
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
      "bind");
  const int room = 1 << 20;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
  return Bystander(std::move(socket));
}

Bystander Bystander::behind_new_tap(const std::string& name) {
  enter_own_network();
  UniqueFd tap(::open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  require_call(tap && ::ioctl(tap.get(), TUNSETIFF, &request) == 0, "/dev/net/tun");
  return Bystander(std::move(tap));
}

void Bystander::send(roce::Bytes frame) const {
  // A frame that a rule drops is reported as a want of buffers.
  require_call(::write(fd_.get(), frame.data(), frame.size()) >= 0 || errno == ENOBUFS, "write");
}

std::vector<Frame> Bystander::take(std::uint16_t port) const {
  std::vector<Frame> frames;
  Frame room(70'000);
  for (ssize_t size = 0; (size = ::read(fd_.get(), room.data(), room.size())) > 0;) {
    Frame frame(room.begin(), room.begin() + size);
    if (udp_port_of(frame) == port) frames.push_back(std::move(frame));
  }
  return frames;
}

Arrangement::Arrangement(const std::string& set_up, std::string tear_down)
    : tear_down_(std::move(tear_down)) {
  run(set_up);
}

Arrangement::~Arrangement() { run(tear_down_); }

}  // namespace verbena::roce_test
