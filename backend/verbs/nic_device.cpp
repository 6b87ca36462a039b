#include "backend/verbs/nic_device.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

namespace verbena {
namespace {

void lower(std::uint32_t& limit, int hosts) {
  limit = std::min(limit, static_cast<std::uint32_t>(std::max(hosts, 0)));
}

/// The guest rounds these sizes up to a power of two.
void lower_to_power_of_two(std::uint32_t& limit, int hosts) {
  lower(limit, hosts);
  limit = std::bit_floor(limit);
}

}  // namespace

bool NicGids::is_roce_v1(std::uint8_t index) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& entry) { return entry.index == index && !entry.is_roce_v2; });
}

Result<std::uint8_t> NicGids::index_of(const Gid& gid) const {
  for (const Entry& entry : entries_) {
    if (entry.gid == gid && entry.is_roce_v2) return entry.index;
  }
  return failure(
      "the host's port has no RoCEv2 GID {}: add that address to its netdev, or set "
      "manage-addresses",
      to_string(gid));
}

Result<std::unique_ptr<NicDevice>> NicDevice::open(const BackendSettings& settings, const Log& log,
                                                   const ThreadHook& hook) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  if (!list || count == 0) {
    return failure(
        "the host has no RDMA device: load the NIC's driver and ib_uverbs, and install "
        "ibverbs-providers; the backends local and roce need none");
  }
  std::string names;
  for (ibv_device* device : std::span(list.get(), static_cast<std::size_t>(count))) {
    const std::string name = ibv_get_device_name(device);
    if (settings.ibdev.empty() || settings.ibdev == name) {
      std::unique_ptr<NicDevice> opened(new NicDevice(log, hook));
      VERBENA_TRY(opened->attach(*device, settings));
      return opened;
    }
    names += (names.empty() ? "" : ", ") + name;
  }
  return failure("the host has no RDMA device '{}': set ibdev to one of {}", settings.ibdev, names);
}

Result<> NicDevice::attach(ibv_device& device, const BackendSettings& settings) {
  name_ = ibv_get_device_name(&device);
  port_ = settings.ibport;
  context_.reset(ibv_open_device(&device));
  if (!context_) {
    return system_failure(fmt::format("cannot open {} (/dev/infiniband/{} must be writable)", name_,
                                      &device.dev_name[0]));
  }
  if (const int code = ibv_query_device(context(), &device_attributes_)) {
    return system_failure("ibv_query_device", code);
  }
  const Result<Provider> provider = Provider::of(device, device_attributes_);
  VERBENA_TRY(provider);
  provider_ = *provider;
  if (ibv_query_port(context(), port_, &port_attributes_) != 0) {
    return failure("{} has no port {}: set ibport to a number from 1 to {}", name_, port_,
                   device_attributes_.phys_port_cnt);
  }
  if (port_attributes_.link_layer != IBV_LINK_LAYER_ETHERNET) {
    return failure("{} port {} is InfiniBand, and guests speak RoCE: choose an Ethernet port",
                   name_, port_);
  }
  if (port_attributes_.state != IBV_PORT_ACTIVE) {
    return failure("{} port {} is down: check its cable, and bring its netdev up with `ip link`",
                   name_, port_);
  }
  if (!settings.netdev.empty()) netdev_index_ = if_nametoindex(settings.netdev.c_str());
  may_use_windows_ = settings.fast_registration.value_or(provider_.has_safe_windows());
  if (!may_use_windows_ && !settings.fast_registration) {
    log_.info(
        "{} is Linux rxe, so the guest gets no fast registration; set dev-caps-fast-registration "
        "if you trust every guest and peer not to crash the host",
        name_);
  }

  channel_.reset(ibv_create_comp_channel(context()));
  if (!channel_) return system_failure("ibv_create_comp_channel");
  for (const int fd : {channel_->fd, context_->async_fd}) {
    if (::fcntl(fd, F_SETFL, O_NONBLOCK) != 0) return system_failure("fcntl");
  }
  return {};
}

bool NicDevice::has_windows() const {
  constexpr unsigned type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  return (device_attributes_.device_cap_flags & type_2) != 0 && context_->ops.alloc_mw != nullptr;
}

void NicDevice::constrain(Limits& limits) const {
  const ibv_device_attr& nic = device_attributes_;
  // One host CQ must hold all that a QP can have outstanding.
  const int half_a_cq = nic.max_cqe / 2;
  lower(limits.max_qp, nic.max_qp);
  lower_to_power_of_two(limits.max_qp_wr, std::min(nic.max_qp_wr, half_a_cq));
  lower_to_power_of_two(limits.max_sge, std::min(nic.max_sge, nic.max_sge_rd));
  lower(limits.max_cq, nic.max_cq);
  lower_to_power_of_two(limits.max_cqe, nic.max_cqe);
  lower(limits.max_mr, nic.max_mr);
  lower(limits.max_pd, nic.max_pd);
  lower(limits.max_ah, nic.max_ah);
  lower(limits.max_srq, nic.max_srq);
  lower_to_power_of_two(limits.max_srq_wr, std::min(nic.max_srq_wr, half_a_cq));
  lower_to_power_of_two(limits.max_srq_sge, nic.max_srq_sge);
  lower(limits.max_qp_rd_atom, nic.max_qp_rd_atom);
  lower(limits.max_qp_init_rd_atom, nic.max_qp_init_rd_atom);
  limits.max_message = std::min(limits.max_message, port_attributes_.max_msg_sz);
  limits.max_mr_size = std::min(limits.max_mr_size, nic.max_mr_size);
  limits.mtu = std::min(limits.mtu, static_cast<Mtu>(port_attributes_.active_mtu));
  if (nic.atomic_cap == IBV_ATOMIC_NONE) limits.atomics = false;
  if (!has_windows() || !may_use_windows_) limits.fast_registration = false;
}

Result<NicGids> NicDevice::read_gids() const {
  std::vector<ibv_gid_entry> table(static_cast<std::size_t>(port_attributes_.gid_tbl_len) *
                                   device_attributes_.phys_port_cnt);
  const ssize_t count = ibv_query_gid_table(context(), table.data(), table.size(), 0);
  if (count < 0) return system_failure("ibv_query_gid_table", static_cast<int>(-count));
  table.resize(static_cast<std::size_t>(count));
  // VLANs of one port can hold the same address.
  std::stable_partition(table.begin(), table.end(), [this](const ibv_gid_entry& entry) {
    return entry.ndev_ifindex == netdev_index_;
  });

  std::vector<NicGids::Entry> entries;
  for (const ibv_gid_entry& entry : table) {
    // A path has 8 bits for the index.
    if (entry.port_num == port_ && entry.gid_index <= UINT8_MAX) {
      entries.push_back({std::bit_cast<Gid>(entry.gid), static_cast<std::uint8_t>(entry.gid_index),
                         entry.gid_type == IBV_GID_TYPE_ROCE_V2});
    }
  }
  return NicGids(std::move(entries));
}

Result<ibv_ah_attr> NicDevice::address_of(const Path& path) const {
  auto index =
      read_gids().and_then([&](const NicGids& gids) { return gids.index_of(path.source); });
  VERBENA_TRY(index);
  return ibv_ah_attr{.grh = {.dgid = std::bit_cast<ibv_gid>(path.destination),
                             .flow_label = path.flow_label,
                             .sgid_index = *index,
                             .hop_limit = path.hop_limit,
                             .traffic_class = path.traffic_class},
                     .sl = path.service_level,
                     .is_global = 1,
                     .port_num = port_};
}

tl::unexpected<Error> NicDevice::refusal(std::string_view call, int code) {
  tl::unexpected<Error> error = system_failure(call, code);
  rlimit locked{};
  if ((code == ENOMEM || code == EPERM) && ::getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
      locked.rlim_cur != RLIM_INFINITY) {
    error.value().message += fmt::format(
        "; this process may lock only {} KiB of memory: raise that with `ulimit -l unlimited`, or "
        "LimitMEMLOCK=infinity in its unit",
        locked.rlim_cur / 1024);
  }
  return error;
}

void NicDevice::report_leak(int code) const {
  log_.error("{} keeps an object until the device ends: {}", name_,
             std::generic_category().message(code));
}

}  // namespace verbena
