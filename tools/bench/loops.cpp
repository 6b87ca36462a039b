#include "tools/bench/loops.hpp"

namespace verbena::bench {
namespace {

constexpr std::size_t longest_list = 32;
constexpr std::size_t most_list_bytes = std::size_t{1} << 20;
constexpr std::size_t lists_under_way = 8;

/// Where the pages of a buffer begin, whatever their order.
std::byte* lowest_page(const driver::Mr& buffer) {
  std::byte* lowest = buffer.pages().at(0);
  for (std::size_t offset = 0; offset < buffer.length(); offset += page_size) {
    lowest = std::min(lowest, buffer.pages().at(offset));
  }
  return lowest;
}

}  // namespace

std::vector<double> time_requests(const Channel& channel, Opcode opcode, double seconds,
                                  const std::function<void()>& between) {
  const bool sending = opcode == Opcode::send;
  const auto& qps = channel.connections.front();
  PerGuest<driver::SendWr> requests{channel.request(opcode, 0), channel.request(opcode, 1)};
  const PerGuest<std::vector<driver::ReceiveWr>> receives{
      std::vector(longest_list, channel.receive(0)), std::vector(longest_list, channel.receive(1))};
  // A queue that never signals fills up, on mlx5 as on a card.
  const PerGuest<driver::SendWr> signalled = requests;
  if (sending) {
    for (driver::SendWr& request : requests) request.unsignalled();
  }
  const auto ends_request = [&](const abi::Cqe& cqe) {
    return !sending || cqe.opcode == raw(CompletionOpcode::receive);
  };

  std::vector<double> times;
  const auto end = Clock::now() + Seconds(seconds);
  for (auto now = Clock::now(); now < end || times.empty();) {
    for (const std::size_t guest : {0, 1}) {
      if (sending) qps[guest]->post(receives[guest]);
    }
    for (std::size_t i = 0; i < 2 * longest_list; ++i) {
      const std::size_t from = sending ? i % 2 : 0;
      bool completed = false;
      const auto start = Clock::now();
      qps[from]->post((i < 2 ? signalled : requests)[from]);
      spin_until([&] {
        channel.reap(sending ? 1 - from : from,
                     [&](const abi::Cqe& cqe) { completed |= ends_request(cqe); });
        return completed;
      });
      now = Clock::now();
      times.push_back(std::chrono::duration<double, std::micro>(now - start).count());
      if (between) between();
    }
  }
  return times;
}

Streamed stream_requests(const Channel& channel, Opcode opcode, double seconds) {
  const std::size_t length =
      std::clamp<std::size_t>(most_list_bytes / channel.bytes, 1, longest_list);
  std::vector list(length, channel.request(opcode).unsignalled());
  list.back().with_flags(abi::send_signalled);
  const std::vector receives(opcode == Opcode::send ? length : 0, channel.receive(1));

  std::uint64_t posted = 0, completed = 0, received = 0;  // lists, lists and receives
  const auto reap = [&] {
    channel.reap(0, [&](const abi::Cqe&) { ++completed; });
    if (!receives.empty()) channel.reap(1, [&](const abi::Cqe&) { ++received; });
  };
  const auto has_room = [&](const PerGuest<std::unique_ptr<driver::Qp>>& qps) {
    return posted - completed < lists_under_way &&
           (posted + 1) * receives.size() - received <= lists_under_way * longest_list &&
           qps[0]->sends_held() + length <= qps[0]->send_depth();
  };

  const auto start = Clock::now();
  // However short the time, each connection has its turn.
  for (; posted < channel.connections.size() || seconds_since(start) < seconds; ++posted) {
    const auto& qps = channel.connections[posted % channel.connections.size()];
    spin_until([&] { return has_room(qps) || (reap(), false); });
    if (qps[1]->post(receives) + qps[0]->post(list) != receives.size() + length) {
      throw std::runtime_error("a queue had no room for a list");
    }
  }
  spin_until([&] {
    reap();
    return completed == posted && received == posted * receives.size();
  });
  return {static_cast<double>(posted * length), seconds_since(start)};
}

Streamed stream_memcpy(const Channel& channel, std::size_t piece, const Setup& setup,
                       double seconds) {
  const std::byte* from = lowest_page(*channel.buffers[0]);
  std::byte* to = lowest_page(*channel.buffers[1]);
  const std::size_t copies_per_look = std::clamp<std::size_t>(most_list_bytes / piece, 1, 4096);
  move_this_thread_to(setup.worker_cpu);
  Streamed streamed;
  std::size_t offset = 0;
  for (const auto start = Clock::now(); streamed.seconds < seconds;) {
    for (std::size_t i = 0; i < copies_per_look; ++i) {
      std::memcpy(to + offset, from + offset, piece);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // so that no copy is left out
      offset = offset + 2 * piece > channel.bytes ? 0 : offset + piece;
    }
    streamed.requests += static_cast<double>(copies_per_look);
    streamed.seconds = seconds_since(start);
  }
  move_this_thread_to(setup.guest_cpu);
  return streamed;
}

}  // namespace verbena::bench
