#include "tests/guest/programs/queue_pair.hpp"

namespace verbena::guest {
namespace {

// Close to the end of the 24 bits, so that most connections wrap.
constexpr std::uint32_t first_psn = 0xff'fff0;
constexpr std::uint8_t reads_in_flight = 4;

ibv_recv_wr receive_request(std::uint64_t id, Sges& sges) {
  return {.wr_id = id, .sg_list = sges.data(), .num_sge = static_cast<int>(sges.size())};
}

}  // namespace

Qp::Qp(const Device& device, const Cq& sends, const Cq& receives, const QpShape& shape)
    : device_(&device) {
  const std::uint32_t extras = shape.flags != 0 ? IBV_QP_INIT_ATTR_CREATE_FLAGS : 0;
  ibv_qp_init_attr_ex attributes{.send_cq = sends.get(),
                                 .recv_cq = receives.get(),
                                 .srq = shape.srq,
                                 .cap = {shape.depth, shape.depth, shape.sges, shape.sges, 0},
                                 .qp_type = shape.type,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD | extras,
                                 .pd = device.pd.get(),
                                 .create_flags = shape.flags};
  qp_.reset(created(ibv_create_qp_ex(device.context.get(), &attributes), "ibv_create_qp"));
}

ibv_qp_state Qp::state() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  succeed(ibv_query_qp(qp_.get(), &attributes, IBV_QP_STATE, &initial), "ibv_query_qp");
  return attributes.qp_state;
}

void Qp::connect(const QpAddress& peer, const Path& path, ibv_qp_state until) {
  ibv_qp_attr attributes{
      .path_mtu = path.mtu,
      .qkey = datagram_qkey,
      .rq_psn = first_psn,
      .sq_psn = first_psn,
      .dest_qp_num = peer.number,
      .qp_access_flags = path.access,
      .ah_attr = {.grh = {.dgid = peer.gid, .sgid_index = device_->gid_index, .hop_limit = 64},
                  .is_global = 1,
                  .port_num = port_number},
      .max_rd_atomic = reads_in_flight,
      .max_dest_rd_atomic = reads_in_flight,
      .min_rnr_timer = 12,
      .port_num = port_number,
      .timeout = path.timeout,
      .retry_cnt = path.retries,
      .rnr_retry = path.rnr_retries};
  const bool is_reliable = qp_->qp_type == IBV_QPT_RC;
  const auto step = [&](ibv_qp_state state, int reliable_mask, int datagram_mask) {
    attributes.qp_state = state;
    if (state <= until) modify(attributes, is_reliable ? reliable_mask : datagram_mask);
  };
  constexpr int port_mask = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
  step(IBV_QPS_INIT, port_mask | IBV_QP_ACCESS_FLAGS, port_mask | IBV_QP_QKEY);
  step(IBV_QPS_RTR,
       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
           IBV_QP_MIN_RNR_TIMER,
       0);
  step(IBV_QPS_RTS,
       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC,
       IBV_QP_SQ_PSN);

  peer_number_ = peer.number;
  if (!is_reliable) {
    peer_handle_.reset(created(ibv_create_ah(qp_->pd, &attributes.ah_attr), "ibv_create_ah"));
  }
}

void Qp::move_to(ibv_qp_state state) { modify({.qp_state = state}, 0); }

void Qp::modify(ibv_qp_attr attributes, int mask) {
  succeed(ibv_modify_qp(qp_.get(), &attributes, mask | IBV_QP_STATE), "ibv_modify_qp");
}

void Qp::post(Send send) {
  ibv_send_wr request{};
  request.wr_id = send.id;
  request.sg_list = send.sges.data();
  request.num_sge = static_cast<int>(send.sges.size());
  request.opcode = send.opcode;
  request.send_flags = send.flags;
  request.imm_data = send.immediate;
  if (peer_handle_) {
    request.wr.ud = {peer_handle_.get(), send.remote_qp.value_or(peer_number_), send.qkey};
  } else if (is_atomic(send.opcode)) {
    request.wr.atomic = {send.target.address, send.compare_or_add, send.swap, send.target.rkey};
  } else {
    request.wr.rdma = {send.target.address, send.target.rkey};
  }
  ibv_send_wr* refused = nullptr;
  succeed(ibv_post_send(qp_.get(), &request, &refused), "ibv_post_send");
}

void Qp::post_receive(std::uint64_t id, Sges sges) {
  if (qp_->srq) return succeed(try_post_receive(qp_->srq, id, std::move(sges)), "post_srq_recv");
  ibv_recv_wr request = receive_request(id, sges);
  ibv_recv_wr* refused = nullptr;
  succeed(ibv_post_recv(qp_.get(), &request, &refused), "ibv_post_recv");
}

int try_post_receive(ibv_srq* srq, std::uint64_t id, Sges sges) {
  ibv_recv_wr request = receive_request(id, sges);
  ibv_recv_wr* refused = nullptr;
  return ibv_post_srq_recv(srq, &request, &refused);
}

}  // namespace verbena::guest
