#include "backend/verbs/nic_responder.hpp"

#include <netinet/in.h>

#include "base/big_endian.hpp"

namespace verbena {

NicResponder::NicResponder(QpPort& qp, const NicServices& nic, const NicPd& pd, ibv_qp* nic_qp,
                           std::uint32_t max_sges)
    : qp_(qp),
      memory_(nic.memory),
      fast_keys_(nic.fast_keys),
      nic_qp_(nic_qp),
      max_sges_(max_sges),
      client_{qp.self(), pd, [this] { loading_.end([this] { replenish(); }); }} {}

void NicResponder::resume() {
  paused_ = false;
  replenish();
}

void NicResponder::replenish() {
  if (paused_ || qp_.spec().uses_srq) return;
  ReceiveList list(memory_, client_, max_sges_);
  while (!loading_.under_way() &&
         (posted_.size() < qp_.receives().size() || qp_.fetch_receive() == ReceiveSupply::ready)) {
    const std::uint64_t wr_id = nic_wr_id(NicQueue::receive, oldest_ticket_ + posted_.size());
    Holds holds;
    if (list.add(qp_.receives()[posted_.size()], wr_id, holds)) {
      posted_.push_back(std::move(holds));
    } else {
      loading_.begin();
    }
  }
  ibv_recv_wr* first = list.link();
  if (first == nullptr) return;
  ibv_recv_wr* refused = nullptr;
  if (const int code = ibv_post_recv(nic_qp_, first, &refused)) {
    qp_.log().warn("QP {}: {}", raw(qp_.spec().number),
                   system_failure("ibv_post_recv", code).value().message);
    qp_.fail(Fault::nic_failed, AsyncEvent::qp_fatal);
  }
}

Fault NicResponder::on_reply(NicCompletion& completion) {
  if (completion.shared_receive) {
    if (qp_.attributes().state < QpState::rtr) return Fault::none;
    qp_.adopt_receive(std::move(*completion.shared_receive));
  } else if (posted_.empty() || completion.ticket != oldest_ticket_) {
    return Fault::none;
  }
  if (completion.status == Status::flushed) return Fault::flushed;
  if (completion.status != Status::success) {
    return fault_of_receive(completion.status, qp_.receives().front());
  }

  Arrival& arrival = completion.arrival;
  if (arrival.opcode == Opcode::send_with_invalidate) {
    const MemoryKey key{arrival.immediate};
    fast_keys_.unbound(key, qp_.spec().number);
    if (const Checked<> invalidated = qp_.invalidate(key); !invalidated) return invalidated.error();
  }
  if (!completion.shared_receive) {
    posted_.pop_front();
    ++oldest_ticket_;
  }
  arrival.network = network_of_oldest();
  const bool is_datagram = qp_.spec().type == QpType::ud;
  if (!is_datagram) arrival.source = qp_.attributes().peer;
  qp_.traffic().bytes_received += arrival.length - (is_datagram ? network_header_size : 0);
  qp_.peer_heard();
  qp_.complete_receive(arrival);
  return Fault::none;
}

// libibverbs has no field for it, so it is read from the header that the host wrote.
NetworkType NicResponder::network_of_oldest() const {
  if (qp_.spec().type == QpType::rc) return network_of(qp_.attributes().path.source.is_ipv4());
  const Buffer& buffer = qp_.receives().front().buffer;
  if (qp_.attributes().suspended || !buffer.valid() || buffer.size() < network_header_size) {
    return NetworkType::none;
  }
  std::array<std::byte, network_header_size> header{};
  buffer.read(0, header);
  if (raw(header[0]) >> 4 != 6 || raw(header[6]) != IPPROTO_UDP) return NetworkType::ipv4;
  // An IPv4 header is the second half, and a NIC may leave anything in the first.
  const auto ipv4 = std::span(header).last<network_header_size / 2>();
  return network_of(raw(ipv4[0]) == 0x45 && internet_sum(ipv4) == 0xffff);
}

void NicResponder::forget() {
  oldest_ticket_ += posted_.size();
  posted_.clear();
}

}  // namespace verbena
