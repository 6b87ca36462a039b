// An mlx5 guest that spoils its commands, keys, WQEs and frames, beside one that it must not harm.

#include "tests/fuzz/input.hpp"
#include "tests/mlx5/queues.hpp"
#include "tests/sim/violation.hpp"

namespace verbena::fuzz {
namespace {

using namespace mlx5;
using namespace mlx5::test;

/// Trapped, so that a doorbell has been seen by the time that a later command is answered.
const driver::Settings small_card{{"doorbells", "trap"},     {"max-host-memory", "4M"},
                                  {"dev-caps-max-qp", "8"},  {"dev-caps-max-mr", "16"},
                                  {"dev-caps-max-pd", "16"}, {"dev-caps-max-uar", "4"}};

struct Attacker {
  explicit Attacker(verbena_runtime* runtime) : card(runtime, "10.0.0.1", small_card) {}

  Range some_range(Input& input) const {
    constexpr std::array lengths{8U, 0U, 100U, 4096U, 8192U};
    const std::array keys{region, window, pages, Range{card.dma_key, memory.address}};
    const Range& whole = input.among(keys);
    return whole.part(8 * input.below(3), input.among(lengths));
  }

  Wqe some_wqe(Input& input) const {
    using enum WqeOpcode;
    constexpr std::array opcodes{send,       write, read, fetch_add, send_with_invalidate,
                                 change_key, nop};
    const WqeOpcode opcode = input.among(opcodes);
    if (opcode == change_key) {
      const std::array masks{Umr::maps, Umr::frees, Umr::maps | Umr::moves_to_pd, std::uint64_t{0}};
      Umr change{.covered = some_range(input), .mask = input.among(masks), .pd = input.below(4)};
      for (std::uint32_t count = input.below(3); count > 0; --count) {
        input.flag() ? change.ranges.push_back(some_range(input))
                     : change.pages.push_back(memory.address);
      }
      return change.wqe();
    }
    Wqe wqe(opcode, some_range(input).key);
    if (opcode == write || opcode == read || opcode == fetch_add) wqe.remote(some_range(input));
    if (opcode == fetch_add) wqe.add(Bytes(segment_size));
    return input.flag() ? wqe.data(some_range(input))
                        : wqe.inline_data(input.bytes(input.below(99)));
  }

  Wqe some_frame(Input& input) const {
    Bytes headers(14 + 80);
    store_big<1>(&headers[4], 0xc0);
    store_big<2>(&headers[6], input.below(256));
    store_big<2>(&headers[12], 80);
    store_big<6>(&headers[20], 0x0200'0000'0009);
    const bool is_ipv4 = input.flag();
    store_big<3>(&headers[26], is_ipv4 ? 0x08'0045 : 0x86'dd60);
    store_big<1>(&headers[is_ipv4 ? 37 : 34], input.flag() ? 6 : 17);
    store_big<1>(&headers[is_ipv4 ? 60 : 80], 0x50);
    return Wqe(input.flag() ? WqeOpcode::send : WqeOpcode::send_segments)
        .add(headers)
        .data(some_range(input));
  }

  /// Most commands make something in these pages, or name something that is there.
  Message some_command(Input& input) const {
    constexpr std::array groups{0x100, 0x200, 0x300, 0x400, 0x500,
                                0x700, 0x750, 0x760, 0x800, 0x900};
    const std::array objects{qps[0].number, qps[1].number, netdev.number, cq.number, 2U, 3U};
    Message command(static_cast<Command>(input.among(groups) + input.below(16)),
                    input.among(objects));
    add_pages(command, memory);
    const WritableBits ring =
        command.bits().from(field::command::queue_context).from(field::queue::ring);
    if (input.flag()) {
      command.context().set(field::cq::record, memory.address);
    } else {
      ring.set(field::ring::record, memory.address);
      ring.set(field::ring::log_stride, 6);
    }
    input.spoil(command.bytes);
    return command;
  }

  Card card;
  Block memory = card.allocate(2 * page_size);
  Range region = register_pages(card, card.pd, memory);
  Range window{make_free_key(card, card.pd, KeyKind::ranges)};
  Range pages{make_free_key(card, card.pd, KeyKind::pages)};
  Cq cq{card};
  std::array<Qp, 4> qps{Qp(card, cq, {.takes_short_messages = true}),
                        Qp(card, cq, {.is_kernels = true}),
                        Qp(card, cq, {.service = Service::key_loader, .is_kernels = true}),
                        Qp(card, cq, {.service = Service::uc})};
  Netdev netdev{card, cq, cq};
};

void take_step(Input& input, Attacker& guest) {
  const auto post = [&](WorkRings& queue, Wqe wqe) {
    input.spoil(wqe.bytes);
    queue.post(std::move(wqe));
  };
  Qp& qp = input.among(guest.qps);
  switch (input.below(8)) {
    case 0: return void(guest.card.run(guest.some_command(input), 512));
    case 1: return qp.receive(input.spoilt(guest.some_range(input)));
    case 2: return post(guest.netdev, guest.some_frame(input));
    case 3: return input.flag() ? guest.cq.arm(input.flag()) : qp.ring_sends(input.below(32));
    case 4: return qp.connect(guest.card.gid, qp.number);
    default: return post(qp, guest.some_wqe(input));
  }
}

}  // namespace

void fuzz_mlx5(Input& input) {
  static auto* const runtime = must(driver::create_runtime({{"log-level", "off"}})).release();
  Card bystander(runtime, "10.0.0.2", small_card);
  const Block secret = bystander.allocate(page_size);
  register_pages(bystander, bystander.pd, secret);
  const Cq cq(bystander);
  Netdev netdev(bystander, cq, cq);
  netdev.receive({bystander.dma_key, bystander.allocate(page_size).address, page_size});

  Attacker guest(runtime);
  for (Qp& qp : guest.qps) qp.connect(guest.card.gid, qp.number);
  try {
    while (!input.empty()) take_step(input, guest);
  } catch (const std::runtime_error& /*refused*/) {  // it has destroyed what its next step needs
  }
  guest.card.stats();
  verbena_device_pause(guest.card.device());
  const std::vector<std::byte> state = must(driver::save_state(guest.card.device()));
  verbena_device_reset(guest.card.device());
  must(driver::restore_state(guest.card.device(), state));
  verbena_device_resume(guest.card.device());
  verbena_device_reset(guest.card.device());
  const verbena_stats left = guest.card.stats();
  sim::require(left.pds + left.mrs + left.gids + left.actors == 0, "a reset left objects");
  const auto is_zero = [](std::byte each) { return each == std::byte{}; };
  verbena_device_reset(bystander.device());
  sim::require(bystander.guards_hold() && std::ranges::all_of(secret.bytes, is_zero),
               "another guest's memory was written");
}

}  // namespace verbena::fuzz
