#include "device/mlx5/capabilities.hpp"

#include <bit>

#include "device/mlx5/counter_commands.hpp"
#include "device/mlx5/fields.hpp"
#include "device/mlx5/key_codec.hpp"
#include "device/mlx5/layouts.hpp"

namespace verbena::mlx5 {
namespace {

using Values = std::vector<std::pair<Field, std::uint32_t>>;

std::uint32_t log2_of(std::uint32_t power_of_two) { return std::countr_zero(power_of_two); }

Values general_capabilities(const Limits& limits) {
  using namespace field::card;
  constexpr std::uint32_t ethernet = 1;
  constexpr std::uint32_t clock_mhz = 1000;  // so that a timestamp is in nanoseconds
  return {
      {port_type, ethernet},
      {num_ports, 1},
      {field::card::roce, 1},
      {rc, 1},
      {uc, 1},
      {ud, 1},
      {block_lb_mc, 1},
      {xrc, 1},
      {atomic, 1},
      {imaicl, 1},  // indirect keys, and so memory windows
      {cq_oi, 1},
      {sctr_data_cqe, limits.short_messages_in_cqes ? 1 : 0},
      {cq_resize, 1},
      {cq_moderation, 1},
      {max_qp_cnt, CounterCommands::most_sets},
      {rts2rts_qp_counters_set_id, 1},
      {out_of_seq_cnt, 1},
      {retransmission_q_counters, 1},
      {enhanced_error_q_counters, 1},
      {log_max_qp, log2_of(limits.max_qp)},
      {log_max_qp_sz, log2_of(limits.max_qp_wr)},
      {log_max_srq, log2_of(limits.max_srq)},
      {log_max_srq_sz, log2_of(limits.max_srq_wr)},
      {log_max_cq, log2_of(limits.max_cq)},
      {log_max_cq_sz, log2_of(limits.max_cqe)},
      {log_max_eq, log2_of(max_event_queues)},
      {log_max_eq_sz, log_max_eq_size},
      {log_max_mkey, log2_of(limits.max_mr)},
      {log_max_pd, log2_of(limits.max_pd)},
      {log_max_msg, log2_of(limits.max_message)},
      {log_max_ra_req_qp, log2_of(limits.max_qp_rd_atom)},
      {log_max_ra_res_qp, log2_of(limits.max_qp_init_rd_atom)},
      {log_max_mcg, limits.multicast ? log2_of(max_multicast_groups) : 0},
      {max_qp_mcg, limits.multicast ? max_qps_in_group : 0},
      {log_max_xrcd, log_max_plain_objects},
      {log_max_transport_domain, log_max_plain_objects},
      {log_max_mrw_sz, 48},
      {log_max_klm_list_size, log_max_key_list},
      {max_indirection, 1},
      {umr_extended_translation_offset, 1},
      {max_wqe_sz_sq, 1024},
      {max_wqe_sz_rq, limits.max_sge * segment_size},
      {log_pg_sz, log2_of(page_size)},
      {log_bf_reg_size, log2_of(2 * uar::send_stride)},
      {local_ca_ack_delay, 15},
      {device_frequency_mhz, clock_mhz},
      {device_frequency_khz, clock_mhz * 1000},
      // The Ethernet driver does not load without these.
      {eth_net_offloads, 1},
      {nic_flow_table, 1},
      {log_max_wq_sz, log_max_frame_ring},
      {log_max_rqt_size, 8},
      {log_max_vlan_list, 12},
      {log_max_current_uc_list, 7},
      {log_max_current_mc_list, 10},
  };
}

Values ethernet_capabilities() {
  using namespace field::offloads;
  constexpr std::uint32_t headers_need_not_be_inline = 2;
  return {{csum_cap, 1},
          {cqe_checksum_full, 1},
          {vlan_cap, 1},
          {max_lso_cap, 16},
          {rss_ind_tbl_cap, 8},
          {self_lb_en_modifiable, 1},
          {wqe_inline_mode, headers_need_not_be_inline}};
}

Values atomic_capabilities() {
  using namespace field::atomics;
  constexpr std::uint32_t compare_swap_and_fetch_add = 3;
  return {{operations, compare_swap_and_fetch_add},
          {sizes, sizeof(std::uint64_t)},
          {can_host_order, 1},
          {host_order, 1}};
}

Values roce_capabilities(const Limits& limits) {
  using namespace field::roce;
  constexpr std::uint32_t only_version_2 = 4;
  return {{versions, only_version_2},
          {ip_versions, 7},
          {udp_port, 4791},
          {lowest_source_port, 0xc000},
          {highest_source_port, 0xffff},
          {gid_count, limits.max_gids}};
}

Values flow_capabilities() {
  using namespace field::flow_tables;
  Values values{{supported, 1}, {can_modify, 1}, {levels, 64}, {log_max_size, 16}};
  for (auto& value : values) value.first.first_bit += for_receives.first_bit;
  return values;
}

Values capabilities_of(std::uint32_t group, const Limits& limits) {
  switch (group) {
    case 0: return general_capabilities(limits);
    case 1: return ethernet_capabilities();
    case 3: return atomic_capabilities();
    case 4: return roce_capabilities(limits);
    case 7: return flow_capabilities();
    default: return {};
  }
}

}  // namespace

void encode_capabilities(std::uint32_t group, const Limits& limits, WritableBits into) {
  for (const auto& [field, value] : capabilities_of(group, limits)) into.set(field, value);
}

}  // namespace verbena::mlx5
