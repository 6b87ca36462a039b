// QP1.

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {
namespace {

constexpr std::uint32_t mad_buffer_size = network_header_size + mad_size;

/// Guests whose QP is QP1, and whose region is the kernel's DMA region.
struct Mads : Pair {
  Mads() : Pair({.privilege = Privilege::kernel, .cq_entries = 1024}) {
    for (Side* side : {&a, &b}) {
      side->mr = must(Mr::create_dma(side->pd()));
      side->qp = must(create_gsi(side->pd(), side->cq()));
    }
    // The header of a connection manager's MAD, since a multiplexer carries no others.
    std::memcpy(request.data(), "\1\7\2\3", 4);
    a.mr->write(1000, request);
  }

  SendWr mad_to(const Side& side, std::uint8_t gid_index = ipv4_index) const {
    return send_wr(2, {a.sge(1000, 24), a.sge(1024, mad_size - 24)})
        .to(side.address(gid_index), raw(QpNumber::gsi), gsi_qkey)
        .unsignalled();
  }

  bool has_arrived(const Side& side) const {
    Bytes arrived = side.mr->read(network_header_size, mad_size);
    // A host's kernel sets the upper half of the transaction id.
    if (!backend_traits().own_responder) std::copy_n(&request[8], 4, &arrived[8]);
    return arrived == request;
  }

  Bytes request = pattern(mad_size);
};

}  // namespace

TEST_CASE("a MAD reaches the holder of its GID with all that the guest needs to reply", "[mad]") {
  const std::uint8_t gid_index = GENERATE(ipv4_index, ipv6_index);
  const bool to_itself = GENERATE(false, true);
  Mads pair;
  const Side& target = to_itself ? pair.a : pair.b;
  CHECK(target.qp->number() == 1);
  target.receive(1, {target.sge(0, mad_buffer_size)});
  pair.a.post(pair.mad_to(target, gid_index));

  std::array cqes{must(target.cq().wait()), must(pair.a.cq().wait())};
  if (cqes[0].wr_id == 2) std::swap(cqes[0], cqes[1]);
  const abi::Cqe& cqe = cqes[0];
  CHECK(cqes[1].wr_id == 2);
  CHECK(cqe.status + cqes[1].status == 0);
  CHECK(cqe.qp == target.qp->handle());
  CHECK(cqe.opcode == raw(CompletionOpcode::receive));
  CHECK(cqe.byte_len == mad_buffer_size);
  CHECK(cqe.src_qp == 1);
  CHECK(cqe.pkey_index == 0);
  CHECK(cqe.wc_flags == (abi::cqe_grh | abi::cqe_network_type));
  CHECK(cqe.network_hdr_type == raw(network_of(gid_index == ipv4_index)));
  CHECK(pair.has_arrived(target));
  check_network_header(target.mr->read(0, network_header_size), pair.a.guest().gid(gid_index),
                       target.guest().gid(gid_index));
  CHECK(pair.a.stats().mads_sent == 1);
  CHECK(target.stats().mads_received == 1);
  CHECK(pair.a.stats().sends + target.stats().bytes_received == 0);
}

TEST_CASE("QP1 takes any layout of SGEs", "[mad]") {
  Mads pair;
  for (Side* side : {&pair.a, &pair.b}) {
    side->qp.reset();
    side->qp = must(side->process.create_qp({.type = QpType::gsi, .signal_all = true}));
    must(open_datagrams(*side->qp, gsi_qkey));
  }
  SendWr wr = pair.mad_to(pair.b);
  wr.sges = {pair.a.sge(1000, 1), pair.a.sge(1001, 254), pair.a.sge(1255, 1)};
  pair.b.receive(1, {pair.b.sge(0, 39), pair.b.sge(39, 2), pair.b.sge(41, 1000)});
  pair.a.post(wr);
  pair.a.expect(2);
  CHECK(pair.b.expect(1).byte_len == mad_buffer_size);
  CHECK(pair.has_arrived(pair.b));
}

TEST_CASE("a MAD of the wrong length fails, and QP1 recovers as the kernel asks", "[mad]") {
  Mads pair;
  SendWr wr = pair.mad_to(pair.b);
  wr.sges[1].length += GENERATE(-1, 1);
  pair.a.post(wr);
  pair.a.expect(2, Fault::bad_mad_length);
  pair.a.expect_state(QpState::sqe);
  must(pair.a.qp->modify({QpField::state, QpField::current_state},
                         {.state = raw(QpState::rts), .current_state = raw(QpState::sqe)}));
  pair.b.receive(1, {pair.b.sge(0, mad_buffer_size)});
  pair.a.post(pair.mad_to(pair.b));
  pair.a.expect(2);
  pair.b.expect(1);
}

TEST_CASE("nothing that a stranger sends takes a buffer of QP1 or fails it", "[mad]") {
  if (!applies(&Traits::own_responder)) return;
  Mads pair;
  const auto stranger = must(pair.a.process.create_qp({.type = QpType::ud}));
  must(open_datagrams(*stranger, gsi_qkey));
  pair.b.receive(1, {pair.b.sge(0, mad_buffer_size)});
  stranger->post(send_wr(3, {pair.a.sge(0, 1000)}).to(pair.b.address(), 1, gsi_qkey));
  stranger->post(send_wr(4, {pair.a.sge(0, mad_size)}).to(pair.b.address(), 1, test_qkey));
  pair.a.expect(3);
  pair.a.expect(4);
  pair.b.expect_count(&verbena_stats::dropped, 2);

  pair.a.post(pair.mad_to(pair.b));
  CHECK(pair.b.expect(1).src_qp == 1);
}

TEST_CASE("there is one QP1, the kernel's, and its buffers go with it", "[mad]") {
  Mads pair;
  Side& a = pair.a;
  CHECK_FALSE(create_gsi(a.pd(), a.cq()));
  CHECK_FALSE(a.process.create_qp({.type = QpType{0}}));

  for (std::uint64_t id = 0; id < 512; ++id) a.receive(id, {a.sge(0, mad_buffer_size)});
  a.expect_count(&verbena_stats::pending_receives, 512);
  must(a.qp->destroy());
  CHECK(a.stats().pending_receives == 0);

  const Process user = must(Process::start(a.guest()));
  // An mlx5 card leaves this to the guest's kernel, which makes every QP.
  if (is_pvrdma()) CHECK_FALSE(user.create_qp({.type = QpType::gsi}));
  CHECK(must(create_gsi(a.pd(), a.cq()))->number() == 1);
}

}  // namespace verbena::conformance
