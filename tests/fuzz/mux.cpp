// Several clients' streams and the network's MADs, through the framer to the router. No MAD may
// leave from a GID, or reach one, but for the client that holds it.

#include <map>

#include "mux/router.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/mux/mads.hpp"
#include "tests/sim/violation.hpp"

namespace verbena::fuzz {
namespace {

class MuxModel {
 public:
  explicit MuxModel(Input& input) : input_(input) {}

  void act() {
    const mux::ClientId client{input_.below(framers_.size())};
    switch (input_.below(8)) {
      case 0: return drop(client);
      case 1: now_ += std::chrono::minutes(input_.below(8)); return router_.expire(now_);
      case 2:
      case 3: return hear_network();
      default: return hear_client(client);
    }
  }

  void finish() {
    for (std::uint64_t client = 0; client < framers_.size(); ++client) drop(mux::ClientId{client});
    sim::require(router_.remembered_ids() == 0, "ids outlive their clients");
  }

 private:
  Gid some_gid() { return {{0xfd, static_cast<std::uint8_t>(input_.below(4))}}; }

  mux::Mad some_mad() {
    const auto attribute = static_cast<mux::CmAttribute>(0x10 + input_.below(12));
    const std::uint32_t id = input_.below(4);
    return attribute == mux::CmAttribute::req ? mux::req_mad(id, some_gid())
                                              : mux::cm_mad(attribute, id, input_.below(4));
  }

  bool holds(mux::ClientId client, const Gid& gid) const {
    return holders_.contains(gid) && holders_.at(gid) == client;
  }

  void drop(mux::ClientId client) {
    router_.drop(client);
    framers_[raw(client)] = {};
    std::erase_if(holders_, [&](const auto& entry) { return entry.second == client; });
  }

  void hear_network() {
    const auto local = input_.flag() ? std::optional(some_gid()) : std::nullopt;
    const Gid peer = some_gid();
    const auto delivery = router_.route_incoming(local, peer, input_.spoilt(some_mad()), now_);
    if (!delivery) return;
    sim::require(holds(delivery->client, delivery->gid) && (!local || local == delivery->gid),
                 "a MAD went to another client");
  }

  void hear_client(mux::ClientId client) {
    const auto message = input_.spoilt(mux::Message{.request = mux::Request{input_.below(3)},
                                                    .gid = some_gid(),
                                                    .envelope = {.peer = some_gid()},
                                                    .mad = some_mad()});
    std::span<const std::byte> rest = std::as_bytes(std::span(&message, 1));
    if (input_.below(16) == 15) rest = rest.first(input_.below(256));
    for (mux::Framer& framer = framers_[raw(client)]; !rest.empty();) {
      const std::size_t count = std::min(framer.room().size(), rest.size());
      std::memcpy(framer.room().data(), rest.data(), count);
      rest = rest.subspan(count);
      if (const auto whole = framer.advance(count)) handle(client, *whole);
    }
  }

  void handle(mux::ClientId client, const mux::Message& message) {
    const Gid& gid = message.gid;
    if (message.request == mux::Request::register_gid) {
      if (router_.register_gid(client, gid) != mux::Outcome::ok) return;
      sim::require(holders_.emplace(gid, client).second, "two clients hold one GID");
    } else if (message.request == mux::Request::unregister_gid) {
      if (router_.unregister_gid(client, gid) != mux::Outcome::ok) return;
      sim::require(holds(client, gid), "a client removed another's GID");
      holders_.erase(gid);
    } else if (router_.route_outgoing(client, gid, message.envelope.peer, message.mad, now_)) {
      sim::require(holds(client, gid), "a client sent from another's GID");
    }
  }

  Input& input_;
  mux::Router router_;
  mux::Router::Time now_;
  std::array<mux::Framer, 3> framers_;
  std::map<Gid, mux::ClientId> holders_;
};

}  // namespace

void fuzz_mux(Input& input) {
  MuxModel model(input);
  while (!input.empty()) model.act();
  model.finish();
}

}  // namespace verbena::fuzz
