#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "actors/device/memory_objects.hpp"
#include "actors/device/survey.hpp"
#include "actors/device_shared.hpp"
#include "actors/runtime/typed_context.hpp"
#include "backend/backend.hpp"
#include "device/model/queues.hpp"
#include "device/model/saved_rings.hpp"
#include "messages/saved_state.hpp"

namespace verbena {

/// The part of the device actor that starts, monitors and ends the actors of CQs, SRQs and QPs.
///
/// Unless a `create` fails at once, `reply` has its outcome. A `destroy` holds its fence until the
/// actor has ended and nothing can touch the queue's memory.
class QueueObjects {
 public:
  QueueObjects(TypedContext<DeviceActor>& self, DeviceSharedPtr shared, MemoryObjects& memory,
               Backend& backend, std::shared_ptr<XrcDirectory> xrc_srqs);

  Result<CqHandle> create(const CreateCq& command);
  Result<> create(const CreateSrq& command, const Callback<SrqHandle>& reply);
  Result<> create(const CreateQp& command, const Callback<QpSpec>& reply);

  Result<> destroy(CqHandle handle, const Fence& fence);
  Result<> destroy(SrqHandle handle, const Fence& fence);
  Result<> destroy(QpHandle handle, const Fence& fence);
  void destroy_owned(Owner owner, const Fence& fence);
  void ended(const caf::down_msg& down);

  Result<QpActor> find(QpHandle handle);
  Result<SrqActor> find(SrqHandle handle);
  Result<CqShortcut> find(CqHandle handle);
  /// Null unless the guest has QP1.
  const MadChannelActor& mad_channel() const { return mad_channel_; }
  const std::shared_ptr<QpDirectory>& directory() const { return directory_; }
  std::vector<Survey::Subject> subjects();

  void fail_users(const QueueFailed& failed);
  template <class Message>
  void tell_all(const Message& message) {
    tell_cqs_and_srqs(message);
    tell_qps(message);
  }
  template <class Message>
  void tell_cqs_and_srqs(const Message& message) {
    cqs_.for_each(teller(message));
    srqs_.for_each(teller(message));
  }
  template <class Message>
  void tell_qps(const Message& message) {
    qps_.for_each(teller(message));
  }

  /// Returns the queues, of which each is then to be saved or loaded in that order. There must be
  /// none before a load.
  std::vector<QueueId> persist_handles(Archive& archive);
  void save(QueueId queue, SaveQueue request);
  void load(QueueId queue, Archive& archive);
  /// Empty unless there is such a QP.
  std::optional<QpSpec> spec_of(QueueId queue);

 private:
  struct CqEntry {
    CqShortcut actor;
    ContextHandle context{};
    Charge charge;
    std::uint32_t qps = 0;  // and XRC SRQs
  };

  struct SrqEntry {
    SrqShortcut actor;
    PdHandle pd{};
    Charge charge;
    std::optional<SrqSpec::Xrc> xrc;
    std::uint32_t qps = 0;
  };

  struct QpEntry {
    QpShortcut actor;
    QpSpec spec;
    Charge charge;
  };

  /// Queues that end together. None may be in use by one that stays.
  struct Ending {
    std::deque<QpHandle> qps;
    std::deque<SrqHandle> srqs;
    std::deque<CqHandle> cqs;
  };

  /// The QPs come last, since they use the others.
  template <class Visit>
  void for_each(Visit visit) {
    const auto by_id = [&](auto handle, const auto& queue) { visit(queue_id(handle), queue); };
    cqs_.for_each(by_id);
    srqs_.for_each(by_id);
    qps_.for_each(by_id);
  }

  template <class Message>
  static auto teller(const Message& message) {
    return
        [&](auto /*handle*/, const auto& queue) { caf::anon_send(queue.actor.handle(), message); };
  }

  const DeviceTables& tables() const { return *shared_->tables; }
  Result<> check_links(QpSpec& spec);
  Result<> name_qp(QpSpec& spec);
  Result<> check(const SrqSpec& spec);
  Result<Charge> charge_for(const SrqSpec& spec) const;
  Result<Charge> charge_for(const QpSpec& spec) const;
  Result<> load_cq(CqHandle handle, Archive& archive);
  Result<> load_srq(SrqHandle handle, Archive& archive);
  Result<> load_qp(QpHandle handle, Archive& archive);
  RingLoader::Source ring_source(Archive& archive, ContextHandle context) const;

  // With `saved`, each loads the rest of its actor's state, and starts nothing if that fails.
  Result<> start_cq(CqHandle handle, const CreateCq& shape, std::unique_ptr<CompletionSink> ring,
                    Archive* saved = nullptr);
  void start_srq(const SrqSpec& spec, WorkQueues rings, const Charge& charge,
                 Archive* saved = nullptr);
  void start_qp(const QpSpec& spec, WorkQueues rings, const Charge& charge,
                Archive* saved = nullptr);
  template <class State>
  void start_qp_as(const QpSpec& spec, WorkQueues rings, const Charge& charge, Archive* saved);
  template <class Queue>
  void adopt(QueueId id, ContextHandle context, const Queue& actor,
             std::shared_ptr<TailWatch> tails, std::uint32_t produced = 0);

  void end(Ending queues, const Fence& fence);
  void withdraw_xrc_srq(SrqHandle handle, const Fence& fence);
  template <class Queue>
  void end_actor(const Queue& actor, const Fence& fence);
  void forget(const std::shared_ptr<Ending>& queues, const Fence& fence);

  TypedContext<DeviceActor>& self_;
  DeviceSharedPtr shared_;
  MemoryObjects& memory_;
  Backend& backend_;
  NicObjects* nic_ = backend_.nic_objects();
  HandleTable<CqHandle, CqEntry> cqs_;
  HandleTable<SrqHandle, SrqEntry> srqs_;
  HandleTable<QpHandle, QpEntry> qps_;
  std::shared_ptr<QpDirectory> directory_ = std::make_shared<QpDirectory>();
  std::shared_ptr<XrcDirectory> xrc_srqs_;
  std::set<QpHandle> xrc_receivers_;
  MadChannelActor mad_channel_;
  std::unordered_map<caf::actor_id, Fence> ending_;  // held until CAF says that the actor is down
  std::uint32_t last_qp_number_ = 1;
};

}  // namespace verbena
