#pragma once

#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/runtime/actor_slot.hpp"
#include "actors/runtime/promise.hpp"

namespace verbena {

/// Stands behind a fence of `fence_then`, and answers `request` when the last copy has gone.
struct FenceWaiter {
  ~FenceWaiter() {
    kept.reset();  // first, so that a living actor is the one to destroy it
    if (!request.pending()) return;
    // Not by `deliver`, which is only for the actor's own thread.
    request.source()->enqueue(nullptr, request.id().response_id(),
                              caf::make_message(Answer<void>{}), nullptr);
  }

  std::shared_ptr<const void> kept;
  caf::response_promise request;
};

/// An actor's request to itself, which is answered when a fence has passed.
struct msg::AwaitFence {
  std::shared_ptr<FenceWaiter> waiter;
};

// The handlers of a response. Unlike lambdas, they make CAF's templates compile once for each `T`.
template <class T>
struct OnAnswer {
  void operator()(Answer<T>& answer) const {
    slot->state()->contain([&] { then(std::move(answer.result)); });
  }

  ActorSlot* slot;
  Callback<T> then;
};

template <class T>
struct OnError {
  void operator()(caf::error& /*cause*/) const {
    slot->state()->contain([&] { then(no_answer()); });
  }

  ActorSlot* slot;
  Callback<T> then;
};

/// An actor's context, with the calls that need its CAF type.
template <class Interface>
class TypedContext final : public ActorSlot {
 public:
  TypedContext(typename Interface::base& actor, std::shared_ptr<ActorGroup> group, ActorName name)
      : ActorSlot(actor, std::move(group), name), actor_(actor) {}

  /// CAF's `request().then()`. `then` fails if no answer can come.
  template <class Receiver, class Request>
  void ask(const Receiver& receiver, Request request, Callback<AnswerTo<Receiver, Request>> then) {
    using T = AnswerTo<Receiver, Request>;
    auto response = actor_.request(receiver, caf::infinite, std::move(request));
    // The request has left, so an exception here would drop `then` and its fences too early.
    [&]() noexcept { response.then(OnAnswer<T>{this, then}, OnError<T>{this, then}); }();
  }

  Fence fence_then(std::function<void()> rest) override {
    const auto kept = std::make_shared<const std::function<void()>>(std::move(rest));
    const auto waiter = std::make_shared<FenceWaiter>();
    waiter->kept = kept;
    ask(AnyActor(&actor_), AwaitFence{waiter},
        [kept, open = group()->fences](const Result<>& passed) {
          if (passed) (*kept)();
        });
    return Fence([waiter] {});
  }

  /// The state's `on(const caf::down_msg&)` runs when `other` has ended.
  template <class Other>
  void monitor(const Other& other) {
    actor_.monitor(other);
  }

 private:
  typename Interface::base& actor_;
};

}  // namespace verbena
