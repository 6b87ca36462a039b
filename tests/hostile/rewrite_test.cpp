// A second vCPU changes what the device is reading.

#include <sys/mman.h>

#include <thread>

#include "tests/catch.hpp"
#include "tests/conformance/fixture.hpp"
#include "tools/driver/mlx5/qp.hpp"

namespace verbena::conformance {
namespace {

/// Flips words of a guest's memory between what they were and something bad, from its own thread.
/// It writes through a mapping of its own, as a VMM's guest does, so that ThreadSanitizer does not
/// report the race that is the point.
class Rewriter {
 public:
  struct Word {
    const void* place;
    std::uint32_t good;
    std::uint32_t bad;
  };

  Rewriter(const Ram& ram, std::vector<Word> words)
      : ram_(ram),
        alias_(must(
            Mapping::create(ram.bytes().size(), PROT_READ | PROT_WRITE, MAP_SHARED, ram.fd()))),
        words_(std::move(words)),
        thread_([this](const std::stop_token& stop) { rewrite(stop); }) {}

 private:
  void rewrite(const std::stop_token& stop) const {
    for (std::minstd_rand dice(1); !stop.stop_requested();) {
      const Word& word = words_[dice() % words_.size()];
      const auto offset = static_cast<const std::byte*>(word.place) - ram_.bytes().data();
      auto* place = reinterpret_cast<volatile std::uint32_t*>(&alias_.bytes()[offset]);
      *place = dice() % words_.size() == 0 ? word.bad : word.good;
      if (dice() % 4096 == 0) std::this_thread::yield();
    }
  }

  const Ram& ram_;
  Mapping alias_;
  std::vector<Word> words_;
  std::jthread thread_;
};

/// Repeats `attempt` until it has both succeeded and failed often, so that the race was real.
void until_both_outcomes(const std::function<bool()>& attempt) {
  constexpr int often = 40;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  std::array<int, 2> outcomes{};
  while (std::min(outcomes[0], outcomes[1]) < often &&
         std::chrono::steady_clock::now() < deadline) {
    ++outcomes.at(attempt() ? 1 : 0);
  }
  CHECK(std::min(outcomes[0], outcomes[1]) == often);
}

Rewriter::Word low_half(const std::uint64_t& value, std::uint64_t bad) {
  return {&value, static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(bad)};
}

/// Finds the ring's tail by a mark, since the driver does not give its address.
const void* tail_of(Ring& ring, const Ram& ram) {
  constexpr std::uint32_t mark = 0x7a11'7a11;
  ring.set_tail(mark);
  const std::byte* page = ram.bytes().data();
  while (std::memcmp(page, &mark, sizeof mark) != 0) page += page_size;
  ring.set_tail(0);
  return page;
}

/// The words of a QP's first request, a write that has been staged, and what would spoil each.
std::vector<Rewriter::Word> words_of(PvrdmaQp& qp, const Mr& secret) {
  Ring& ring = qp.send_ring();
  const auto& wqe = ring.entry<abi::SendWqe>(0);
  const auto& sge = *reinterpret_cast<const abi::Sge*>(ring.slot(0) + sizeof wqe);
  return {{tail_of(ring, qp.guest().ram()), 1, ~0U},
          {&wqe.sge_count, 1, 1U << 28},
          {&wqe.opcode, raw(Opcode::write), raw(Opcode::change_key)},
          {&wqe.rdma.rkey, wqe.rdma.rkey, secret.rkey()},
          low_half(wqe.rdma.remote_address, wqe.rdma.remote_address + 1),
          {&sge.length, sge.length, sge.length + 1},
          low_half(sge.address, sge.address - 1)};
}

Rewriter::Word big_word(const std::byte* place, std::uint32_t bad) {
  return {place, __builtin_bswap32(load_big<4>(place)), __builtin_bswap32(bad)};
}

std::vector<Rewriter::Word> words_of(Mlx5Qp& qp, const Mr& secret) {
  const auto word = [&](std::size_t offset, std::uint32_t bad) {
    return big_word(qp.send_byte(offset), bad);
  };
  const auto moved = [&](std::size_t offset, int by) {
    return word(offset, load_big<4>(qp.send_byte(offset)) + by);
  };
  return {{&qp.pages().word(QueuePages::Word::sends), __builtin_bswap32(1), ~0U},
          word(0, raw(mlx5::WqeOpcode::change_key)),
          moved(4, 60),  // its size
          moved(20, 1),  // the remote address
          word(24, secret.rkey()),
          moved(32, 1),    // the length
          moved(44, -1)};  // the address
}

/// A region that was accepted ends in the right page, whatever its list says now.
void expect_last_page_reached(const Pair& pair, const Pages& pages, std::uint32_t key) {
  pair.b.mr->as<std::uint64_t>() = key;
  pair.b.post(write_wr(1, {pair.b.sge(0, 8)}, {pages.size() - 8, key}));
  pair.b.expect(1);
  CHECK(pages.as<std::uint64_t>(pages.size() - 8) == key);
}

/// The bytes of a region's pages that lie outside it.
Bytes margins_of(const Mr& region, std::size_t page_offset) {
  Bytes bytes = region.pages().read(0, page_offset);
  const std::size_t end = page_offset + region.length();
  const Bytes after = region.pages().read(end, region.pages().size() - end);
  bytes.insert(bytes.end(), after.begin(), after.end());
  return bytes;
}

}  // namespace

TEST_CASE_METHOD(Connected, "a command and its page tables are rewritten while the device reads",
                 "[pvrdma]") {
  const Ram& ram = a.guest().ram();
  const Pages pages(a.guest().ram(), 600, Layout::scattered);
  const Directory directory(pages);
  const abi::CreateMr request{
      0, pages.size(), directory.address(), a.pd().handle(), any_access.bits(), 0, 600};
  const std::uint64_t slot =
      as_pvrdma(a.guest()).shared_page().as<abi::SharedRegion>().command_slot;
  const std::byte* body = &ram.bytes()[slot - ram.address() + sizeof(abi::RequestHeader)];
  const std::uint64_t past_ram = ram.address() + ram.bytes().size();
  const verbena_stats before = a.stats();

  const Rewriter rewriter(ram, {{body + offsetof(abi::CreateMr, page_count), 600, 262'144},
                                {body + offsetof(abi::CreateMr, length), 600 * page_size, ~0U},
                                low_half(directory.table(1), past_ram),
                                low_half(directory.page(0), 1),
                                low_half(directory.page(599), past_ram)});
  std::vector<abi::MrResponse> made;
  until_both_outcomes([&] {
    const auto region = as_pvrdma(a.guest()).ask<abi::MrResponse>(abi::Command::create_mr, request);
    if (region && made.size() < 100) made.push_back(*region);
    return region.has_value();
  });
  CHECK(a.stats().mrs >= before.mrs + made.size());

  for (const abi::MrResponse& region : made) expect_last_page_reached(*this, pages, region.rkey);
}

TEST_CASE_METHOD(Connected, "a command and its mailboxes are rewritten while the device reads",
                 "[mlx5]") {
  namespace of = mlx5::field::key;
  Mlx5Guest& guest = as_mlx5(a.guest());
  const Pages pages(guest.ram(), 600, Layout::scattered);
  const Message request =
      Mlx5Guest::key_command(a.pd(), {MrKind::user, 0, pages.size(), any_access, pages});
  must(guest.tell(request));
  const auto word = [&](std::size_t index, std::uint32_t bad) {
    return big_word(&guest.commands().input_at(index), bad);
  };
  const std::size_t context = mlx5::field::command::context.first_byte();
  const std::byte* link = &guest.commands().input_at(16) + 560;

  std::vector<std::uint32_t> made;
  const Rewriter rewriter(
      guest.ram(), {word(context + of::list_capacity.first_byte(), 1),
                    word(context + of::length.first_byte() + 4, ~0U), word(context_command_size, 0),
                    word(request.bytes.size() - 8, 0), big_word(link, 0)});
  until_both_outcomes([&] {
    const auto index = guest.make(request);
    if (index && made.size() < 100) made.push_back(*index << 8);
    return index.has_value();
  });
  for (const std::uint32_t key : made) expect_last_page_reached(*this, pages, key);
}

TEST_CASE_METHOD(Pair, "a ring and its requests are rewritten while the device reads") {
  const auto secret = must(Mr::create(b.pd(), {.access = Access::local_write}));
  const std::size_t length = a.mr->length();
  a.mr->write(0, pattern(length));
  const SendWr write = write_wr(1, {a.sge(0, length)}, b.mr->remote());
  a.qp->stage(write);
  const auto words =
      is_pvrdma() ? words_of(as_pvrdma(*a.qp), *secret) : words_of(as_mlx5(*a.qp), *secret);

  const auto reconnect = [&] {
    must(a.qp->move_to(QpState::reset));
    must(b.qp->move_to(QpState::reset));
    for (abi::Cqe stale{}; a.cq().poll({&stale, 1}) != 0;) continue;
    return connect(*a.qp, *b.qp).has_value();
  };

  const Rewriter rewriter(a.guest().ram(), words);
  until_both_outcomes([&] {
    // Each change of state reads the tail too, so a bad one can fail the QP on its way to RTS.
    while (!reconnect()) REQUIRE(must(a.qp->query()).state == raw(QpState::error));
    REQUIRE(a.qp->post(write));
    abi::Cqe cqe{.status = raw(Status::fatal)};
    REQUIRE(a.guest().wait_until([&] {
      return a.cq().poll({&cqe, 1}) == 1 || must(a.qp->query()).state == raw(QpState::error);
    }));
    return cqe.status == 0;
  });

  CHECK(b.holds(0, pattern(length)));
  CHECK(secret->read(0, page_size) == Bytes(page_size));
  CHECK(margins_of(*b.mr, 8) == Bytes(page_size));
}

}  // namespace verbena::conformance
