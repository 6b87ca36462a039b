#include <cstring>
#include <numeric>

#include "backend/roce/protocol/sequence.hpp"
#include "tests/backend/roce/simulated_link.hpp"
#include "tests/catch.hpp"

namespace verbena::roce_test {
namespace {

using namespace std::chrono_literals;
namespace syndrome = roce::syndrome;
using End = SimulatedLink::End;
using Ids = std::vector<std::uint64_t>;

constexpr std::uint32_t psn_at(std::uint32_t place) {
  return (SimulatedLink::first_psn + place) & mask_24_bits;
}

Operation remote(Opcode opcode, std::uint32_t length, std::uint64_t address = 0) {
  return {.opcode = opcode, .length = length, .remote_key = test_key, .remote_address = address};
}

Operation add_one() {
  Operation operation = remote(Opcode::fetch_add, 8);
  operation.compare_or_add = 1;
  return operation;
}

std::uint64_t word_at(const FakeQp& qp, std::size_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, &qp.memory[offset], sizeof word);
  return word;
}

std::uint32_t count_of(const End& end, Counter counter) {
  return end.qp.counter_sets[0].at(raw(counter));
}

/// Loses the first packet of this kind and place.
void lose_once(SimulatedLink& link, PacketKind kind, std::uint32_t place) {
  link.loses = [=, lost = false](const Packet& packet) mutable {
    return packet.kind == kind && packet.psn == psn_at(place) && !std::exchange(lost, true);
  };
}

/// Random requests from one end, each on a range of its own, the same at both ends.
class Workload {
 public:
  Workload(End& from, End& to, std::size_t start, std::mt19937& random)
      : from_(from.qp), to_(to.qp), start_(start), end_(start + 8) {
    constexpr std::array opcodes{
        Opcode::write,     Opcode::write_with_immediate, Opcode::send, Opcode::send_with_immediate,
        Opcode::fetch_add, Opcode::send_with_invalidate, Opcode::read, Opcode::read};
    for (std::uint32_t id = 0; id < 60; ++id) {
      Operation operation = remote(opcodes[random() % 8], random() % (1 << random() % 17), end_);
      operation.immediate = id;
      if (is_atomic(operation.opcode)) {
        operation = add_one();
        operation.remote_address = start_;
      }
      Frame& source = (operation.opcode == Opcode::read ? to_ : from_).memory;
      for (std::size_t i = 0; i < operation.length; i += 61) source[end_ + i] = std::byte(random());
      if (consumes_receive(operation.opcode)) to_.post_receive(id, end_, operation.length);
      from_.post(id, operation, end_);
      posted_.emplace_back(operation, end_);
      end_ += (operation.length + 7) / 8 * 8;
    }
  }

  void check() const {
    Ids ids(posted_.size());
    std::iota(ids.begin(), ids.end(), 0);
    REQUIRE(from_.completed == ids);
    std::uint64_t atomics = 0;
    std::size_t receives = 0;
    for (const std::uint64_t id : ids) {
      const auto& [operation, offset] = posted_[id];
      if (is_atomic(operation.opcode)) {
        REQUIRE(word_at(from_, offset) == atomics++);
      } else {
        REQUIRE(std::memcmp(&from_.memory[offset], &to_.memory[offset], operation.length) == 0);
      }
      if (!consumes_receive(operation.opcode)) continue;
      const FakeQp::Received& got = to_.received.at(receives++);
      REQUIRE(got.id == id);
      REQUIRE(got.arrival.opcode == operation.opcode);
      REQUIRE(got.arrival.length == operation.length);
      if (has_immediate(operation.opcode)) REQUIRE(got.arrival.immediate == id);
    }
    REQUIRE(to_.received.size() == receives);
    REQUIRE(word_at(to_, start_) == atomics);
  }

 private:
  FakeQp& from_;
  FakeQp& to_;
  std::size_t start_, end_;
  std::vector<std::pair<Operation, std::size_t>> posted_;
};

TEST_CASE("every byte arrives once and in order, in any weather") {
  const Weather weather =
      GENERATE(Weather{}, Weather{.loss = 0.01}, Weather{.loss = 0.1}, Weather{.duplication = 0.2},
               Weather{.reordering = 0.1}, Weather{0.1, 0.1, 0.1}, Weather{0.05, 0.05, 0.05, 3});
  const std::uint32_t seed = GENERATE(range(0U, 10U));
  CAPTURE(seed, weather.loss, weather.duplication, weather.reordering);
  SimulatedLink link(seed, weather, static_cast<Mtu>(1 + seed % 5));
  std::mt19937 random(seed);
  const Workload there(link.a, link.b, 0, random);
  const Workload back(link.b, link.a, std::size_t{2} << 20, random);
  link.run();
  REQUIRE(link.a.qp.fault == Fault::none);
  REQUIRE(link.b.qp.fault == Fault::none);
  there.check();
  back.check();
  CHECK(link.a.requester.psn() == link.b.responder.psn());
  CHECK(link.a.qp.counts.bytes_received > 0);
  CHECK_FALSE(link.a.requester.deadline());
  if (weather.loss + weather.duplication + weather.reordering == 0) {
    CHECK(link.a.qp.counts.retries == 0);
  }
}

TEST_CASE("one acknowledgement serves a batch of requests") {
  SimulatedLink link;
  for (std::uint64_t id = 0; id < 20; ++id) link.a.qp.post(id, remote(Opcode::write, 8), 0);
  link.run();
  CHECK(link.a.qp.completed.size() == 20);
  REQUIRE(link.b.sent.size() == 1);
  CHECK(link.b.sent[0].psn == psn_at(19));
  CHECK(link.b.sent[0].msn == 20);
}

TEST_CASE("a gap is reported once, and is filled with no wait for a timer") {
  SimulatedLink link;
  lose_once(link, PacketKind::request, 3);
  link.a.qp.post(1, remote(Opcode::write, 20 * 1024), 0);
  link.run(1ms);
  CHECK(link.a.qp.completed == Ids{1});
  CHECK(std::count_if(link.b.sent.begin(), link.b.sent.end(), [](const Packet& packet) {
          return packet.syndrome == syndrome::out_of_sequence;
        }) == 1);
  CHECK(link.a.requester.window() < roce::SendWindow::initial);
  CHECK(count_of(link.a, Counter::sequence_naks) == 1);
  CHECK(count_of(link.b, Counter::out_of_sequence) > 1);
  CHECK(count_of(link.a, Counter::ack_timeouts) == 0);
}

TEST_CASE("the window grows to its limit on a clean path") {
  SimulatedLink link;
  link.a.qp.post(1, remote(Opcode::write, 1 << 20), 0);
  link.run();
  CHECK(link.a.requester.window() == roce::SendWindow::most);
}

TEST_CASE("an atomic whose answer is lost is carried out once") {
  SimulatedLink link;
  lose_once(link, PacketKind::atomic_response, 0);
  link.a.qp.post(1, add_one(), 8);
  link.a.qp.post(2, add_one(), 16);
  link.run();
  CHECK(link.a.qp.completed == Ids{1, 2});
  CHECK(link.a.sent.size() == 4);
  CHECK(word_at(link.a.qp, 8) == 0);
  CHECK(word_at(link.a.qp, 16) == 1);
  CHECK(word_at(link.b.qp, 0) == 2);
  CHECK(count_of(link.a, Counter::implied_naks) == 1);
  CHECK(count_of(link.b, Counter::duplicates) == 2);
  CHECK(count_of(link.b, Counter::atomics_served) == 2);
}

TEST_CASE("a read goes on from its first lost packet") {
  SimulatedLink link;
  lose_once(link, PacketKind::read_response, 5);
  link.a.qp.post(1, remote(Opcode::read, 10 * 1024), 0);
  link.run(1ms);
  CHECK(link.a.qp.completed == Ids{1});
  CHECK(link.a.sent.at(1).operation.remote_address == 5 * 1024);
  CHECK(link.a.sent.at(1).operation.length == 5 * 1024);
}

TEST_CASE("no more reads are under way than max_rd_atomic") {
  SimulatedLink link;
  link.loses = [](const Packet&) { return true; };
  for (std::uint64_t id = 0; id < 10; ++id) link.a.qp.post(id, remote(Opcode::read, 8), 0);
  link.run(1ms);
  CHECK(link.a.sent.size() == link.a.qp.settings.max_reads_sent);
}

TEST_CASE("a responder's limit of reads is rounded up to a power of two, and then holds") {
  const auto [limit, served] =
      GENERATE(table<std::uint8_t, std::size_t>({{1, 1}, {3, 4}, {4, 4}, {5, 8}, {9, 16}}));
  CAPTURE(int{limit});
  SimulatedLink link(1, {.packets_per_turn = 0});  // no answer leaves before the refusal
  link.b.qp.settings.max_reads_served = limit;
  for (std::uint32_t place = 0; place < served; ++place) {
    link.inject({.psn = psn_at(place), .operation = remote(Opcode::read, 8)});
  }
  link.run(1ms);
  REQUIRE(link.b.qp.fault == Fault::none);

  link.inject({.psn = psn_at(served), .operation = remote(Opcode::read, 8)});
  link.run(1ms);
  REQUIRE(link.b.sent.size() == served + 1);
  CHECK(link.b.sent.back().syndrome == syndrome::invalid_request);
  CHECK(link.b.sent.back().psn == psn_at(served));
}

TEST_CASE("a requester that passes the responder's limit of reads is refused") {
  SimulatedLink link(1, {.packets_per_turn = 2});
  link.b.qp.settings.max_reads_served = 1;
  for (std::uint64_t id = 0; id < 2; ++id) link.a.qp.post(id, remote(Opcode::read, 8192), 0);
  link.run();
  CHECK(link.a.qp.completed == Ids{0});
  CHECK(link.a.qp.fault == Fault::peer_refused_request);
}

TEST_CASE("silence ends in retry-exceeded, after the QP's own timeouts") {
  SimulatedLink link;
  link.loses = [](const Packet&) { return true; };
  link.a.qp.settings.timeout = 14;
  link.a.qp.settings.retry_count = GENERATE(0, 3, 7);
  link.a.qp.post(1, remote(Opcode::write, 8), 0);
  link.run();
  CHECK(link.a.qp.fault == Fault::peer_silent);
  CHECK(link.now - TimePoint{} == (link.a.qp.settings.retry_count + 1) * 4096ns * (1 << 14));
  if (link.a.qp.settings.retry_count == 0) CHECK(link.a.sent.size() == 1);
  CHECK(count_of(link.a, Counter::ack_timeouts) == link.a.sent.size());
}

TEST_CASE("with no timeout a requester waits for ever, and recovers") {
  SimulatedLink link;
  link.a.qp.settings.timeout = 0;
  link.loses = [&](const Packet&) { return link.now < TimePoint{1min}; };
  link.a.qp.post(1, remote(Opcode::write, 8), 0);
  link.run();
  CHECK(link.a.qp.completed == Ids{1});
  CHECK(link.a.sent.size() < 100);
}

TEST_CASE("receiver not ready") {
  SimulatedLink link;
  const Opcode opcode = GENERATE(Opcode::send, Opcode::write_with_immediate);
  link.a.qp.post(1, remote(opcode, 3000), 0);

  SECTION("is retried after the responder's timer, as often as allowed") {
    link.a.qp.settings.rnr_retry = 3;
    link.run();
    CHECK(link.a.qp.fault == Fault::peer_has_no_receive);
    CHECK(link.a.qp.counts.rnr_retries == 3);
    CHECK(count_of(link.a, Counter::rnr_naks) == 3);
    CHECK(count_of(link.b, Counter::out_of_buffer) == 4);
    CHECK(link.now - TimePoint{} == 3 * 640us + 4 * 40us);
  }
  SECTION("ends when a receive is posted") {
    link.run(10s);
    CHECK(link.a.requester.stall() == Stall::peer_has_no_receive);
    link.b.qp.post_receive(2, 0, 3000);
    link.run();
    CHECK(link.a.qp.completed == Ids{1});
    CHECK(link.b.qp.received.at(0).arrival.length == 3000);
  }
}

TEST_CASE("a refusal is laid on the request that earned it") {
  SimulatedLink link(1, {.packets_per_turn = 4});
  link.a.qp.post(1, remote(Opcode::read, 16 * 1024), 0);
  link.a.qp.post(2, remote(Opcode::write, 8, 1 << 30), 0);
  link.run();
  CHECK(link.a.qp.completed == Ids{1});
  CHECK(link.a.qp.fault == Fault::peer_refused_access);
}

TEST_CASE("memory that is deregistered in mid-message is left alone") {
  SimulatedLink link;
  std::fill_n(link.a.qp.memory.begin(), 1 << 20, std::byte{1});
  link.a.qp.post(1, remote(Opcode::write, 1 << 20), 0);
  link.run(50us);
  const bool at_sender = GENERATE(true, false);
  (at_sender ? link.a : link.b).qp.deregister();
  const Frame before = link.b.qp.memory;
  link.run();
  CHECK(link.a.qp.fault == (at_sender ? Fault::memory_gone : Fault::peer_refused_access));
  CHECK((at_sender || link.b.qp.memory == before));
}

TEST_CASE("packets in an order or of a size that the protocol forbids write nothing") {
  SimulatedLink link;
  const Frame full(1024, std::byte{1});
  const Operation write = remote(Opcode::write, 2048);
  const auto begin_write = [&] {
    link.inject({.last = false, .psn = psn_at(0), .operation = write}, Frame(1024));
  };
  link.b.qp.post_receive(1, 0, 4096);
  SECTION("a middle with no first") {
    link.inject({.first = false, .last = false, .psn = psn_at(0), .operation = write}, full);
  }
  SECTION("a first below the MTU") {
    link.inject({.last = false, .psn = psn_at(0), .operation = write}, Frame(512, std::byte{1}));
  }
  SECTION("a packet above the MTU") {
    link.inject({.psn = psn_at(0), .operation = write}, Frame(2048, std::byte{1}));
  }
  SECTION("a first below every MTU") {
    link.inject({.last = false, .psn = psn_at(0), .operation = write}, Frame(64, std::byte{1}));
  }
  SECTION("a lone packet that is shorter or longer than its write") {
    const std::uint32_t length = GENERATE(0, 1020, 1025);
    link.inject({.psn = psn_at(0), .operation = remote(Opcode::write, length)}, full);
  }
  SECTION("a first that holds all of its write, or more") {
    const std::uint32_t length = GENERATE(8, 1024);
    link.inject({.last = false, .psn = psn_at(0), .operation = remote(Opcode::write, length)},
                full);
  }
  SECTION("an atomic with a payload") {
    link.inject({.psn = psn_at(0), .operation = add_one()}, full);
  }
  SECTION("a send within a write") {
    begin_write();
    link.inject({.first = false, .psn = psn_at(1)}, full);
  }
  SECTION("a write that runs past its length") {
    begin_write();
    link.inject({.first = false, .last = false, .psn = psn_at(1), .operation = write}, full);
  }
  link.run();
  CHECK(link.b.sent.back().syndrome == syndrome::invalid_request);
  CHECK((link.b.qp.memory == Frame(link.b.qp.memory.size())));
}

TEST_CASE("a malformed copy of an old request is not answered, and ends nothing") {
  SimulatedLink link;
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::read, 8)});
  link.run();
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::read, 8)}, Frame(8));
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::write, 8)}, Frame(4));
  link.run();
  CHECK(link.b.sent.size() == 1);
  CHECK(link.b.qp.counts.dropped == 2);
  CHECK(link.b.qp.fault == Fault::none);
}

TEST_CASE("a repeated read gets no more than the first was granted") {
  SimulatedLink link;
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::read, 8)});
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::read, 1024)});
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::read, 8, 4096)});
  link.run();
  link.b.qp.deregister();
  link.inject({.psn = psn_at(0), .operation = remote(Opcode::read, 8)});
  link.run();
  CHECK(link.b.sent.size() == 1);
  CHECK(link.b.qp.fault == Fault::none);
}

TEST_CASE("an answer to what was never asked changes nothing") {
  SimulatedLink link;
  link.loses = [](const Packet&) { return true; };
  link.b.qp.post(1, remote(Opcode::read, 8), 0);
  for (const std::uint32_t psn : {psn_at(1), psn_at(mask_24_bits)}) {
    link.inject({.kind = PacketKind::read_response, .psn = psn}, Frame(8, std::byte{1}));
    link.inject({.kind = PacketKind::acknowledge, .syndrome = syndrome::access_error, .psn = psn});
  }
  link.run(1ms);
  CHECK(link.b.qp.counts.dropped == 4);
  CHECK(link.b.qp.fault == Fault::none);

  link.inject({.kind = PacketKind::read_response, .psn = psn_at(0)}, Frame(12, std::byte{1}));
  link.run(1ms);
  CHECK(link.b.qp.fault == Fault::bad_response);
  CHECK(word_at(link.b.qp, 0) == 0);
}

}  // namespace
}  // namespace verbena::roce_test
