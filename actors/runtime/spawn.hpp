#pragma once

#include "actors/runtime/typed_context.hpp"

namespace verbena {

template <class State, class Interface = typename State::Interface>
class TypedActor;

/// The CAF actor around a state. Its behaviour has a handler for each line of the interface, which
/// calls `State::on(message)`, or `State::on(request, promise)`.
template <class State, class... Lines>
class TypedActor<State, caf::typed_actor<Lines...>> final
    : public caf::typed_event_based_actor<Lines...> {
 public:
  using Base = caf::typed_event_based_actor<Lines...>;

  TypedActor(caf::actor_config& config, std::shared_ptr<ActorGroup> group, ActorName name)
      : Base(config), context_(*this, std::move(group), name) {
    if constexpr (requires(State & state, const caf::down_msg& down) { state.on(down); }) {
      this->set_down_handler([this](caf::down_msg& down) { run(std::as_const(down)); });
    }
  }

  TypedContext<typename State::Interface>& context() { return context_; }

  using Base::enqueue;
  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* /*sender*/) override {
    context_.enqueue(std::move(element));
  }
  void on_exit() override { context_.on_exit(); }

 private:
  // All actors of a type share one behaviour, which spares each of 100,000 QPs 700 bytes.
  typename Base::behavior_type make_behavior() override {
    static const typename Base::behavior_type behavior{handler_for(Lines{})...};
    return behavior;
  }

  static TypedActor& running() {
    return static_cast<TypedActor&>(Executor::running()->current->actor());
  }

  template <class Message>
  static auto handler_for(reacts_to<Message> /*line*/) {
    return [](Message& message) { running().run(std::move(message)); };
  }

  template <template <class...> class List, class Request, class T>
  static auto handler_for(caf::typed_mpi<List<Request>, caf::output_tuple<Answer<T>>> /*line*/) {
    return [](Request& request) {
      auto promise = running().template make_response_promise<Answer<T>>();
      if constexpr (std::is_same_v<Request, AwaitFence>) {
        request.waiter->request = static_cast<caf::response_promise&>(promise);
      } else {
        running().run_request(std::move(request), promise);
      }
      return promise;
    };
  }

  template <class Message>
  void run(Message&& message) {
    auto& state = static_cast<State&>(*context_.state());
    state.contain([&] { state.on(std::forward<Message>(message)); });
  }

  template <class Request, class T>
  void run_request(Request&& request, caf::typed_response_promise<Answer<T>>& promise) {
    auto& state = static_cast<State&>(*context_.state());
    state.contain([&] { state.on(std::forward<Request>(request), Promise<T>(promise)); });
  }

  TypedContext<typename State::Interface> context_;
};

/// An actor that is being made. Others may hold its handle before it has a state. Unless it is
/// kept, it ends with this object, and must not have been sent a message.
template <class State>
class NewActor {
 public:
  explicit NewActor(const std::shared_ptr<ActorGroup>& group, ActorName name = {})
      : handle_(group->system.spawn<TypedActor<State>>(group, name)) {}
  NewActor(NewActor&&) noexcept = default;
  ~NewActor() {
    if (handle_) context().abandon();
  }

  const typename State::Interface& handle() const { return handle_; }
  auto& context() const { return static_cast<TypedActor<State>&>(*handle_).context(); }

  /// Its state is `State(context, args...)`.
  template <class... Args>
  State& start(Args&&... args) {
    context().start(std::make_unique<State>(context(), std::forward<Args>(args)...));
    return static_cast<State&>(*context().state());
  }

  void keep() { handle_ = nullptr; }

 private:
  typename State::Interface handle_;
};

}  // namespace verbena
