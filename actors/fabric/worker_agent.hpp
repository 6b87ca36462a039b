#pragma once

#include "actors/fabric/quiet_watch.hpp"
#include "base/log.hpp"
#include "messages/fabric.hpp"

namespace verbena {

/// Stands for one worker. It keeps that worker's copy of the routes; and when it handles a barrier,
/// no other handler is running there, which is what a fence through the workers needs to know.
class WorkerAgent final : public ActorState {
 public:
  using Interface = WorkerAgentActor;

  WorkerAgent(ActorContext& self, Log log, std::shared_ptr<RouteTable> routes,
              std::shared_ptr<TapSlot> tap)
      : self_(self), log_(std::move(log)), routes_(std::move(routes)), tap_(std::move(tap)) {}

  void on(Barrier&& /*barrier*/) {}

  void on(SetRoute&& change) {
    if (change.route) {
      routes_->insert_or_assign(change.gid, std::move(*change.route));
    } else {
      routes_->erase(change.gid);
    }
  }

  void on(SetTap&& change) { *tap_ = std::move(change.tap); }

  void on(WatchQuietDoorbells&& watch) { quiet_.add(std::move(watch.doorbells)); }
  void on(Wake&& /*wake*/) override { quiet_.look(); }
  void on(Destroy&& /*destroy*/) { self_.quit(); }
  using ActorState::on;

  void crashed(std::string_view cause) override {
    log_.error("a worker's agent crashed: {}", cause);
  }

 private:
  ActorContext& self_;
  Log log_;
  std::shared_ptr<RouteTable> routes_;
  std::shared_ptr<TapSlot> tap_;
  QuietWatch quiet_{self_};
};

}  // namespace verbena
