#include "actors/runtime/actor_slot.hpp"

#include <caf/send.hpp>
#include <caf/system_messages.hpp>

#include "messages/common.hpp"

namespace verbena {
namespace {

// A send's way is adapter, QP, peer QP, CQ.
constexpr std::uint8_t deepest_nesting = 4;

constexpr caf::atom_value wake_timer = caf::atom("wake");

}  // namespace

class ActorSlot::CafEnvelope final : public Envelope {
 public:
  CafEnvelope(ActorSlot& receiver, caf::mailbox_element_ptr element)
      : Envelope(receiver), element_(std::move(element)), type_(type_of(element_->content())) {}

  const std::type_info& type() const override { return type_; }

  // If the actor has ended, CAF answers a request with an error.
  void open(ActorState* /*state*/) override {
    ActorSlot& slot = of(*this);
    slot.actor_.scheduled_actor::enqueue(std::move(element_), &slot.executor_);
    slot.executor_.run_ready();
  }

 private:
  static const std::type_info& type_of(const caf::type_erased_tuple& content) {
    if (content.match_elements<caf::down_msg>()) return typeid(caf::down_msg);
    const std::type_info* ours = content.type(0).second;
    return ours != nullptr ? *ours : typeid(caf::error);
  }

  caf::mailbox_element_ptr element_;
  const std::type_info& type_;
};

ActorSlot::ActorSlot(caf::scheduled_actor& actor, std::shared_ptr<ActorGroup> group, ActorName name)
    : actor_(actor), executor_(group->executor), group_(std::move(group)), name_(name) {
  // CAF's own handlers would print, through an actor with a thread of its own.
  actor.set_default_handler(caf::drop);
  actor.set_down_handler([](caf::down_msg& /*down*/) {});
  actor.set_exception_handler(
      [](std::exception_ptr& /*cause*/) -> caf::error { return caf::sec::runtime_error; });
}

void ActorSlot::start(std::unique_ptr<ActorState> state) {
  state_ = std::move(state);
  keep_alive_ = handle();
  ++group_->live_actors;
}

void ActorSlot::abandon() {
  on_exit();
  keep_alive_.reset();
}

void ActorSlot::enqueue(caf::mailbox_element_ptr element) {
  if (!element->content().match_elements<caf::timeout_msg>()) {
    return accept(*new CafEnvelope(*this, std::move(element)));
  }
  wake_at_ = TimePoint::max();  // only the executor's own clock sends these
  tell(Wake{});
}

void ActorSlot::accept(Envelope& envelope) {
  if (Executor::running() != &executor_ || !keep_alive_) envelope.keeps_receiver = handle();
  executor_.post(envelope);
}

void ActorSlot::deliver(Envelope& envelope) {
  ActorSlot& slot = of(envelope);
  --slot.mailbox_depth_;
  if (slot.state_) {
    slot.begin_handler(envelope.type());
    envelope.open(slot.state_.get());
    slot.leave();
    if (slot.quitting_) slot.end();
  } else {
    envelope.open(nullptr);
  }
  // Dropping the message may send others, to this actor too.
  const caf::strong_actor_ptr last = slot.let_go_if_done();
  envelope.release();
}

ActorState* ActorSlot::enter(const std::type_info& message) {
  if (Executor::running() != &executor_ || nesting_ != 0 || mailbox_depth_ != 0 || !state_) {
    return nullptr;
  }
  const ActorSlot* caller = executor_.current;
  if (caller == nullptr || caller->nesting_ == deepest_nesting || !executor_.may_nest()) {
    return nullptr;
  }
  begin_handler(message);
  return state_.get();
}

void ActorSlot::begin_handler(const std::type_info& message) {
  outer_ = std::exchange(executor_.current, this);
  nesting_ = outer_ != nullptr ? outer_->nesting_ + 1 : 1;
  ++messages_;
  if (group_->trace.is_on()) [[unlikely]] {
    group_->trace.record({now(), &message, name_, mailbox_depth_});
  }
}

void ActorSlot::leave() {
  const auto after_message = [this] { state_->after_message(); };
  // The second run carries out what the crash of the first has begun.
  if (state_ && !state_->contain(after_message)) state_->contain(after_message);
  nesting_ = 0;
  executor_.current = outer_;
}

void ActorSlot::crash(std::string_view cause) {
  if (!state_) return;
  state_->crashed(cause);
  state_->after_message();
}

void ActorSlot::end() {
  actor_.quit();
  actor_.finalize();  // which calls `on_exit`, and then tells the monitors
}

void ActorSlot::on_exit() {
  if (!state_) return;
  if (wake_at_ != TimePoint::max()) executor_.clock().cancel_timeouts(&actor_);
  --group_->live_actors;
  state_.reset();
}

caf::strong_actor_ptr ActorSlot::let_go_if_done() {
  return state_ || mailbox_depth_ != 0 || deferred_ ? nullptr : std::move(keep_alive_);
}

void ActorSlot::wake_at(TimePoint time) {
  if (wake_at_ <= time) return;
  executor_.clock().set_ordinary_timeout(time, &actor_, wake_timer, 0);
  wake_at_ = time;
}

void ActorSlot::resume_later() {
  if (!std::exchange(deferred_, true)) executor_.defer(*this);
}

void ActorSlot::resume() {
  deferred_ = false;
  tell(Resume{});
}

void ActorSlot::resume_at_once() {
  if (mailbox_depth_ != 0) return resume();
  deferred_ = false;
  count_queued();
  deliver(*new DirectEnvelope<ActorState, Resume>(*this, {}));
}

bool ActorSlot::turn_lasts() {
  if (executor_.turn_lasts(*this)) return true;
  resume_later();
  return false;
}

void ActorSlot::fence_workers(const Fence& fence) {
  const std::vector<WorkerAgentActor>& agents = *group_->agents;
  for (std::size_t index = 0; index < agents.size(); ++index) {
    if (index != raw(worker())) caf::anon_send(agents[index], Barrier{fence});
  }
}

}  // namespace verbena
