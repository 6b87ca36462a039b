#include "backend/roce/netdev/tap_detour.hpp"

#include <fcntl.h>
#include <linux/if_link.h>
#include <linux/if_tun.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/tc_act/tc_mirred.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "backend/roce/netdev/frame_filter.hpp"
#include "backend/roce/wire/layout.hpp"

namespace verbena::roce {
namespace {

constexpr std::uint16_t create_or_replace = NLM_F_CREATE | NLM_F_ACK;

/// Always the same priority and handle, so that a filter left by a crash is replaced.
tcmsg filter_place(const Interface& interface, std::uint32_t direction) {
  return {.tcm_ifindex = interface.index,
          .tcm_handle = 1,
          .tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction),
          .tcm_info = TC_H_MAKE(std::uint32_t{udp_port} << 16, htons(ETH_P_ALL))};
}

/// What `program` matches arrives on `target`. With no target, the program returns the verdict.
void add_filter(Netlink& netlink, const tcmsg& place, std::span<const sock_filter> program,
                const Interface* target) {
  nlmsghdr* filter = netlink.add(RTM_NEWTFILTER, create_or_replace, place);
  mnl_attr_put_strz(filter, TCA_KIND, "bpf");
  const Nest options(filter, TCA_OPTIONS);
  mnl_attr_put_u16(filter, TCA_BPF_OPS_LEN, program.size());
  mnl_attr_put(filter, TCA_BPF_OPS, program.size_bytes(), program.data());
  if (target == nullptr) return mnl_attr_put_u32(filter, TCA_BPF_FLAGS, TCA_BPF_FLAG_ACT_DIRECT);

  const Nest actions(filter, TCA_BPF_ACT);
  const Nest first(filter, 1);
  mnl_attr_put_strz(filter, TCA_ACT_KIND, "mirred");
  const Nest action_options(filter, TCA_ACT_OPTIONS);
  const tc_mirred redirect{.action = TC_ACT_STOLEN,
                           .eaction = TCA_INGRESS_REDIR,
                           .ifindex = static_cast<std::uint32_t>(target->index)};
  mnl_attr_put(filter, TCA_MIRRED_PARMS, sizeof redirect, &redirect);
}

}  // namespace

Result<std::unique_ptr<TapDetour>> TapDetour::open(const Interface& tap) {
  auto netlink = Netlink::open(NETLINK_ROUTE);
  VERBENA_TRY(netlink);
  auto detour = std::make_unique<TapDetour>(tap, std::move(*netlink));
  VERBENA_TRY(detour->make_side());
  VERBENA_TRY(detour->add_filters());
  return detour;
}

void TapDetour::pack(Parcel& parcel) const {
  parcel.put("tap-index", tap_.index);
  parcel.lend("side-owner", side_owner_.get());
}

Result<std::unique_ptr<TapDetour>> TapDetour::unpack(Parcel& parcel) {
  if (parcel.fd("side-owner") < 0) return nullptr;
  auto netlink = Netlink::open(NETLINK_ROUTE);
  VERBENA_TRY(netlink);
  const Interface tap{.index = static_cast<int>(parcel.number("tap-index"))};
  auto detour = std::make_unique<TapDetour>(tap, std::move(*netlink));
  detour->side_owner_ = parcel.take("side-owner");
  return detour;
}

Result<> TapDetour::make_side() {
  // No frame passes through this descriptor, and a sandbox may forbid opening files to write.
  UniqueFd owner(::open("/dev/net/tun", O_RDONLY | O_CLOEXEC));
  if (!owner) return system_failure("cannot open /dev/net/tun");
  const std::string name = fmt::format("roce{}", tap_.index);
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = static_cast<short>(IFF_TAP | IFF_NO_PI | IFF_TUN_EXCL);
  if (::ioctl(owner.get(), TUNSETIFF, &request) != 0) {
    if (errno == EBUSY) return failure("another device uses it, since {} exists", name);
    return system_failure(fmt::format("cannot create {}, which needs CAP_NET_ADMIN", name));
  }
  side_owner_ = std::move(owner);
  auto side = Interface::find(name);
  VERBENA_TRY(side);
  side_ = std::move(*side);

  const ifinfomsg up{.ifi_index = side_.index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  mnl_attr_put_u32(netlink_.add(RTM_SETLINK, NLM_F_ACK, up), IFLA_MTU, tap_.mtu);
  return netlink_.commit(fmt::format("cannot bring {} up", name));
}

Result<> TapDetour::add_filters() {
  for (const Interface* each : {&side_, &tap_}) {
    const tcmsg hooks{.tcm_ifindex = each->index,
                      .tcm_handle = TC_H_MAKE(TC_H_CLSACT, 0),
                      .tcm_parent = TC_H_CLSACT};
    mnl_attr_put_strz(netlink_.add(RTM_NEWQDISC, create_or_replace, hooks), TCA_KIND, "clsact");
    VERBENA_TRY(netlink_.commit(fmt::format("cannot add a clsact qdisc to {}", each->name)));
  }
  // Packet sockets see a frame before this drops it.
  const std::array<sock_filter, 1> drop{{{BPF_RET | BPF_K, 0, 0, TC_ACT_SHOT}}};
  const std::vector<sock_filter> roce_frames = frame_filter(std::nullopt);
  add_filter(netlink_, filter_place(side_, TC_H_MIN_INGRESS), drop, nullptr);
  add_filter(netlink_, filter_place(side_, TC_H_MIN_EGRESS), roce_frames, &tap_);
  add_filter(netlink_, filter_place(tap_, TC_H_MIN_EGRESS), roce_frames, &side_);
  return netlink_.commit("cannot add tc filters, which need cls_bpf and act_mirred");
}

TapDetour::~TapDetour() {
  if (!side_owner_) return;
  tcmsg place = filter_place(tap_, TC_H_MIN_EGRESS);
  place.tcm_handle = 0;  // all of its priority
  netlink_.add(RTM_DELTFILTER, NLM_F_ACK, place);
  // A process that gave up CAP_NET_ADMIN leaves the filter, which then drops what it matches.
  std::ignore = netlink_.commit("cannot remove a tc filter");
}

}  // namespace verbena::roce
