#include "backend/verbs/host_address.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include "backend/roce/host/netlink.hpp"

namespace verbena {
namespace {

Result<> change_address(std::uint16_t change, std::uint16_t flags, unsigned netdev, const Gid& gid,
                        std::string_view what) {
  auto netlink = roce::Netlink::open(NETLINK_ROUTE);
  VERBENA_TRY(netlink);
  const std::span<const std::uint8_t> address = std::span(gid.bytes).last(gid.is_ipv4() ? 4 : 16);
  nlmsghdr* request = netlink->add(
      change, flags | NLM_F_ACK,
      ifaddrmsg{.ifa_family = static_cast<std::uint8_t>(gid.is_ipv4() ? AF_INET : AF_INET6),
                .ifa_prefixlen = static_cast<std::uint8_t>(8 * address.size()),
                .ifa_flags = IFA_F_NODAD,  // the guest holds it too, which is no conflict
                .ifa_index = netdev});
  mnl_attr_put(request, IFA_LOCAL, address.size(), address.data());
  // Deprecated from the start, so that the host's own traffic does not come from it.
  const ifa_cacheinfo lifetime{.ifa_prefered = 0, .ifa_valid = UINT32_MAX};
  mnl_attr_put(request, IFA_CACHEINFO, sizeof lifetime, &lifetime);
  return netlink->commit(what);
}

}  // namespace

Result<std::unique_ptr<HostAddress>> HostAddress::add(const std::string& netdev, const Gid& gid) {
  const std::string what = fmt::format("cannot add {} to {}", to_string(gid), netdev);
  const unsigned index = if_nametoindex(netdev.c_str());
  if (index == 0) return system_failure(what);
  Result<> added = change_address(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, index, gid, what);
  if (added) return std::unique_ptr<HostAddress>(new HostAddress(index, gid));
  if (added.error().system_code == EEXIST) return nullptr;
  if (added.error().system_code == EPERM) added.error().message += "; it takes CAP_NET_ADMIN";
  return tl::unexpected(added.error());
}

// It fails only if the address or its netdev is gone already.
HostAddress::~HostAddress() { (void)change_address(RTM_DELADDR, 0, netdev_index_, gid_, {}); }

}  // namespace verbena
