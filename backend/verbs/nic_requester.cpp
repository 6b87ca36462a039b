#include "backend/verbs/nic_requester.hpp"

#include "backend/verbs/nic_queues.hpp"

namespace verbena {
namespace {

ibv_wr_opcode nic_opcode_for(Opcode opcode, const NicDevice& nic) {
  static_assert(raw(Opcode::fetch_add) == IBV_WR_ATOMIC_FETCH_AND_ADD);
  switch (opcode) {
    case Opcode::change_key: return IBV_WR_BIND_MW;
    case Opcode::local_invalidate: return IBV_WR_LOCAL_INV;
    // A peer that gets a plain send sees that its key stands, and invalidates it by itself.
    case Opcode::send_with_invalidate:
      return nic.has_windows() ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND;
    default: return static_cast<ibv_wr_opcode>(opcode);
  }
}

ibv_send_wr nic_request_for(const SendRequest& send, const NicDevice& nic) {
  const Operation& operation = send.operation;
  ibv_send_wr request{.opcode = nic_opcode_for(operation.opcode, nic)};
  if (send.signalled) request.send_flags |= IBV_SEND_SIGNALED;
  if (operation.solicited) request.send_flags |= IBV_SEND_SOLICITED;
  if (has_immediate(operation.opcode)) {
    request.imm_data = operation.immediate;
  } else if (request.opcode == IBV_WR_LOCAL_INV || request.opcode == IBV_WR_SEND_WITH_INV) {
    request.invalidate_rkey = raw(operation.remote_key);
  }
  if (is_atomic(operation.opcode)) {
    request.wr.atomic = {operation.remote_address, operation.compare_or_add, operation.swap,
                         raw(operation.remote_key)};
  } else {
    request.wr.rdma = {operation.remote_address, raw(operation.remote_key)};
  }
  return request;
}

Fault fault_of_send(Status status, const SendRequest& send) {
  switch (status) {
    case Status::local_length: return Fault::message_too_long;
    case Status::bad_response: return Fault::bad_response;
    case Status::remote_invalid_request: return Fault::peer_refused_request;
    case Status::remote_access: return Fault::peer_refused_access;
    case Status::remote_operation: return Fault::peer_failed;
    case Status::retries_exceeded: return Fault::peer_silent;
    case Status::rnr_retries_exceeded: return Fault::peer_has_no_receive;
    default: return send.buffer.valid() ? Fault::nic_failed : Fault::memory_gone;
  }
}

Result<std::shared_ptr<ibv_ah>> make_address_handle(NicDevice& nic, const NicPd& pd,
                                                    const Path& path) {
  auto attributes = nic.address_of(path);
  VERBENA_TRY(attributes);
  ibv_ah* handle = ibv_create_ah(pd.get(), &*attributes);
  if (handle != nullptr) return nic.own(handle, ibv_destroy_ah, pd);
  const int code = errno;
  return system_failure(
      fmt::format("datagrams to {} are dropped: ibv_create_ah", to_string(path.destination)), code);
}

}  // namespace

NicRequester::NicRequester(QpPort& qp, const NicServices& nic, const NicPd& pd, ibv_qp* nic_qp,
                           std::uint32_t max_sges)
    : qp_(qp), nic_(nic), nic_qp_(nic_qp), max_sges_(max_sges), client_{qp.self(), pd, [this] {
                                                                          loading_ = false;
                                                                          transmit();
                                                                        }} {}

void NicRequester::resume() {
  paused_ = false;
  transmit();
}

void NicRequester::transmit() {
  const auto may_send = [this] {
    const QpState state = qp_.attributes().state;
    return !paused_ && !loading_ && (state == QpState::rts || state == QpState::sqd);
  };
  while (may_send()) {
    const std::optional<Obstacle> obstacle = post_some();
    if (obstacle) loading_ = obstacle->loading;
    // Sends end in order, so one that ends here waits for those before it.
    if (!obstacle || loading_ || !posted_.empty()) return;
    if (obstacle->fault != Fault::none) return qp_.fail_send(obstacle->fault);
    if (qp_.spec().type == QpType::ud) ++qp_.traffic().dropped;
    qp_.complete_sends(1);
  }
}

std::optional<NicRequester::Obstacle> NicRequester::post_some() {
  const Fifo<SendRequest>& sends = qp_.sends();
  Batch<ibv_send_wr> requests;
  Sges sges;
  std::optional<Obstacle> obstacle;
  while (posted_.size() < sends.size()) {
    const SendRequest& send = sends[posted_.size()];
    ibv_send_wr request = nic_request_for(send, nic_.device);
    request.wr_id = nic_wr_id(NicQueue::send, oldest_ticket_ + posted_.size());
    Holds holds;
    obstacle = describe(send, request, sges, holds);
    if (obstacle) break;
    requests.push_back(request);
    posted_.push_back(std::move(holds));
  }
  if (requests.empty()) return obstacle;

  // The QP must hear of unsignalled sends too, to give their places back.
  requests.back().send_flags |= IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (const int code = ibv_post_send(nic_qp_, link_requests(requests, sges), &refused)) {
    qp_.log().warn("QP {}: {}", raw(qp_.spec().number),
                   system_failure("ibv_post_send", code).value().message);
    qp_.fail(Fault::nic_failed, AsyncEvent::qp_fatal);
  }
  return obstacle;
}

std::optional<NicRequester::Obstacle> NicRequester::describe(const SendRequest& send,
                                                             ibv_send_wr& request, Sges& sges,
                                                             Holds& holds) {
  if (!send.buffer.valid()) return Obstacle{.fault = Fault::memory_gone};
  if (is_local(send.operation.opcode)) return describe_key_change(send, request);
  if (send.buffer.segment_count() > max_sges_) return Obstacle{.fault = Fault::too_many_sges};
  // Linux rxe will not even post this, so it gets the peer's answer here.
  if (is_atomic(send.operation.opcode) &&
      send.operation.remote_address % sizeof(std::uint64_t) != 0) {
    return Obstacle{.fault = Fault::peer_refused_request};
  }
  request.num_sge = static_cast<int>(send.buffer.segment_count());
  switch (nic_.memory.describe(client_, send.buffer, fetches(send.operation.opcode), sges, holds)) {
    case Readiness::loading: return Obstacle{.loading = true};
    case Readiness::failed: return Obstacle{.fault = Fault::nic_failed};
    case Readiness::ready: break;
  }
  return qp_.spec().type == QpType::ud ? address(send.target, request, holds) : std::nullopt;
}

std::optional<NicRequester::Obstacle> NicRequester::describe_key_change(const SendRequest& send,
                                                                        ibv_send_wr& request) {
  if (send.operation.opcode == Opcode::change_key) {
    const Readiness state = nic_.fast_keys.bind(client_, qp_.spec(), send, request);
    if (state == Readiness::ready) return std::nullopt;
    if (state == Readiness::loading) return Obstacle{.loading = true};
    return Obstacle{.fault = Fault::bad_fast_registration};
  }
  const std::optional<QpNumber> holder = nic_.fast_keys.holder_of(send.operation.remote_key);
  if (holder == qp_.spec().number) return std::nullopt;
  return Obstacle{.fault = holder ? Fault::bad_invalidate : Fault::none};
}

std::optional<NicRequester::Obstacle> NicRequester::address(const DatagramTarget& target,
                                                            ibv_send_wr& request, Holds& holds) {
  const Path& path = target.path;
  const AddressKey key{client_.pd.get(), path.source,    path.destination,
                       path.flow_label,  path.hop_limit, path.traffic_class};
  const auto handle = nic_.address_handles.find(key, qp_.self().now());
  if (!handle) {
    const auto make = [&device = nic_.device, pd = client_.pd, path] {
      return make_address_handle(device, pd, path);
    };
    nic_.address_handles.load(qp_.self(), key, make, client_.loaded);
    return Obstacle{.loading = true};
  }
  if (!*handle) return Obstacle{};
  request.wr.ud = {handle->get(), raw(target.qp), target.qkey};
  holds.push_back(*handle);
  return std::nullopt;
}

Fault NicRequester::on_reply(const NicCompletion& completion) {
  const std::uint64_t place = completion.ticket - oldest_ticket_;
  if (place >= std::min(posted_.size(), qp_.sends().size())) return Fault::none;

  // Flushes come in any order from Linux rxe, so one says nothing of the sends before it.
  if (completion.status == Status::flushed) return Fault::flushed;
  const bool succeeded = completion.status == Status::success;
  const std::size_t done = succeeded ? place + 1 : place;
  for (std::size_t i = 0; i < done; ++i) {
    const Operation& operation = qp_.sends()[i].operation;
    if (operation.opcode == Opcode::local_invalidate) {
      nic_.fast_keys.unbound(operation.remote_key, qp_.spec().number);
    }
    posted_.pop_front();
  }
  oldest_ticket_ += done;
  qp_.complete_sends(done);
  return succeeded ? Fault::none : fault_of_send(completion.status, qp_.sends().front());
}

void NicRequester::forget() {
  oldest_ticket_ += posted_.size();
  posted_.clear();
}

}  // namespace verbena
