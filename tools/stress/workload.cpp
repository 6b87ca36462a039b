#include "tools/stress/workload.hpp"

namespace verbena::stress {
namespace {

constexpr std::uint32_t longest_list = 4;
constexpr std::uint32_t requests_of_a_fast_write = 3;
constexpr std::uint32_t longest_datagram = 1024;

// Ids with this bit are fast registrations; the id of the write between them is lower.
constexpr std::uint64_t key_request = std::uint64_t{1} << 62;
constexpr std::uint64_t receive_request = std::uint64_t{1} << 63;

}  // namespace

Opcode Workload::choose_opcode(const Connection& connection) {
  using enum Opcode;
  constexpr std::array opcodes{send, send_with_immediate, write,       write_with_immediate,
                               read, fetch_add,           compare_swap};
  const bool atomics = connections_.process(0).pd->guest().features().atomics;
  return opcodes[random_.below(connection.qkey != 0 ? 2 : atomics ? opcodes.size() : 5)];
}

Transfer* Workload::start_transfer(Connection& connection, End from) {
  Arena& arena = connections_.any_arena();
  if (!arena.has_room()) return nullptr;
  Transfer::Plan plan{.id = next_id_++, .opcode = choose_opcode(connection), .requester = from};
  plan.length = random_.one_in(32) ? 0 : random_.below(arena.slot_size() - Transfer::slack);
  if (is_atomic(plan.opcode)) plan.length = sizeof(std::uint64_t);
  if (connection.qkey != 0) {
    plan.length %= longest_datagram + 1;
    plan.header = network_header_size;
  }
  connections_.mark_busy(connection);
  return &connection.transfers.emplace_back(plan, arena, random_);
}

void Workload::add_requests(Connection& connection, Transfer& transfer,
                            std::vector<driver::SendWr>& list) {
  const Transfer::Plan& plan = transfer.plan();
  const driver::Process& process = connections_.process(plan.requester);
  if (plan.opcode == Opcode::write && process.context->is_kernel() &&
      process.pd->guest().features().fast_registration && random_.one_in(32)) {
    driver::Mr& region = transfer.use_fast_region(*process.pd);
    list.push_back(region.register_wr(key_request | next_id_++));
    // The write is unsignalled, so its region lives until the invalidation has completed.
    list.push_back(transfer.request(random_).unsignalled());
    list.push_back(driver::invalidate_wr(key_request | next_id_++, region.rkey()));
    list.back().with_flags(abi::send_fence);
    return;
  }
  driver::SendWr& wr = list.emplace_back(transfer.request(random_));
  if (random_.one_in(3)) wr.unsignalled();
  if (random_.one_in(16))
    wr.with_flags(connection.qkey == 0 ? abi::send_fence : abi::send_solicited);
  if (connection.qkey != 0) {
    const driver::Qp& peer = *connection.ends[other(plan.requester)].qp;
    wr.to(address_of(peer.guest()), peer.number(), connection.qkey);
  }
}

bool Workload::post_list(Connection& connection) {
  const End from = random_.below(2);
  Endpoint &requester = connection.ends[from], &responder = connection.ends[other(from)];
  if (connection.disturbed) return false;
  const std::size_t depth = requester.qp->send_depth();
  std::vector<driver::SendWr> sends;
  std::vector<driver::ReceiveWr> receives;
  for (std::uint32_t count = 1 + random_.below(longest_list); count > 0; --count) {
    if (requester.sends.size() + sends.size() + requests_of_a_fast_write > depth ||
        responder.receives.size() + receives.size() == depth) {
      break;
    }
    Transfer* transfer = start_transfer(connection, from);
    if (transfer == nullptr) continue;
    add_requests(connection, *transfer, sends);
    if (consumes_receive(transfer->plan().opcode)) {
      receives.push_back(transfer->receive(random_));
      receives.back().id |= receive_request;
    }
  }
  if (sends.empty()) return false;

  sends.back().with_flags(abi::send_signalled);
  for (const driver::SendWr& wr : sends) {
    requester.sends.posted(wr.wqe.wr_id, (wr.wqe.flags & abi::send_signalled) != 0);
  }
  for (const driver::ReceiveWr& wr : receives) responder.receives.posted(wr.id, true);

  // Sends that go first may find no receive, and must then be retried.
  const bool sends_first = connection.qkey == 0 && random_.one_in(8);
  std::size_t posted = sends_first ? requester.qp->post(sends) : 0;
  posted += responder.srq ? responder.srq->post(receives) : responder.qp->post(receives);
  if (!sends_first) posted += requester.qp->post(sends);
  if (posted != sends.size() + receives.size()) {
    violation("a queue kept the slot of a request that has completed");
  }
  return true;
}

bool Workload::reap(End end) {
  std::array<abi::Cqe, 16> cqes;
  const std::size_t count = connections_.process(end).cq->poll(cqes);
  for (std::size_t i = 0; i < count; ++i) take_completion(end, cqes[i]);
  return count != 0;
}

void Workload::take_completion(End end, const abi::Cqe& cqe) {
  Connection& connection = connections_.owner_of(end, cqe.qp);
  const auto status = static_cast<Status>(cqe.status);
  if (status != Status::success && !connection.disturbed) {
    violation("request {} on a sound connection ended with \"{}\", vendor code {}",
              cqe.wr_id & ~receive_request, to_string(status), cqe.vendor_err);
  }

  const bool is_receive = (cqe.wr_id & receive_request) != 0;
  Ledger& ledger = is_receive ? connection.ends[end].receives : connection.ends[end].sends;
  ledger.completed(cqe.wr_id, status, [&](std::uint64_t id, bool succeeded) {
    ++(succeeded ? tally_.requests : tally_.flushed);
    if ((id & key_request) != 0) return;
    const auto transfer = std::find_if(
        connection.transfers.begin(), connection.transfers.end(),
        [&](const Transfer& each) { return each.plan().id == (id & ~receive_request); });
    is_receive ? transfer->receive_ended(cqe) : transfer->request_ended(succeeded);
    if (!transfer->succeeded()) return;
    tally_.bytes += transfer->plan().length;
    transfer->release();
    connection.transfers.erase(transfer);
  });
  if (connection.transfers.empty()) connections_.mark_idle(connection);
}

void Workload::check_for_stalls(std::chrono::nanoseconds patience) const {
  const auto limit = std::chrono::steady_clock::now() - patience;
  for (const Connection* connection : connections_.busy()) {
    const Transfer& oldest = connection->transfers.front();
    if (oldest.started() < limit) {
      violation("request {} (opcode {}) never completed", oldest.plan().id,
                raw(oldest.plan().opcode));
    }
  }
}

}  // namespace verbena::stress
