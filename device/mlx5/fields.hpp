#pragma once
// Where the fields of commands and contexts lie. The comment after each is its name in Linux's
// mlx5_ifc.h, by which tests/mlx5/fields_test.py checks it.

#include "device/mlx5/bits.hpp"

// clang-format off
namespace verbena::mlx5::field {

/// Every command, and its answer.
namespace command {
constexpr Field opcode{0x0, 16};                // query_hca_cap_in.opcode
constexpr Field modifier{0x30, 16};             // query_hca_cap_in.op_mod
constexpr Field status{0x0, 8};                 // create_qp_out.status
constexpr Field object{0x48, 24};               // destroy_qp_in.qpn
constexpr Field small_object{0x58, 8};          // destroy_eq_in.eq_number
constexpr Field pages{0x880, 0};                // create_qp_in.pas
constexpr Field context{0x80, 512};             // create_cq_in.cq_context
constexpr Field queue_context{0x100, 1920};     // create_sq_in.ctx
constexpr Field qp_context{0xc0, 1856};         // rst2init_qp_in.qpc
constexpr Field optional_fields{0x80, 32};      // rst2init_qp_in.opt_param_mask
constexpr Field event_mask{0x2c0, 256};         // create_eq_in.event_bitmask
constexpr Field flow_table{0xa8, 24};           // destroy_flow_table_in.table_id
constexpr Field flow_group{0xc0, 32};           // destroy_flow_group_in.group_id
constexpr Field multicast_group{0x80, 128};     // attach_to_mcg_in.multicast_gid
constexpr Field xrc_srq_limit{0x70, 16};        // arm_xrc_srq_in.lwm
constexpr Field key_list_size{0x300, 32};       // create_mkey_in.translations_octword_actual_size
constexpr Field register_id{0x50, 16};          // access_register_in.register_id
constexpr Field register_data{0x80, 0};         // access_register_in.register_data
constexpr Field interface_versions{0x360, 32};  // query_issi_out.supported_issi_dw0
constexpr Field link_state{0x7c, 4};            // query_vport_state_out.state
constexpr Field first_pkey{0x80, 0};            // query_hca_vport_pkey_out.pkey
constexpr Field gid_index{0x40, 16};            // set_roce_address_in.roce_address_index
constexpr Field list_type{0x65, 3};             // query_nic_vport_context_in.allowed_list_type
constexpr Field changed_port_fields{0x60, 32};  // modify_nic_vport_context_in.field_select
constexpr Field new_port_context{0x800, 2048};  // modify_nic_vport_context_in.nic_vport_context
}  // namespace command

/// The general capabilities.
namespace card {
constexpr Field max_qp_cnt{0x186, 10};                      // cmd_hca_cap.max_qp_cnt
constexpr Field out_of_seq_cnt{0x180, 1};                   // cmd_hca_cap.out_of_seq_cnt
constexpr Field retransmission_q_counters{0x182, 1};        // cmd_hca_cap.retransmission_q_counters
constexpr Field enhanced_error_q_counters{0x1b1, 1};        // cmd_hca_cap.enhanced_error_q_counters
constexpr Field rts2rts_qp_counters_set_id{0x169, 1};       // cmd_hca_cap.rts2rts_qp_counters_set_id
constexpr Field log_max_srq_sz{0x80, 8};                    // cmd_hca_cap.log_max_srq_sz
constexpr Field log_max_qp_sz{0x88, 8};                     // cmd_hca_cap.log_max_qp_sz
constexpr Field log_max_qp{0x9b, 5};                        // cmd_hca_cap.log_max_qp
constexpr Field log_max_srq{0xab, 5};                       // cmd_hca_cap.log_max_srq
constexpr Field log_max_cq_sz{0xc8, 8};                     // cmd_hca_cap.log_max_cq_sz
constexpr Field log_max_cq{0xdb, 5};                        // cmd_hca_cap.log_max_cq
constexpr Field log_max_eq_sz{0xe0, 8};                     // cmd_hca_cap.log_max_eq_sz
constexpr Field log_max_mkey{0xea, 6};                      // cmd_hca_cap.log_max_mkey
constexpr Field log_max_eq{0xfc, 4};                        // cmd_hca_cap.log_max_eq
constexpr Field max_indirection{0x100, 8};                  // cmd_hca_cap.max_indirection
constexpr Field log_max_mrw_sz{0x109, 7};                   // cmd_hca_cap.log_max_mrw_sz
constexpr Field umr_extended_translation_offset{0x118, 1};  // cmd_hca_cap.umr_extended_translation_offset
constexpr Field log_max_klm_list_size{0x11a, 6};            // cmd_hca_cap.log_max_klm_list_size
constexpr Field log_max_ra_req_qp{0x14a, 6};                // cmd_hca_cap.log_max_ra_req_qp
constexpr Field log_max_ra_res_qp{0x15a, 6};                // cmd_hca_cap.log_max_ra_res_qp
constexpr Field nic_flow_table{0x1a6, 1};                   // cmd_hca_cap.nic_flow_table
constexpr Field local_ca_ack_delay{0x1ab, 5};               // cmd_hca_cap.local_ca_ack_delay
constexpr Field port_type{0x1b6, 2};                        // cmd_hca_cap.port_type
constexpr Field num_ports{0x1b8, 8};                        // cmd_hca_cap.num_ports
constexpr Field log_max_msg{0x1c3, 5};                      // cmd_hca_cap.log_max_msg
constexpr Field eth_net_offloads{0x21c, 1};                 // cmd_hca_cap.eth_net_offloads
constexpr Field roce{0x21d, 1};                             // cmd_hca_cap.roce
constexpr Field atomic{0x21e, 1};                           // cmd_hca_cap.atomic
constexpr Field cq_oi{0x220, 1};                            // cmd_hca_cap.cq_oi
constexpr Field sctr_data_cqe{0x215, 1};                    // cmd_hca_cap.sctr_data_cqe
constexpr Field cq_resize{0x221, 1};                        // cmd_hca_cap.cq_resize
constexpr Field cq_moderation{0x222, 1};                    // cmd_hca_cap.cq_moderation
constexpr Field block_lb_mc{0x228, 1};                      // cmd_hca_cap.block_lb_mc
constexpr Field imaicl{0x231, 1};                           // cmd_hca_cap.imaicl
constexpr Field xrc{0x23c, 1};                              // cmd_hca_cap.xrc
constexpr Field ud{0x23d, 1};                               // cmd_hca_cap.ud
constexpr Field uc{0x23e, 1};                               // cmd_hca_cap.uc
constexpr Field rc{0x23f, 1};                               // cmd_hca_cap.rc
constexpr Field log_pg_sz{0x258, 8};                        // cmd_hca_cap.log_pg_sz
constexpr Field log_bf_reg_size{0x26b, 5};                  // cmd_hca_cap.log_bf_reg_size
constexpr Field max_wqe_sz_sq{0x290, 16};                   // cmd_hca_cap.max_wqe_sz_sq
constexpr Field max_wqe_sz_rq{0x2b0, 16};                   // cmd_hca_cap.max_wqe_sz_rq
constexpr Field max_qp_mcg{0x2e7, 25};                      // cmd_hca_cap.max_qp_mcg
constexpr Field log_max_mcg{0x318, 8};                      // cmd_hca_cap.log_max_mcg
constexpr Field log_max_transport_domain{0x323, 5};         // cmd_hca_cap.log_max_transport_domain
constexpr Field log_max_pd{0x32b, 5};                       // cmd_hca_cap.log_max_pd
constexpr Field log_max_xrcd{0x33b, 5};                     // cmd_hca_cap.log_max_xrcd
constexpr Field log_max_rqt_size{0x393, 5};                 // cmd_hca_cap.log_max_rqt_size
constexpr Field log_max_wq_sz{0x3db, 5};                    // cmd_hca_cap.log_max_wq_sz
constexpr Field log_max_vlan_list{0x3eb, 5};                // cmd_hca_cap.log_max_vlan_list
constexpr Field log_max_current_mc_list{0x3f3, 5};          // cmd_hca_cap.log_max_current_mc_list
constexpr Field log_max_current_uc_list{0x3fb, 5};          // cmd_hca_cap.log_max_current_uc_list
constexpr Field device_frequency_mhz{0x4c0, 32};            // cmd_hca_cap.device_frequency_mhz
constexpr Field device_frequency_khz{0x4e0, 32};            // cmd_hca_cap.device_frequency_khz
}  // namespace card

namespace offloads {
constexpr Field csum_cap{0x0, 1};               // per_protocol_networking_offload_caps.csum_cap
constexpr Field vlan_cap{0x1, 1};               // per_protocol_networking_offload_caps.vlan_cap
constexpr Field self_lb_en_modifiable{0x8, 1};  // per_protocol_networking_offload_caps.self_lb_en_modifiable
constexpr Field max_lso_cap{0xb, 5};            // per_protocol_networking_offload_caps.max_lso_cap
constexpr Field wqe_inline_mode{0x12, 2};  // per_protocol_networking_offload_caps.wqe_inline_mode
constexpr Field rss_ind_tbl_cap{0x14, 4};  // per_protocol_networking_offload_caps.rss_ind_tbl_cap
constexpr Field cqe_checksum_full{0x23, 1};  // per_protocol_networking_offload_caps.cqe_checksum_full
}  // namespace offloads

namespace atomics {
constexpr Field host_order{0x40, 2};      // atomic_caps.atomic_req_8B_endianness_mode
constexpr Field can_host_order{0x46, 1};  // atomic_caps.supported_atomic_req_8B_endianness_mode_1
constexpr Field operations{0x90, 16};     // atomic_caps.atomic_operations
constexpr Field sizes{0xb0, 16};          // atomic_caps.atomic_size_qp
}  // namespace atomics

namespace roce {
constexpr Field ip_versions{0x8c, 4};           // roce_cap.l3_type
constexpr Field versions{0x98, 8};              // roce_cap.roce_version
constexpr Field udp_port{0xb0, 16};             // roce_cap.r_roce_dest_udp_port
constexpr Field highest_source_port{0xc0, 16};  // roce_cap.r_roce_max_src_udp_port
constexpr Field lowest_source_port{0xd0, 16};   // roce_cap.r_roce_min_src_udp_port
constexpr Field gid_count{0xf0, 16};            // roce_cap.roce_address_table_size
}  // namespace roce

namespace flow_tables {
constexpr Field for_receives{0x200, 512};  // flow_table_nic_cap.flow_table_properties_nic_receive
constexpr Field supported{0x0, 1};         // flow_table_prop_layout.ft_support
constexpr Field can_modify{0x3, 1};        // flow_table_prop_layout.flow_modify_en
constexpr Field log_max_size{0x22, 6};     // flow_table_prop_layout.log_max_ft_size
constexpr Field levels{0x38, 8};           // flow_table_prop_layout.max_ft_level
}  // namespace flow_tables

/// A query of a counter set, and its answer.
namespace counters {
constexpr Field rx_write_requests{0x80, 32};                // query_q_counter_out.rx_write_requests
constexpr Field rx_read_requests{0xc0, 32};                 // query_q_counter_out.rx_read_requests
constexpr Field rx_atomic_requests{0x100, 32};              // query_q_counter_out.rx_atomic_requests
constexpr Field out_of_buffer{0x180, 32};                   // query_q_counter_out.out_of_buffer
constexpr Field out_of_sequence{0x1c0, 32};                 // query_q_counter_out.out_of_sequence
constexpr Field duplicate_request{0x200, 32};               // query_q_counter_out.duplicate_request
constexpr Field rnr_nak_retry_err{0x240, 32};               // query_q_counter_out.rnr_nak_retry_err
constexpr Field packet_seq_err{0x280, 32};                  // query_q_counter_out.packet_seq_err
constexpr Field implied_nak_seq_err{0x2c0, 32};             // query_q_counter_out.implied_nak_seq_err
constexpr Field local_ack_timeout_err{0x300, 32};           // query_q_counter_out.local_ack_timeout_err
constexpr Field resp_local_length_error{0x3c0, 32};         // query_q_counter_out.resp_local_length_error
constexpr Field resp_cqe_error{0x480, 32};                  // query_q_counter_out.resp_cqe_error
constexpr Field req_cqe_error{0x4a0, 32};                   // query_q_counter_out.req_cqe_error
constexpr Field req_remote_invalid_request{0x500, 32};      // query_q_counter_out.req_remote_invalid_request
constexpr Field req_remote_access_errors{0x540, 32};        // query_q_counter_out.req_remote_access_errors
constexpr Field resp_remote_access_errors{0x560, 32};       // query_q_counter_out.resp_remote_access_errors
constexpr Field resp_cqe_flush_error{0x5e0, 32};            // query_q_counter_out.resp_cqe_flush_error
constexpr Field req_cqe_flush_error{0x600, 32};             // query_q_counter_out.req_cqe_flush_error
constexpr Field req_transport_retries_exceeded{0x5a0, 32};  // query_q_counter_out.req_transport_retries_exceeded
constexpr Field req_rnr_retries_exceeded{0x380, 32};        // query_q_counter_out.req_rnr_retries_exceeded
constexpr Field clear{0xc0, 1};                             // query_q_counter_in.clear
constexpr Field set{0xf8, 8};                               // query_q_counter_in.counter_set_id
}  // namespace counters

namespace board {
constexpr Field vendor{0xc8, 24};  // query_adapter_param_block.ieee_vendor_id
constexpr Field name{0x780, 128};  // query_adapter_param_block.vsd_contd_psid
}  // namespace board

namespace port {
constexpr Field roce_on{0x1f, 1};           // nic_vport_context.roce_en
constexpr Field mtu{0x130, 16};             // nic_vport_context.mtu
constexpr Field system_guid{0x140, 64};     // nic_vport_context.system_image_guid
constexpr Field port_guid{0x180, 64};       // nic_vport_context.port_guid
constexpr Field node_guid{0x1c0, 64};       // nic_vport_context.node_guid
constexpr Field mac{0x7a0, 64};             // nic_vport_context.permanent_address
constexpr Field changes_mtu{0x19, 1};       // modify_nic_vport_field_select.mtu
constexpr Field largest_mtu{0x20, 16};      // pmtu_reg.max_mtu
constexpr Field wanted_mtu{0x40, 16};       // pmtu_reg.admin_mtu
constexpr Field actual_mtu{0x60, 16};       // pmtu_reg.oper_mtu
constexpr Field wanted_state{0x14, 4};      // paos_reg.admin_status
constexpr Field actual_state{0x1c, 4};      // paos_reg.oper_status
constexpr Field possible_speeds{0x60, 32};  // ptys_reg.eth_proto_capability
constexpr Field wanted_speeds{0xc0, 32};    // ptys_reg.eth_proto_admin
constexpr Field actual_speed{0x120, 32};    // ptys_reg.eth_proto_oper
}  // namespace port

namespace gid {
constexpr Field address{0x0, 128};  // roce_addr_layout.source_l3_address
constexpr Field has_vlan{0x83, 1};  // roce_addr_layout.vlan_valid
constexpr Field vlan{0x84, 12};     // roce_addr_layout.vlan_id
constexpr Field version{0xd8, 8};   // roce_addr_layout.roce_version
}  // namespace gid

namespace eq {
constexpr Field page_offset{0x54, 6};    // eqc.page_offset
constexpr Field log_size{0x63, 5};       // eqc.log_eq_size
constexpr Field uar{0x68, 24};           // eqc.uar_page
constexpr Field vector{0xb4, 12};        // eqc.intr
constexpr Field log_page_size{0xc3, 5};  // eqc.log_page_size
}  // namespace eq

namespace cq {
constexpr Field entry_size{0x8, 3};       // cqc.cqe_sz
constexpr Field ignores_overrun{0xe, 1};  // cqc.oi
constexpr Field compresses{0x11, 1};      // cqc.cqe_comp_en
constexpr Field collapses{0xb, 1};        // cqc.cc
constexpr Field page_offset{0x54, 6};     // cqc.page_offset
constexpr Field log_size{0x63, 5};        // cqc.log_cq_size
constexpr Field uar{0x68, 24};            // cqc.uar_page
constexpr Field eq{0xa0, 32};             // cqc.c_eqn_or_apu_element
constexpr Field log_page_size{0xc3, 5};   // cqc.log_page_size
constexpr Field record{0x1c0, 64};        // cqc.dbr_addr
}  // namespace cq

namespace qp {
constexpr Field counter_set{0x60, 8};  // qpc.counter_set_id
constexpr Field state{0x0, 4};                 // qpc.state
constexpr Field service{0x8, 8};               // qpc.st
constexpr Field migration_state{0x13, 2};      // qpc.pm_state
constexpr Field has_signatures{0x20, 1};       // qpc.wq_signature
constexpr Field blocks_own_multicast{0x21, 1}; // qpc.block_lb_mc
constexpr Field pd{0x28, 24};                  // qpc.pd
constexpr Field mtu{0x40, 3};                  // qpc.mtu
constexpr Field log_receive_entries{0x49, 4};  // qpc.log_rq_size
constexpr Field log_receive_stride{0x4d, 3};   // qpc.log_rq_stride
constexpr Field has_no_sends{0x50, 1};         // qpc.no_sq
constexpr Field log_send_blocks{0x51, 4};      // qpc.log_sq_size
constexpr Field is_kernels{0x5b, 1};           // qpc.rlky
constexpr Field uar{0x68, 24};                 // qpc.uar_page
constexpr Field log_page_size{0xa3, 5};        // qpc.log_page_size
constexpr Field peer{0xa8, 24};                // qpc.remote_qpn
constexpr Field path{0xc0, 352};               // qpc.primary_address_path
constexpr Field log_reads_sent{0x388, 3};      // qpc.log_sra_max
constexpr Field retry_count{0x38d, 3};         // qpc.retry_count
constexpr Field rnr_retry{0x390, 3};           // qpc.rnr_retry
constexpr Field send_psn{0x3c8, 24};           // qpc.next_send_psn
constexpr Field send_cq{0x3e8, 24};            // qpc.cqn_snd
constexpr Field log_reads_served{0x488, 3};    // qpc.log_rra_max
constexpr Field remote_read{0x490, 1};         // qpc.rre
constexpr Field remote_write{0x491, 1};        // qpc.rwe
constexpr Field remote_atomic{0x492, 1};       // qpc.rae
constexpr Field page_offset{0x494, 6};         // qpc.page_offset
constexpr Field min_rnr_timer{0x4a3, 5};       // qpc.min_rnr_nak
constexpr Field receive_psn{0x4a8, 24};        // qpc.next_rcv_psn
constexpr Field xrc_domain{0x4c8, 24};         // qpc.xrcd
constexpr Field receive_cq{0x4e8, 24};         // qpc.cqn_rcv
constexpr Field record{0x500, 64};             // qpc.dbr_addr
constexpr Field qkey{0x540, 32};               // qpc.q_key
constexpr Field receive_kind{0x565, 3};        // qpc.rq_type
constexpr Field srq{0x568, 24};                // qpc.srqn_rmpn_xrqn
constexpr Field short_fetches{0x630, 8};  // qpc.cs_req
constexpr Field short_receives{0x638, 8};      // qpc.cs_res
}  // namespace qp

namespace path {
constexpr Field pkey_index{0x10, 16};    // ads.pkey_index
constexpr Field timeout{0x40, 5};        // ads.ack_timeout
constexpr Field source_index{0x48, 8};   // ads.src_addr_index
constexpr Field hop_limit{0x58, 8};      // ads.hop_limit
constexpr Field traffic_class{0x64, 8};  // ads.tclass
constexpr Field flow_label{0x6c, 20};    // ads.flow_label
constexpr Field destination{0x80, 128};  // ads.rgid_rip
constexpr Field priority{0x121, 3};      // ads.eth_prio
constexpr Field port{0x128, 8};          // ads.vhca_port_num
constexpr Field mac_start{0x130, 16};    // ads.rmac_47_32
}  // namespace path

namespace key {
constexpr Field free{0x1, 1};                  // mkc.free
constexpr Field high_mode{0x3, 3};             // mkc.access_mode_4_2
constexpr Field remote_atomic{0x11, 1};        // mkc.a
constexpr Field remote_write{0x12, 1};         // mkc.rw
constexpr Field remote_read{0x13, 1};          // mkc.rr
constexpr Field local_write{0x14, 1};          // mkc.lw
constexpr Field mode{0x16, 2};                 // mkc.access_mode_1_0
constexpr Field qp{0x20, 24};                  // mkc.qpn
constexpr Field tag{0x38, 8};                  // mkc.mkey_7_0
constexpr Field has_signatures{0x61, 1};       // mkc.bsf_en
constexpr Field peer_may_invalidate{0x67, 1};  // mkc.en_rinval
constexpr Field covers_all{0x60, 1};           // mkc.length64
constexpr Field pd{0x68, 24};                  // mkc.pd
constexpr Field start{0x80, 64};               // mkc.start_addr
constexpr Field length{0xc0, 64};              // mkc.len
constexpr Field list_capacity{0x1a0, 32};      // mkc.translations_octword_size
constexpr Field log_page_size{0x1db, 5};       // mkc.log_page_size
}  // namespace key

/// Of an SRQ, and of a queue of the Ethernet port.
namespace ring {
constexpr Field kind{0x0, 4};             // wq.wq_type
constexpr Field page_offset{0x2b, 5};     // wq.page_offset
constexpr Field limit{0x30, 16};          // wq.lwm
constexpr Field pd{0x48, 24};             // wq.pd
constexpr Field uar{0x68, 24};            // wq.uar_page
constexpr Field record{0x80, 64};         // wq.dbr_addr
constexpr Field log_stride{0x10c, 4};     // wq.log_wq_stride
constexpr Field log_page_size{0x113, 5};  // wq.log_wq_pg_sz
constexpr Field log_size{0x11b, 5};       // wq.log_wq_sz
}  // namespace ring

/// What holds such a ring.
namespace queue {
constexpr Field state{0x8, 4};             // sqc.state
constexpr Field cq{0x48, 24};              // sqc.cqn
constexpr Field ring{0x180, 1536};         // sqc.wq
constexpr Field flushes_receives{0xd, 1};  // rqc.flush_in_error_en
}  // namespace queue

namespace xrc_srq {
constexpr Field state{0x0, 4};            // xrc_srqc.state
constexpr Field log_size{0x4, 4};         // xrc_srqc.log_xrc_srq_size
constexpr Field log_stride{0x25, 3};      // xrc_srqc.log_rq_stride
constexpr Field domain{0x28, 24};         // xrc_srqc.xrcd
constexpr Field page_offset{0x40, 6};     // xrc_srqc.page_offset
constexpr Field cq{0x48, 24};             // xrc_srqc.cqn
constexpr Field log_page_size{0x82, 6};   // xrc_srqc.log_page_size
constexpr Field pd{0xc8, 24};             // xrc_srqc.pd
constexpr Field limit{0xe0, 16};          // xrc_srqc.lwm
constexpr Field record_start{0x140, 32};  // xrc_srqc.db_record_addr_h
}  // namespace xrc_srq

}  // namespace verbena::mlx5::field
// clang-format on
