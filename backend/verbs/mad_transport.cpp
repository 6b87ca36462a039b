#include "backend/verbs/mad_transport.hpp"

#include "backend/responder.hpp"

namespace verbena {
namespace {

constexpr std::chrono::milliseconds reconnect_period{500};

}  // namespace

MadTransport::MadTransport(QpPort& qp, const std::string& socket, const GidTable& gids,
                           const NicGids& nic_gids)
    : qp_(qp),
      nic_gids_(nic_gids),
      client_(socket, qp.log(), [this](const mux::Message& message) { deliver(message); }) {
  for (const std::optional<Gid>& gid : gids) {
    if (gid) client_.add_gid(*gid, [](const Result<>& /*accepted*/) {});
  }
  qp_.self().wake_at(qp_.self().now());
}

void MadTransport::register_gid(const Gid& gid, const Callback<>& reply) {
  client_.add_gid(gid, reply);
  exchange();
}

void MadTransport::unregister_gid(const Gid& gid, const Fence& fence) {
  client_.remove_gid(gid, [fence](const Result<>& /*removed*/) {});
  exchange();
}

// By the time that QP1 can receive, the multiplexer must know its GIDs.
void MadTransport::modified(QpFields /*changed*/, Callback<> reply) {
  if (qp_.attributes().state != QpState::init) return reply({});
  exchange();
  client_.after_answers([reply = std::move(reply)] { reply({}); });
}

void MadTransport::connect() {
  const Result<> connected = client_.connect();
  if (connected && complained_) qp_.log().info("the MAD multiplexer is back");
  if (!connected && !complained_) qp_.log().warn("{}", connected.error().message);
  complained_ = !connected;
}

void MadTransport::exchange() {
  ActorContext& self = qp_.self();
  if (!client_.connected()) connect();
  Result<> alive;
  if (client_.connected()) alive = client_.read(self.now());
  if (alive) send_next();
  if (alive && client_.connected()) alive = client_.write(self.now());
  if (!alive) {
    qp_.log().warn("lost the MAD multiplexer: {}", alive.error().message);
    watch_.reset();
    client_.disconnect();
  }

  if (!client_.connected()) return self.wake_at(self.now() + reconnect_period);
  if (const auto due = client_.answer_due()) self.wake_at(*due);
  if (watch_ && watched_events_ == client_.events()) return;
  watch_.reset();
  watched_events_ = client_.events();
  watch_ = self.watch(client_.fd(), watched_events_);
}

// One at a time, as the multiplexer serves them: what follows a failed send must not go out.
void MadTransport::send_next() {
  if (under_way_ || qp_.sends().empty() || !qp_.may_send()) return;
  const SendRequest& send = qp_.sends().front();
  if (!send.buffer.valid()) return qp_.fail_send(Fault::memory_gone);
  if (!client_.connected()) return qp_.fail_send(Fault::mad_not_sent);
  const Result<std::uint8_t> index = nic_gids_.index_of(send.target.path.source);
  if (!index) return finish_send(tl::unexpected(index.error()));

  mux::Mad mad;
  send.buffer.read(0, mad);
  under_way_ = std::make_shared<bool>();
  client_.send(send.target.path, *index, mad,
               [this, wanted = std::weak_ptr(under_way_)](const Result<>& outcome) {
                 if (!wanted.expired()) finish_send(outcome);
               });
}

void MadTransport::finish_send(const Result<>& outcome) {
  under_way_.reset();
  if (outcome) return qp_.complete_sends(1);
  qp_.log().warn("cannot send a MAD to {}: {}",
                 to_string(qp_.sends().front().target.path.destination), outcome.error().message);
  qp_.fail_send(Fault::mad_not_sent);
}

void MadTransport::deliver(const mux::Message& message) {
  const mux::MadEnvelope& envelope = message.envelope;
  // The guest would take it for RoCEv2, and answer where its sender does not listen.
  const bool is_roce_v1 = envelope.has_grh != 0 && nic_gids_.is_roce_v1(envelope.nic_gid_index);
  if (is_roce_v1) {
    qp_.log().warn("dropped a RoCEv1 MAD from {}: that peer must use its RoCEv2 GID",
                   to_string(envelope.peer));
  }
  if (is_roce_v1 || !qp_.is_live() || !qp_.holds(message.gid) ||
      claim_receive(qp_) != ReceiveSupply::ready) {
    ++qp_.traffic().dropped;
    return;
  }
  if (!check_receive_room(qp_, network_header_size + mad_size)) return;
  qp_.receives().front().buffer.write(network_header_size, message.mad);
  finish_datagram(qp_, {.length = mad_size},
                  {.source = envelope.peer,
                   .destination = message.gid,
                   .flow_label = be32toh(envelope.flow_label),
                   .hop_limit = envelope.hop_limit,
                   .traffic_class = envelope.traffic_class},
                  QpNumber::gsi);
}

}  // namespace verbena
