// Two connected QPs on one device, and the mistake that the argument names. The lab has to say why.

#include <infiniband/verbs.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { size = 4096, rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE };

static void need(int holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(2);
}

static void connect_qp(struct ibv_qp* qp, uint32_t peer) {
  const int gid_index = atoi(getenv("GID_INDEX"));
  struct ibv_qp_attr attr = {
      .qp_state = IBV_QPS_INIT,
      .port_num = 1,
      .qp_access_flags = rights,
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = peer,
      .min_rnr_timer = 20,
      .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = gid_index, .hop_limit = 1}},
      .timeout = 14,
      .retry_cnt = 7,
      .rnr_retry = 7};
  need(!ibv_query_gid(qp->context, 1, gid_index, &attr.ah_attr.grh.dgid), "GID");
  const int init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  const int rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const int rts = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                  IBV_QP_MAX_QP_RD_ATOMIC;
  need(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | init), "INIT");
  attr.qp_state = IBV_QPS_RTR;
  need(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | rtr), "RTR");
  attr.qp_state = IBV_QPS_RTS;
  need(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | rts), "RTS");
}

int main(int argc, char** argv) {
  need(argc == 2, "usage: mistakes none|no-receive|past-end");
  struct ibv_context* context = ibv_open_device(ibv_get_device_list(NULL)[0]);
  need(context != NULL, "device");
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_cq* cq = ibv_create_cq(context, 256, NULL, NULL, 0);
  char* memory = aligned_alloc(size, size);
  struct ibv_mr* region = ibv_reg_mr(pd, memory, size, rights);
  struct ibv_qp_init_attr shape = {
      .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .cap = {4, 4, 1, 1}};
  struct ibv_qp *sender = ibv_create_qp(pd, &shape), *receiver = ibv_create_qp(pd, &shape);
  need(region && sender && receiver, "objects");
  connect_qp(sender, receiver->qp_num);
  connect_qp(receiver, sender->qp_num);

  const int offset = strcmp(argv[1], "past-end") == 0 ? size - 8 : size / 2;
  struct ibv_sge source = {(uintptr_t)memory, 16, region->lkey};
  struct ibv_send_wr request = {
      .sg_list = &source,
      .num_sge = 1,
      .opcode = strcmp(argv[1], "no-receive") == 0 ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
      .send_flags = IBV_SEND_SIGNALED,
      .wr.rdma = {(uintptr_t)memory + offset, region->rkey}};
  struct ibv_send_wr* refused = NULL;
  need(!ibv_post_send(sender, &request, &refused), "post");
  if (request.opcode == IBV_WR_SEND) pause();
  struct ibv_wc completion;
  while (ibv_poll_cq(cq, 1, &completion) == 0) continue;
  return completion.status != IBV_WC_SUCCESS;
}
