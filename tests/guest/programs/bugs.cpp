// For each of the sanitizer's names, a program with that bug, and its corrected twin.

#include <map>

#include "tests/guest/programs/link.hpp"
#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"

namespace verbena::guest {
namespace {

/// Two QPs of one process, with a buffer for each.
struct Stage {
  explicit Stage(bool buggy) : is_buggy(buggy) { fill(source.bytes(), 1); }

  Send write(std::size_t to = 0) const {
    return {
        .opcode = IBV_WR_RDMA_WRITE, .sges = {source.sge(0, 100)}, .target = sink.target() + to};
  }
  /// The oldest request fails if the program is buggy.
  void ends(ibv_wc_status if_buggy = IBV_WC_SUCCESS) {
    pair.requester.sends.next(is_buggy ? if_buggy : IBV_WC_SUCCESS);
  }

  bool is_buggy;
  Device device;
  Memory source{device.pd.get(), 4096};
  Memory sink{device.pd.get(), 4096};
  Loopback pair{device};
  Qp& qp = pair.requester.qp;
  Qp& peer = pair.responder.qp;
};

void buffer_changed(Stage& stage) {
  stage.pair.connect();
  stage.qp.post(stage.write());
  if (stage.is_buggy) fill(stage.source.bytes(), 2);
  stage.ends();
  fill(stage.source.bytes(), 3);
}

void buffer_race(Stage& stage) {
  stage.pair.connect();
  stage.qp.post({.opcode = IBV_WR_RDMA_READ,
                 .sges = {stage.source.sge(0, 16)},
                 .target = stage.sink.target()});
  Send forward = stage.write(1000);
  if (!stage.is_buggy) forward.flags |= IBV_SEND_FENCE;
  stage.qp.post(forward);
  stage.ends();
  stage.ends();
}

void deregistered_in_use(Stage& stage) {
  stage.pair.connect();
  Mr region = stage.source.register_in(stage.device.pd.get(), 0);
  Send send{.sges = {stage.source.sge(0, 100)}};
  send.sges[0].lkey = region->lkey;
  stage.qp.post(send);
  if (stage.is_buggy) region.reset();
  stage.peer.post_receive(1, {stage.sink.sge(0, 100)});
  stage.ends(IBV_WC_LOC_PROT_ERR);
}

void stale_key(Stage& stage) {
  stage.pair.connect();
  Mr region = stage.sink.register_in(stage.device.pd.get(), full_access);
  Send write = stage.write();
  write.target.rkey = region->rkey;
  if (stage.is_buggy) region.reset();
  stage.qp.post(write);
  stage.ends(IBV_WC_REM_ACCESS_ERR);
}

void out_of_bounds(Stage& stage) {
  stage.pair.connect();
  stage.qp.post(stage.write(stage.is_buggy ? 3997 : 3996));
  stage.ends(IBV_WC_REM_ACCESS_ERR);
}

void no_access(Stage& stage) {
  stage.pair.connect();
  const unsigned access = stage.is_buggy ? unsigned{IBV_ACCESS_REMOTE_READ} : full_access;
  const Mr region = stage.sink.register_in(stage.device.pd.get(), access);
  Send write = stage.write();
  write.target.rkey = region->rkey;
  stage.qp.post(write);
  stage.ends(IBV_WC_REM_ACCESS_ERR);
}

// It learns that the queue has room from the peer, and never from a completion of its own.
void send_queue_overrun(Stage& stage) {
  stage.pair.connect();
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 31; ++i) stage.qp.post({.opcode = IBV_WR_RDMA_WRITE, .flags = 0});
    stage.peer.post_receive(1, {});
    stage.qp.post({.flags = stage.is_buggy ? 0 : unsigned{IBV_SEND_SIGNALED}});
    stage.pair.responder.receives.next(IBV_WC_SUCCESS);
    if (!stage.is_buggy) stage.ends();
  }
}

void cq_overrun(Stage& stage) {
  constexpr int requests = 40;
  Cq cq(stage.device, stage.is_buggy ? 4 : requests);
  Qp qp(stage.device, cq, stage.pair.requester.receives);
  qp.connect(stage.peer.address());
  stage.peer.connect(qp.address());
  for (int i = 0; i < requests; ++i) qp.post(stage.write());
  if (stage.is_buggy) return stage.device.await_event(IBV_EVENT_CQ_ERR);
  for (int i = 0; i < requests; ++i) cq.next(IBV_WC_SUCCESS);
}

void inline_unsupported(Stage& stage) {
  stage.pair.connect();
  Send write = stage.write();
  if (stage.is_buggy) write.flags |= IBV_SEND_INLINE;
  stage.qp.post(write);
  stage.ends();
}

void peer_mismatch(Stage& stage) {
  stage.qp.connect(stage.peer.address(), {.mtu = IBV_MTU_1024});
  stage.peer.connect(stage.qp.address(), {.mtu = stage.is_buggy ? IBV_MTU_512 : IBV_MTU_1024});
  Send write = stage.write();
  write.sges = {stage.source.sge(0, 4096)};
  stage.qp.post(write);
  stage.ends(IBV_WC_REM_INV_REQ_ERR);
}

void cq_too_small(Stage& stage) {
  const Cq cq(stage.device, stage.is_buggy ? 16 : 500);
  const Qp qp(stage.device, stage.pair.requester.sends, cq, {.depth = 500});
}

void receive_late(Stage& stage) {
  stage.pair.connect();
  if (!stage.is_buggy) stage.peer.post_receive(1, {});
  stage.qp.post({});
  if (stage.is_buggy) {
    // A request of the peer's takes as long as the send did to be refused.
    for (int i = 0; i < 2; ++i) {
      stage.peer.post({.opcode = IBV_WR_RDMA_WRITE});
      stage.pair.responder.sends.next(IBV_WC_SUCCESS);
    }
    stage.peer.post_receive(1, {});
  }
  stage.ends();
}

void buffers_overlap(Stage& stage) {
  stage.pair.connect();
  stage.peer.post_receive(1, {stage.sink.sge(0, 100)});
  stage.peer.post_receive(2, {stage.sink.sge(stage.is_buggy ? 0 : 100, 100)});
  for (int i = 0; i < 2; ++i) stage.qp.post({.sges = {stage.source.sge(0, 100)}});
  for (int i = 0; i < 2; ++i) stage.ends();
}

void play(const std::string& name, bool is_buggy) {
  const std::map<std::string, void (*)(Stage&)> programs{
      {"buffer-changed", buffer_changed},
      {"buffer-race", buffer_race},
      {"deregistered-in-use", deregistered_in_use},
      {"stale-key", stale_key},
      {"out-of-bounds", out_of_bounds},
      {"no-access", no_access},
      {"send-queue-overrun", send_queue_overrun},
      {"cq-overrun", cq_overrun},
      {"inline-unsupported", inline_unsupported},
      {"peer-mismatch", peer_mismatch},
      {"cq-too-small", cq_too_small},
      {"receive-late", receive_late},
      {"buffers-overlap", buffers_overlap}};
  expect(programs.contains(name), "the name of a finding");
  Stage stage(is_buggy);
  programs.at(name)(stage);
}

}  // namespace

void buggy(const Arguments& arguments) { play(arguments.server, true); }
void corrected(const Arguments& arguments) { play(arguments.server, false); }

// The regions are newer than the QP, so the kernel frees them first when the process is killed.
void until_killed(const Arguments& arguments) {
  Link link(arguments.server);
  const Device device;
  Endpoint end(device);
  std::vector<Memory> regions;
  for (int i = 0; i < 50; ++i) regions.emplace_back(device.pd.get(), 65'536);
  const Memory& memory = regions.back();
  end.qp.connect(link.exchange(end.qp.address()), {.timeout = 16});
  const Send write{.opcode = IBV_WR_RDMA_WRITE,
                   .sges = {memory.sge(0, 4096)},
                   .target = link.exchange(memory.target() + 4096)};
  for (int i = 0; i < 32; ++i) end.qp.post(write);
  end.sends.next(IBV_WC_SUCCESS);
  fmt::print("writing\n");
  while (end.sends.next().status == IBV_WC_SUCCESS) end.qp.post(write);
}

}  // namespace verbena::guest
