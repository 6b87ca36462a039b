// The counters that `rdma statistic` reads.

#include "tests/mlx5/fixture.hpp"

namespace verbena::mlx5::test {
namespace {

namespace counted = field::counters;

/// Has the guest's QP count in a new set.
std::uint32_t count_apart(Guest& guest) {
  const std::uint32_t set = guest.card.make(Message(Command::alloc_q_counter));
  Message bind(Command::rts2rts_qp, guest.qp.number, 272);
  bind.bits().set(field::command::optional_fields, 1U << 25);
  const WritableBits qp = bind.bits().from(field::command::qp_context);
  qp.set(field::qp::counter_set, set);
  guest.card.make(bind);
  return set;
}

Reply query(Guest& guest, std::uint32_t set, bool clears = false) {
  Message message(Command::query_q_counter, 0, 32);
  message.bits().set(counted::set, set);
  message.bits().set(counted::clear, clears ? 1 : 0);
  return guest.card.run(message, 256);
}

std::uint32_t read(Guest& guest, std::uint32_t set, Field counter) {
  return query(guest, set).bits().get(counter);
}

}  // namespace

TEST_CASE("each end counts RNR NAKs and access errors in its QP's set") {
  Pair pair;
  const std::uint32_t ours = count_apart(pair.a);
  const std::uint32_t theirs = count_apart(pair.b);
  REQUIRE(pair.write_to(pair.b.region.part(0, 8)) == Fault::none);
  CHECK(read(pair.b, theirs, counted::rx_write_requests) == 1);
  CHECK(read(pair.a, ours, counted::rnr_nak_retry_err) == 0);

  pair.a.qp.post(Wqe(WqeOpcode::send).data(pair.a.region.part(0, 8)));
  await("an RNR NAK", [&] { return read(pair.a, ours, counted::rnr_nak_retry_err) > 0; });
  pair.b.qp.receive(pair.b.region);
  REQUIRE(pair.a.cq.next().fault() == Fault::none);
  CHECK(read(pair.b, theirs, counted::out_of_buffer) ==
        read(pair.a, ours, counted::rnr_nak_retry_err));

  REQUIRE(pair.write_to(pair.b.region.part(4 * page_size - 1, 8)) == Fault::peer_refused_access);
  REQUIRE(pair.write_to(pair.b.region.part(0, 8)) == Fault::flushed);
  CHECK(read(pair.b, theirs, counted::resp_remote_access_errors) == 1);
  CHECK(read(pair.a, ours, counted::req_remote_access_errors) == 1);
  CHECK(read(pair.a, ours, counted::req_cqe_error) == 2);
  CHECK(read(pair.a, ours, counted::req_cqe_flush_error) == 1);
}

TEST_CASE("a counter set starts at zero, can be cleared, and must exist") {
  Pair pair;
  const std::uint32_t first = count_apart(pair.b);
  REQUIRE(pair.write_to(pair.b.region.part(0, 8)) == Fault::none);
  const std::uint32_t second = count_apart(pair.b);
  for (int i = 0; i < 2; ++i) REQUIRE(pair.write_to(pair.b.region.part(0, 8)) == Fault::none);
  CHECK(read(pair.b, first, counted::rx_write_requests) == 1);
  CHECK(query(pair.b, second, true).bits().get(counted::rx_write_requests) == 2);
  CHECK(read(pair.b, second, counted::rx_write_requests) == 0);

  pair.b.card.make(Message(Command::dealloc_q_counter, first));
  CHECK(query(pair.b, first).bits().get(field::command::status) != 0);
  REQUIRE(pair.b.card.make(Message(Command::alloc_q_counter)) == first);
  CHECK(read(pair.b, first, counted::rx_write_requests) == 0);
}

}  // namespace verbena::mlx5::test
