// Binds our actors to CAF 0.17. With messages/post.cpp, this is all the code that includes it.

#include "actors/runtime/spawn.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/detail/simple_actor_clock.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <caf/typed_actor.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "messages/carried.hpp"
#include "messages/interfaces.hpp"

namespace verbena {
namespace {

/// Stands in for CAF's thread pool. Our actors never come here, since their executors activate
/// them; CAF's own two service actors do, once, to exit.
class ThreadlessScheduler final : public caf::scheduler::abstract_coordinator {
 public:
  using abstract_coordinator::abstract_coordinator;

  static caf::actor_system::module* make(caf::actor_system& system,
                                         caf::detail::type_list<> /*options*/) {
    return new ThreadlessScheduler(system);
  }

  void start() override {}
  void stop() override {}
  caf::actor_clock& clock() noexcept override { return clock_; }

  void enqueue(caf::resumable* job) override {
    while (job->resume(system().dummy_execution_unit(), max_throughput()) ==
           caf::resumable::resume_later) {
    }
    caf::intrusive_ptr_release(job);
  }

 private:
  caf::detail::simple_actor_clock clock_;  // stays empty: cells have timers of their own
};

/// CAF leaves a thread holding its logger, which costs a shared lock in each later call on that
/// thread and keeps the system from ending.
void release_caf_logger() { caf::logger::set_current_actor_system(nullptr); }

template <class Interface, class List = typename Interface::List>
class TypedActor;

template <class Interface, class... Messages>
class TypedActor<Interface, Accepts<Messages...>> final
    : public caf::typed_event_based_actor<caf::reacts_to<Carried<Messages>>...> {
 public:
  using Base = caf::typed_event_based_actor<caf::reacts_to<Carried<Messages>>...>;

  TypedActor(caf::actor_config& config, Actor<Interface>* state) : Base(config), state_(state) {}

 private:
  template <class Message>
  struct Forward {
    Actor<Interface>* state;

    // "Delegated" spares CAF the making of a response that nobody awaits.
    caf::delegated<void> operator()(Carried<Message>& carried) const {
      try {
        state->on(std::move(carried.message));
        state->settle();
      } catch (const std::exception& cause) {
        state->crashed(cause.what());
        state->settle();
      }
      return {};
    }
  };

  typename Base::behavior_type make_behavior() override { return {Forward<Messages>{state_}...}; }

  Actor<Interface>* state_;
};

class CafBody final : public Body {
 public:
  CafBody(caf::strong_actor_ptr handle, std::unique_ptr<ActorState> state)
      : state_(std::move(state)),
        handle_(std::move(handle)),
        actor_(*static_cast<caf::scheduled_actor*>(handle_->get())) {
    actor_.activate(actor_.system().dummy_execution_unit());
  }

  // The executor's queue is the mailbox, so the message goes straight to the behaviour, as it does
  // for CAF's own I/O actors.
  void handle(caf::mailbox_element& message) override { actor_.reactivate(message); }
  ActorState& state() override { return *state_; }

 private:
  std::unique_ptr<ActorState> state_;  // goes last: it may hold the fence that ends the system
  caf::strong_actor_ptr handle_;
  caf::scheduled_actor& actor_;
};

}  // namespace

ActorSystem::ActorSystem() : config_(std::make_unique<caf::actor_system_config>()) {
  config_->load<ThreadlessScheduler>();
  system_ = std::make_unique<caf::actor_system>(*config_);
  release_caf_logger();
}

ActorSystem::~ActorSystem() = default;

template <class Interface>
std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<Interface>> state) {
  auto handle = system_->spawn<TypedActor<Interface>, caf::hidden + caf::lazy_init>(state.get());
  release_caf_logger();
  return std::make_unique<CafBody>(caf::actor_cast<caf::strong_actor_ptr>(std::move(handle)),
                                   std::move(state));
}

template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<QpInterface>>);
template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<CqInterface>>);
template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<SrqInterface>>);
template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<AdapterInterface>>);
template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<DeviceInterface>>);
template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<FabricInterface>>);
template std::unique_ptr<Body> ActorSystem::embody(std::unique_ptr<Actor<StewardInterface>>);

}  // namespace verbena
