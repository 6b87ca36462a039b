pkg_check_modules(ROCE REQUIRED IMPORTED_TARGET GLOBAL libisal libmnl)
pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs libmlx5)

verbena_layer(backend
  SOURCES backend.cpp netlink.cpp network_header.cpp responder.cpp retry_policy.cpp
          capture/block_ring.cpp capture/capture.cpp capture/local_packets.cpp capture/tap.cpp
          ethernet/frame_headers.cpp ethernet/offloads.cpp ethernet/stream_uplink.cpp
          ethernet/uplink.cpp
          faults/fault_plan.cpp faults/faulty_transport.cpp
          local/local_requester.cpp local/local_responder.cpp
          roce/inbox.cpp roce/outbox.cpp roce/roce_backend.cpp roce/roce_transport.cpp
          roce/netdev/attachment.cpp roce/netdev/drop_rule.cpp roce/netdev/frame_filter.cpp
          roce/netdev/interface.cpp roce/netdev/tap_detour.cpp
          roce/protocol/datagrams.cpp roce/protocol/rc_requester.cpp roce/protocol/rc_responder.cpp
          roce/protocol/incoming_message.cpp roce/protocol/retry_timer.cpp
          roce/protocol/saved_state.cpp roce/protocol/uc_connection.cpp
          roce/wire/frame_batch.cpp roce/wire/frame_parser.cpp roce/wire/icrc.cpp
          verbs/address_keeper.cpp verbs/alias.cpp verbs/netdev_address.cpp verbs/mad_transport.cpp
          verbs/huge_file.cpp verbs/nic_device.cpp verbs/nic_fast_keys.cpp verbs/nic_memory.cpp
          verbs/nic_qp.cpp verbs/nic_queues.cpp
          verbs/nic_receives.cpp verbs/nic_requester.cpp verbs/nic_responder.cpp
          verbs/nic_srq_feed.cpp verbs/provider.cpp verbs/verbs_backend.cpp
          verbs/verbs_transport.cpp
  USES base messages mux
  LINKS PkgConfig::ROCE PkgConfig::IBVERBS)
