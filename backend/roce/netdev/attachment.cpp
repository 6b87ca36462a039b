#include "backend/roce/netdev/attachment.hpp"

#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "backend/roce/netdev/drop_rule.hpp"
#include "backend/roce/netdev/frame_filter.hpp"
#include "backend/roce/wire/layout.hpp"

namespace verbena::roce {
namespace {

template <class Value>
Result<> set_option(const UniqueFd& socket, int level, int name, const Value& value) {
  if (::setsockopt(socket.get(), level, name, &value, sizeof value) == 0) return {};
  return system_failure(fmt::format("cannot set option {} of a packet socket", name));
}

/// Only the host's CAP_NET_ADMIN may pass net.core.rmem_max and wmem_max.
Result<> size_buffers(const UniqueFd& socket, int bytes) {
  for (const auto& [forced, plain] :
       {std::pair{SO_RCVBUFFORCE, SO_RCVBUF}, std::pair{SO_SNDBUFFORCE, SO_SNDBUF}}) {
    if (!set_option(socket, SOL_SOCKET, forced, bytes)) {
      VERBENA_TRY(set_option(socket, SOL_SOCKET, plain, bytes));
    }
  }
  return {};
}

/// It takes nothing until it is bound, by when it has its filter.
Result<> bind_socket(const UniqueFd& socket, const Interface& interface,
                     const std::optional<MacAddress>& mac) {
  std::vector<sock_filter> filter = frame_filter(mac);
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  VERBENA_TRY(set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER, program));
  VERBENA_TRY(set_option(socket, SOL_PACKET, PACKET_VNET_HDR, 1));
  const sockaddr_ll address{
      .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL), .sll_ifindex = interface.index};
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return system_failure("cannot bind a packet socket");
  }
  if (!mac || *mac == interface.mac) return {};

  // A bridge shows what passes between its ports only when it is promiscuous.
  packet_mreq wanted{.mr_ifindex = interface.index, .mr_type = PACKET_MR_PROMISC};
  if (interface.kind != Interface::Kind::bridge) {
    wanted.mr_type = PACKET_MR_UNICAST;
    wanted.mr_alen = mac->size();
    std::copy(mac->begin(), mac->end(), wanted.mr_address);
  }
  return set_option(socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, wanted);
}

Result<Mtu> largest_mtu_on(const Interface& interface) {
  for (auto code = raw(Mtu::bytes_4096); code >= raw(Mtu::bytes_256); --code) {
    if (bytes_of(Mtu{code}) + largest_overhead <= interface.mtu) return Mtu{code};
  }
  return failure("its MTU of {} is too small", interface.mtu);
}

Result<> duplicate(int fd, UniqueFd& copy) {
  copy = UniqueFd(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy) return system_failure("cannot duplicate a socket");
  return {};
}

Result<Attachment> attach_anew(const BackendSettings& settings) {
  const auto interface = Interface::find(settings.netdev);
  VERBENA_TRY(interface);
  const auto mtu = largest_mtu_on(*interface);
  VERBENA_TRY(mtu);
  if (interface->kind == Interface::Kind::bridge && !settings.mac) {
    return failure("it is a bridge, so `mac` must give the address of the guest's NIC");
  }

  Attachment made{.largest_mtu = *mtu, .mac = settings.mac};
  made.socket = UniqueFd(::socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!made.socket) return system_failure("cannot open a packet socket, which needs CAP_NET_RAW");
  VERBENA_TRY(duplicate(made.socket.get(), made.socket_again));
  VERBENA_TRY(size_buffers(made.socket, static_cast<int>(settings.socket_buffer)));

  if (interface->kind == Interface::Kind::tap) {
    auto detour = TapDetour::open(*interface);
    VERBENA_TRY(detour);
    made.detour = std::move(*detour);
    VERBENA_TRY(bind_socket(made.socket, made.detour->side(), made.mac));
  } else {
    made.mac = settings.mac.value_or(interface->mac);
    auto rule = add_drop_rule(*interface, *made.mac);
    VERBENA_TRY(rule);
    VERBENA_TRY(duplicate(rule->fd(), made.drop_rule));
    VERBENA_TRY(bind_socket(made.socket, *interface, made.mac));
  }
  return made;
}

Result<Attachment> inherit_attachment(Parcel& parcel) {
  Attachment made{.largest_mtu = static_cast<Mtu>(parcel.number("largest-mtu")),
                  .drop_rule = parcel.take("drop-rule"),
                  .socket = parcel.take("socket"),
                  .is_inherited = true};
  if (const auto mac = parcel.bytes("mac"); mac.size() == sizeof(MacAddress)) {
    std::memcpy(made.mac.emplace().data(), mac.data(), mac.size());
  }
  VERBENA_TRY(duplicate(made.socket.get(), made.socket_again));
  auto detour = TapDetour::unpack(parcel);
  VERBENA_TRY(detour);
  made.detour = std::move(*detour);
  return made;
}

}  // namespace

Result<Attachment> Attachment::open(const BackendSettings& settings, Parcel& parcel) {
  if (parcel.fd("socket") >= 0) return inherit_attachment(parcel);
  auto made = attach_anew(settings);
  VERBENA_TRY(made);
  parcel.put("largest-mtu", raw(made->largest_mtu));
  if (made->mac) parcel.put_bytes("mac", std::as_bytes(std::span(*made->mac)));
  parcel.lend("drop-rule", made->drop_rule.get());
  parcel.lend("socket", made->socket.get());
  if (made->detour) made->detour->pack(parcel);
  return made;
}

}  // namespace verbena::roce
