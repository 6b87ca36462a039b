// Connects through the RDMA CM, writes, disconnects, and at once connects again.

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include <cstring>

#include "tests/guest/programs/link.hpp"
#include "tests/guest/programs/memory.hpp"
#include "tests/guest/programs/scenarios.hpp"

namespace verbena::guest {
namespace {

using CmEndpoint = Owned<rdma_cm_id, rdma_destroy_ep>;

constexpr std::uint32_t cycle_bytes = 4096;

CmEndpoint create_endpoint(const std::string& server) {
  const rdma_addrinfo hints{.ai_flags = server.empty() ? RAI_PASSIVE : 0,
                            .ai_port_space = RDMA_PS_TCP};
  rdma_addrinfo* found = nullptr;
  succeed(rdma_getaddrinfo(server.empty() ? nullptr : server.c_str(), service, &hints, &found),
          "rdma_getaddrinfo");
  const Owned<rdma_addrinfo, rdma_freeaddrinfo> address(found);
  ibv_qp_init_attr shape{.cap = {2, 2, 1, 1, 0}, .sq_sig_all = 1};
  rdma_cm_id* id = nullptr;
  succeed(rdma_create_ep(&id, address.get(), nullptr, &shape), "rdma_create_ep");
  return CmEndpoint(id);
}

void expect_success(int (*wait)(rdma_cm_id*, ibv_wc*), rdma_cm_id* id) {
  ibv_wc done{};
  expect(wait(id, &done) == 1, "a completion");
  expect_equal(done.status, IBV_WC_SUCCESS, "the completion's status");
}

/// Both cycles return the number of the QP that they used.
std::uint32_t serve_cycle(rdma_cm_id* listener, std::uint32_t cycle) {
  rdma_cm_id* id = nullptr;
  succeed(rdma_get_request(listener, &id), "rdma_get_request");
  const CmEndpoint endpoint(id);
  const Memory memory(id->pd, cycle_bytes);
  const Target target = memory.target();
  succeed(rdma_post_recvv(id, nullptr, nullptr, 0), "rdma_post_recvv");
  rdma_conn_param terms{.private_data = &target, .private_data_len = sizeof target};
  succeed(rdma_accept(id, &terms), "rdma_accept");
  expect_success(rdma_get_recv_comp, id);
  expect(is_filled(memory.bytes(), cycle), "this cycle's bytes");

  // The client hangs up first, once its own completions have come.
  rdma_cm_event* event = nullptr;
  succeed(rdma_get_cm_event(id->channel, &event), "rdma_get_cm_event");
  const rdma_cm_event_type type = event->event;
  rdma_ack_cm_event(event);
  expect_equal(type, RDMA_CM_EVENT_DISCONNECTED, "the CM event");
  return id->qp->qp_num;
}

std::uint32_t client_cycle(const std::string& server, std::uint32_t cycle) {
  const CmEndpoint endpoint = create_endpoint(server);
  rdma_cm_id* id = endpoint.get();
  const Memory memory(id->pd, cycle_bytes);
  fill(memory.bytes(), cycle);
  succeed(rdma_connect(id, nullptr), "rdma_connect");
  Target target;
  std::memcpy(&target, id->event->param.conn.private_data, sizeof target);

  ibv_sge source = memory.sge(0, cycle_bytes);
  succeed(rdma_post_writev(id, nullptr, &source, 1, 0, target.address, target.rkey), "post write");
  succeed(rdma_post_sendv(id, nullptr, nullptr, 0, 0), "post send");
  expect_success(rdma_get_send_comp, id);
  expect_success(rdma_get_send_comp, id);
  succeed(rdma_disconnect(id), "rdma_disconnect");
  return id->qp->qp_num;
}

}  // namespace

void cm_cycles(const Arguments& arguments) {
  CmEndpoint listener;
  if (arguments.server.empty()) {
    listener = create_endpoint("");
    succeed(rdma_listen(listener.get(), 4), "rdma_listen");
  }
  std::uint32_t previous = 0;
  for (std::uint32_t cycle = 0; cycle < arguments.count; ++cycle) {
    const std::uint32_t number =
        listener ? serve_cycle(listener.get(), cycle) : client_cycle(arguments.server, cycle);
    expect(number != previous, "a QP number not to be used again at once");
    previous = number;
  }
}

}  // namespace verbena::guest
