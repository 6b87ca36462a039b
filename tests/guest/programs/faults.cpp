// Each fault must give the statuses, flushes and events that the InfiniBand spec gives it.

#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"
#include "tests/guest/programs/steps.hpp"

namespace verbena::guest {
namespace {

struct Bench {
  explicit Bench(const Path& path = {}, const QpShape& shape = {}) : pair(device, shape) {
    pair.connect(path);
    fill(local.bytes(), 1);
  }

  Send request(ibv_wr_opcode opcode) const {
    return {.opcode = opcode,
            .sges = {local.sge(0, is_atomic(opcode) ? 8 : 100)},
            .target = remote.target()};
  }

  /// An unsignalled request that fails still completes, and what follows it is flushed.
  void fails(Send send, ibv_wc_status status) {
    send.id = 1;
    send.flags = 0;
    pair.requester.qp.post_receive(3, {});
    pair.requester.qp.post(send);
    expect_equal(pair.requester.sends.next(status).wr_id, 1, "the failed wr_id");
    pair.requester.qp.post({.id = 2, .flags = 0});
    expect_equal(pair.requester.sends.next(IBV_WC_WR_FLUSH_ERR).wr_id, 2, "the flushed wr_id");
    pair.requester.receives.next(IBV_WC_WR_FLUSH_ERR);
    expect_equal(pair.requester.qp.state(), IBV_QPS_ERR, "the requester's state");
    expect(is_filled(local.bytes(), 1) && is_zero(remote.bytes()), "no memory to change");
  }

  void fails_at_responder(const Send& send, ibv_wc_status status, ibv_event_type event) {
    fails(send, status);
    device.await_event(event);
    expect_equal(pair.responder.qp.state(), IBV_QPS_ERR, "the responder's state");
  }

  Device device;
  Memory local{device.pd.get(), 4096};
  Memory remote{device.pd.get(), 4096};
  Loopback pair;
};

void local_key_of_no_region() {
  Bench bench;
  Send send = bench.request(IBV_WR_RDMA_WRITE);
  send.sges[0].lkey ^= 0x10'0000U;
  bench.fails(send, IBV_WC_LOC_PROT_ERR);
}

void read_into_read_only_region() {
  Bench bench;
  const Mr read_only = bench.local.register_in(bench.device.pd.get(), 0);
  Send send = bench.request(IBV_WR_RDMA_READ);
  send.sges[0].lkey = read_only->lkey;
  bench.fails(send, IBV_WC_LOC_PROT_ERR);
}

void write_past_the_region() {
  Bench bench;
  Send send = bench.request(IBV_WR_RDMA_WRITE);
  send.target = send.target + (4096 - 99);
  bench.fails_at_responder(send, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

void remote_key_after_deregistration() {
  Bench bench;
  Send send = bench.request(IBV_WR_RDMA_READ);
  send.target.rkey = bench.remote.register_in(bench.device.pd.get(), full_access)->rkey;
  bench.fails_at_responder(send, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

void misaligned_atomic() {
  Bench bench;
  Send send = bench.request(IBV_WR_ATOMIC_FETCH_AND_ADD);
  send.target = send.target + 4;
  bench.fails(send, IBV_WC_REM_INV_REQ_ERR);
}

void receive_too_short() {
  Bench bench;
  const Memory landing(bench.device.pd.get(), 4096);
  bench.pair.responder.qp.post_receive(1, {landing.sge(0, 99)});
  bench.pair.responder.qp.post_receive(2, {landing.sge(0, 99)});
  bench.fails(bench.request(IBV_WR_SEND), IBV_WC_REM_INV_REQ_ERR);
  bench.pair.responder.receives.next(IBV_WC_LOC_LEN_ERR);
  bench.pair.responder.receives.next(IBV_WC_WR_FLUSH_ERR);
  expect(is_zero(landing.bytes().subspan(99)), "no byte past the receive to change");
}

void receive_with_bad_key() {
  Bench bench;
  ibv_sge landing = bench.remote.sge(0, 100);
  landing.lkey ^= 0x10'0000U;
  bench.pair.responder.qp.post_receive(1, {landing});
  bench.fails(bench.request(IBV_WR_SEND), IBV_WC_REM_OP_ERR);
  bench.pair.responder.receives.next(IBV_WC_LOC_PROT_ERR);
}

void receiver_never_ready() {
  Bench bench({.rnr_retries = 2});
  bench.fails(bench.request(IBV_WR_SEND), IBV_WC_RNR_RETRY_EXC_ERR);
  expect_equal(bench.pair.responder.qp.state(), IBV_QPS_RTS, "the responder's state");
}

void receiver_ready_late() {
  Bench bench;
  bench.pair.requester.qp.post(bench.request(IBV_WR_SEND));
  expect_equal(bench.pair.requester.qp.state(), IBV_QPS_RTS, "the waiting requester's state");
  expect(!bench.pair.requester.sends.poll(), "the send to wait for a receive");
  bench.pair.responder.qp.post_receive(1, {bench.remote.sge(0, 100)});
  bench.pair.requester.sends.next(IBV_WC_SUCCESS);
  bench.pair.responder.receives.next(IBV_WC_SUCCESS);
  expect(is_filled(bench.remote.bytes(0, 100), 1), "the message");
}

void peer_gone() {
  Bench bench({.timeout = 12, .retries = 2});
  bench.pair.responder.qp.move_to(IBV_QPS_RESET);
  bench.fails(bench.request(IBV_WR_RDMA_WRITE), IBV_WC_RETRY_EXC_ERR);
}

void key_of_another_context() {
  Bench bench;
  const Device other;
  const Mr foreign = bench.remote.register_in(other.pd.get(), full_access);
  Send send = bench.request(IBV_WR_RDMA_WRITE);
  send.target.rkey = foreign->rkey;
  bench.fails_at_responder(send, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

void datagram_send_fails_and_recovers() {
  Bench bench({}, {.type = IBV_QPT_UD});
  Endpoint& sender = bench.pair.requester;
  Send send = bench.request(IBV_WR_SEND);
  send.sges[0].lkey ^= 0x10'0000U;
  sender.qp.post(send);
  sender.sends.next(IBV_WC_LOC_PROT_ERR);
  expect_equal(sender.qp.state(), IBV_QPS_SQE, "the sender's state");
  sender.qp.move_to(IBV_QPS_RTS);
  bench.pair.responder.qp.post_receive(1, {bench.remote.sge(0, 4096)});
  sender.qp.post(bench.request(IBV_WR_SEND));
  sender.sends.next(IBV_WC_SUCCESS);
  bench.pair.responder.receives.next(IBV_WC_SUCCESS);
}

}  // namespace

void faults(const Arguments& /*arguments*/) {
  run_steps({{"a local key of no region", local_key_of_no_region},
             {"a read into a read-only region", read_into_read_only_region},
             {"a write past the region", write_past_the_region},
             {"a remote key after deregistration", remote_key_after_deregistration},
             {"a key of another context", key_of_another_context},
             {"a misaligned atomic", misaligned_atomic},
             {"a receive that is too short", receive_too_short},
             {"a receive with a bad key", receive_with_bad_key},
             {"a receiver that is never ready", receiver_never_ready},
             {"a receiver that is ready late", receiver_ready_late},
             {"a peer that is gone", peer_gone},
             {"a datagram send that fails", datagram_send_fails_and_recovers}});
}

}  // namespace verbena::guest
