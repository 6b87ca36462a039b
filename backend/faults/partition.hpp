#pragma once

#include <algorithm>
#include <vector>

#include "messages/faults.hpp"
#include "messages/routes.hpp"
#include "messages/types/saved_types.hpp"

namespace verbena {

/// The peers that one device is cut off from on purpose, both ways. The device actor owns it.
class Partition {
 public:
  static constexpr std::size_t most_peers = 1024;

  void start(FabricId fabric, std::shared_ptr<const RouteTable> routes) {
    fabric_ = fabric;
    routes_ = std::move(routes);
  }

  Result<> add(const fault::CutOff& cut) {
    if (peers_.size() == most_peers) return failure("it has {} partitions already", most_peers);
    peers_.push_back(cut.peer);
    return {};
  }

  void heal(const fault::Heal& heal) {
    if (!heal.only) return peers_.clear();
    std::erase_if(peers_, [&](const Peer& peer) { return is(peer, *heal.only); });
  }

  bool separates(const Gid& gid) const { return !peers_.empty() && has(gid); }
  bool separates(DeviceId device) const {
    return std::ranges::any_of(peers_, [&](const Peer& peer) { return is(peer, device); });
  }

  /// A device's id does not last, so it is saved as the addresses that it has now.
  void persist(Archive& archive) {
    std::vector<GidPrefix> networks;
    for (const Peer& peer : peers_) {
      if (const auto* network = std::get_if<GidPrefix>(&peer)) networks.push_back(*network);
    }
    for (const auto& [address, route] : *routes_) {
      if (address.fabric != fabric_ || route.members || networks.size() == most_peers) continue;
      if (separates(id_of(route.device))) networks.push_back({address.gid});
    }
    archive.list(networks, most_peers, "the count of partitions", [&](GidPrefix& prefix) {
      archive(prefix.network);
      archive.at_most(prefix.bits, GidPrefix{}.bits, "a prefix's length");
    });
    if (archive.loading()) peers_.assign(networks.begin(), networks.end());
  }

 private:
  using Peer = decltype(fault::CutOff::peer);

  static bool is(const Peer& peer, DeviceId device) {
    const auto* named = std::get_if<DeviceId>(&peer);
    return named != nullptr && *named == device;
  }

  [[gnu::noinline]] bool has(const Gid& gid) const {
    const auto route = routes_->find({fabric_, gid});
    if (route != routes_->end() && !route->second.members &&
        separates(id_of(route->second.device))) {
      return true;
    }
    return std::ranges::any_of(peers_, [&](const Peer& peer) {
      const auto* network = std::get_if<GidPrefix>(&peer);
      return network != nullptr && network->contains(gid);
    });
  }

  std::vector<Peer> peers_;
  FabricId fabric_{};
  std::shared_ptr<const RouteTable> routes_;
};

}  // namespace verbena
