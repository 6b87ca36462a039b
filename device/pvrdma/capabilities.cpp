#include "device/pvrdma/capabilities.hpp"

#include <endian.h>

namespace verbena::pvrdma {

abi::Capabilities capabilities_of(const Limits& limits, std::uint64_t node_guid) {
  constexpr std::uint64_t firmware_1_0_0 = std::uint64_t{1} << 32;
  constexpr std::uint32_t has_system_image_guid = 1U << 11;
  constexpr std::uint8_t compare_swap_and_fetch_add = 1 | 2;
  constexpr std::uint8_t invalidation_and_fast_registration = 1 | 2 | 4;
  constexpr std::uint8_t ack_delay_134_ms = 15;
  return {
      .fw_ver = firmware_1_0_0,
      .node_guid = htobe64(node_guid),
      .sys_image_guid = htobe64(node_guid),
      .max_mr_size = limits.max_mr_size,
      .page_size_cap = page_size,
      .atomic_arg_sizes = limits.atomics ? sizeof(std::uint64_t) : 0,
      .vendor_id = abi::vendor_id,
      .vendor_part_id = abi::device_id,
      .hw_ver = 1,
      .max_qp = limits.max_qp,
      .max_qp_wr = limits.max_qp_wr,
      .device_cap_flags = has_system_image_guid,
      .max_sge = limits.max_sge,
      .max_sge_rd = limits.max_sge,
      .max_cq = limits.max_cq,
      .max_cqe = limits.max_cqe,
      .max_mr = limits.max_mr,
      .max_pd = limits.max_pd,
      .max_qp_rd_atom = limits.max_qp_rd_atom,
      .max_res_rd_atom = limits.max_qp_rd_atom * limits.max_qp,
      .max_qp_init_rd_atom = limits.max_qp_init_rd_atom,
      .max_ah = limits.max_ah,
      .max_srq = limits.max_srq,
      .max_srq_wr = limits.max_srq_wr,
      .max_srq_sge = limits.max_srq_sge,
      .max_uar = limits.max_uar,
      .gid_tbl_len = limits.max_gids,
      .max_pkeys = 1,
      .local_ca_ack_delay = ack_delay_134_ms,
      .phys_port_cnt = 1,
      .atomic_ops = limits.atomics ? compare_swap_and_fetch_add : std::uint8_t{0},
      .bmme_flags = limits.fast_registration ? invalidation_and_fast_registration : std::uint8_t{0},
      .gid_types = abi::gid_type_roce_v2,
      .max_fast_reg_page_list_len = limits.fast_registration ? max_fast_region_pages : 0,
  };
}

abi::PortResponse port_attributes_of(const Limits& limits, bool is_up) {
  constexpr std::uint32_t down = 1;
  constexpr std::uint32_t active = 4;
  constexpr std::uint8_t four_lanes = 2;
  constexpr std::uint8_t lane_25_gbit = 32;
  constexpr std::uint8_t disabled = 3;
  constexpr std::uint8_t link_up = 5;
  return {.state = is_up ? active : down,
          .max_mtu = raw(limits.mtu),
          .active_mtu = raw(limits.mtu),
          .gid_tbl_len = limits.max_gids,
          .max_msg_sz = limits.max_message,
          .pkey_tbl_len = 1,
          .max_vl_num = 1,
          .width = four_lanes,
          .speed = lane_25_gbit,
          .phys_state = is_up ? link_up : disabled};
}

}  // namespace verbena::pvrdma
