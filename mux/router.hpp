#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>

#include "mux/cm.hpp"

namespace verbena::mux {

enum class ClientId : std::uint64_t {};

/// Who holds which GID, and which connections each GID has. It does no I/O and reads no clock.
///
/// A communication id counts only under its GID, so no client can take another's MADs by using
/// the same id.
class Router {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static constexpr std::size_t max_gids_per_client = 256;
  /// Past this an id is not remembered, and its MADs are routed by their GID alone.
  static constexpr std::size_t max_ids_per_gid = 65'536;
  /// How long an id lasts while its connection is being made or ended. It covers all of Linux's
  /// retries. An established connection's id has no deadline.
  static constexpr std::chrono::minutes linger{5};

  struct Delivery {
    ClientId client{};
    Gid gid;
    bool operator==(const Delivery&) const = default;
  };

  Outcome register_gid(ClientId client, const Gid& gid);
  Outcome unregister_gid(ClientId client, const Gid& gid);
  void drop(ClientId client);

  /// Notes a MAD that `client` sends from `source`, and returns where it is to go. QEMU addresses
  /// each MAD to its own GID; such a one goes to the peer of its connection.
  tl::expected<Gid, Outcome> route_outgoing(ClientId client, const Gid& source,
                                            const Gid& destination, const Mad& mad, Time now);

  /// `local` is the address at which the MAD arrived, if the host could tell.
  std::optional<Delivery> route_incoming(const std::optional<Gid>& local, const Gid& peer,
                                         const Mad& mad, Time now);

  void expire(Time now);
  std::size_t remembered_ids() const;

 private:
  struct Connection {
    Gid peer;
    std::optional<Time> deadline;
  };
  using Connections = std::map<CommId, Connection>;

  struct Holding {
    ClientId client{};
    Connections by_own_id;
    Connections by_peer_id;  // requests that came in, whose answer has no id of its own yet
  };

  static void note(Connections& connections, CommId id, const Gid& peer, CmAttribute attribute,
                   Time now);
  static std::optional<Gid> peer_of(const Holding& holding, const CmMessage& outgoing);
  std::optional<Gid> sole_owner(CommId id, const Gid& peer) const;

  std::map<Gid, Holding> holdings_;
  std::map<ClientId, std::set<Gid>> gids_of_;
};

}  // namespace verbena::mux
