#include "mux/router.hpp"

namespace verbena::mux {

Outcome Router::register_gid(ClientId client, const Gid& gid) {
  if (const auto held = holdings_.find(gid); held != holdings_.end()) {
    return held->second.client == client ? Outcome::already_yours : Outcome::held_by_another;
  }
  std::set<Gid>& own = gids_of_[client];
  if (!gid.is_unicast() || own.size() == max_gids_per_client) return Outcome::invalid;
  own.insert(gid);
  holdings_[gid].client = client;
  return Outcome::ok;
}

Outcome Router::unregister_gid(ClientId client, const Gid& gid) {
  if (gids_of_[client].erase(gid) == 0) return Outcome::not_found;
  holdings_.erase(gid);
  return Outcome::ok;
}

void Router::drop(ClientId client) {
  for (const Gid& gid : gids_of_[client]) holdings_.erase(gid);
  gids_of_.erase(client);
}

tl::expected<Gid, Outcome> Router::route_outgoing(ClientId client, const Gid& source,
                                                  const Gid& destination, const Mad& mad,
                                                  Time now) {
  const auto held = holdings_.find(source);
  if (held == holdings_.end() || held->second.client != client) {
    return tl::unexpected(Outcome::not_found);
  }
  const std::optional<CmMessage> message = parse_cm(mad);
  if (!message) return tl::unexpected(Outcome::invalid);

  const Gid peer =
      destination == source ? peer_of(held->second, *message).value_or(source) : destination;
  if (!peer.is_unicast()) return tl::unexpected(Outcome::invalid);
  note(held->second.by_own_id, message->sender_id, peer, message->attribute, now);
  return peer;
}

std::optional<Router::Delivery> Router::route_incoming(const std::optional<Gid>& local,
                                                       const Gid& peer, const Mad& mad, Time now) {
  const std::optional<CmMessage> message = parse_cm(mad);
  if (!message) return std::nullopt;

  // The packet's own address comes first: no sender can forge it, and it outlives a restart.
  std::optional<Gid> gid = local ? local : message->destination;
  if (!gid) gid = sole_owner(message->receiver_id, peer);
  const auto held = gid ? holdings_.find(*gid) : holdings_.end();
  if (held == holdings_.end()) return std::nullopt;

  Holding& holding = held->second;
  if (message->attribute == CmAttribute::req || message->attribute == CmAttribute::sidr_req) {
    note(holding.by_peer_id, message->sender_id, peer, message->attribute, now);
  } else if (const auto known = holding.by_own_id.find(message->receiver_id);
             known != holding.by_own_id.end() && known->second.peer == peer) {
    note(holding.by_own_id, message->receiver_id, peer, message->attribute, now);
  }
  return Delivery{holding.client, held->first};
}

void Router::expire(Time now) {
  const auto is_over = [now](const Connections::value_type& entry) {
    return entry.second.deadline && *entry.second.deadline <= now;
  };
  for (auto& entry : holdings_) {
    std::erase_if(entry.second.by_own_id, is_over);
    std::erase_if(entry.second.by_peer_id, is_over);
  }
}

std::size_t Router::remembered_ids() const {
  std::size_t count = 0;
  for (const auto& [gid, holding] : holdings_) {
    count += holding.by_own_id.size() + holding.by_peer_id.size();
  }
  return count;
}

void Router::note(Connections& connections, CommId id, const Gid& peer, CmAttribute attribute,
                  Time now) {
  const bool is_new = !connections.contains(id);
  if (id == CommId::none || (is_new && connections.size() == max_ids_per_gid)) return;

  Connection& connection = connections[id];
  connection.peer = peer;
  // A repeated REP, or a change of path, leaves an established connection as it is.
  const bool keeps_state = attribute == CmAttribute::rep || attribute == CmAttribute::mra ||
                           attribute == CmAttribute::lap || attribute == CmAttribute::apr;
  if (attribute == CmAttribute::rtu) {
    connection.deadline.reset();
  } else if (is_new || connection.deadline || !keeps_state) {
    connection.deadline = now + linger;
  }
}

std::optional<Gid> Router::peer_of(const Holding& holding, const CmMessage& outgoing) {
  if (outgoing.destination) return outgoing.destination;
  const auto own = holding.by_own_id.find(outgoing.sender_id);
  if (own != holding.by_own_id.end()) return own->second.peer;
  const auto asked = holding.by_peer_id.find(outgoing.receiver_id);
  if (asked != holding.by_peer_id.end()) return asked->second.peer;
  return std::nullopt;
}

std::optional<Gid> Router::sole_owner(CommId id, const Gid& peer) const {
  std::optional<Gid> owner;
  for (const auto& [gid, holding] : holdings_) {
    const auto known = holding.by_own_id.find(id);
    if (known == holding.by_own_id.end() || known->second.peer != peer) continue;
    if (owner) return std::nullopt;
    owner = gid;
  }
  return owner;
}

}  // namespace verbena::mux
