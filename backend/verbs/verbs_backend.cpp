#include "backend/verbs/verbs_backend.hpp"

#include <sys/epoll.h>

#include "backend/verbs/address_keeper.hpp"
#include "backend/verbs/nic_srq_feed.hpp"
#include "backend/verbs/verbs_transport.hpp"

namespace verbena {
namespace {

constexpr std::size_t max_idle_address_handles = 1024;

Result<std::shared_ptr<ibv_srq>> make_nic_srq(NicDevice& nic, const NicPd& pd,
                                              const SrqSpec& spec) {
  ibv_srq_init_attr wanted{.attr = {spec.capacity, spec.max_sges}};
  ibv_srq* srq = ibv_create_srq(pd.get(), &wanted);
  if (srq == nullptr) return NicDevice::refusal("ibv_create_srq");
  return nic.own(srq, ibv_destroy_srq, pd);
}

class VerbsBackend final : public Backend, private NicObjects {
 public:
  VerbsBackend(std::unique_ptr<NicDevice> nic, std::unique_ptr<NicMemory> memory,
               const BackendSettings& settings, NicGids gids, const Log& log)
      : nic_(std::move(nic)),
        log_(log),
        memory_(std::move(memory)),
        fast_keys_(*nic_, *memory_, log),
        queues_(*nic_, log),
        address_handles_(max_idle_address_handles, nic_->resolver(), log),
        addresses_(*nic_, settings, std::move(gids), log) {}

  void constrain(Limits& limits) const override { nic_->constrain(limits); }
  NicObjects* nic_objects() override { return this; }

  void start(ActorContext& self, DeviceView view) override {
    self_ = &self;
    gids_ = std::move(view.gids);
    completions_watch_ = self.watch(nic_->channel()->fd, EPOLLIN);
    events_watch_ = self.watch(nic_->context()->async_fd, EPOLLIN);
  }

  std::unique_ptr<Transport> make_transport(QpPort& qp) override {
    if (qp.spec().type == QpType::gsi) return addresses_.make_mad_transport(qp, *gids_);
    const NicServices services{*nic_, *memory_, fast_keys_, queues_, address_handles_};
    return std::make_unique<VerbsTransport>(qp, services, pds_.at(qp.spec().pd),
                                            shape_of(qp.spec()));
  }

  void add_gid(const BoundGid& bound, const Callback<>& reply) override {
    addresses_.add(*self_, bound.gid, reply);
  }
  void remove_gid(const BoundGid& bound, const Fence& fence) override {
    addresses_.remove(bound.gid, fence);
  }

  Traffic traffic() const override { return {.backend_polls = queues_.polls()}; }

  void on(Readable readable) override {
    if (!events_watch_) return;
    if ((readable.events & (EPOLLERR | EPOLLHUP)) != 0) return lose_device();
    readable.fd == nic_->channel()->fd ? queues_.take_events() : take_async_event();
  }
  using Backend::on;

 private:
  /// A bad receive needs one SGE, and a DMA key's SGE is cut where two of the VMM's ranges meet.
  QpSpec shape_of(QpSpec spec) const {
    const auto widened = [&](std::uint32_t sges) {
      if (spec.context == ContextHandle::kernel) sges = std::min(2 * sges, nic_->max_sge());
      return std::max(sges, 1U);
    };
    // The rest of a deep queue waits in the guest's ring. Flushed requests may linger on the NIC.
    spec.max_sends = std::min(spec.max_sends, 2 * max_started_sends);
    spec.max_send_sges = widened(spec.max_send_sges);
    if (!spec.uses_srq) spec.max_receive_sges = widened(spec.max_receive_sges);
    return spec;
  }

  void watch_link(std::function<void(bool)> changed) override {
    link_changed_ = std::move(changed);
  }
  MemoryKey own_key(MemoryKey remote_key) const override { return fast_keys_.own_key(remote_key); }

  void create(PdHandle pd, const Callback<>& reply) override {
    const auto keep = [this, pd, reply](const Result<NicPd>& made) {
      reply(made.map([&](const NicPd& nic_pd) { pds_[pd] = nic_pd; }));
    };
    call_blocking(
        nic_->helper(), *self_, [&nic = *nic_] { return allocate_pd(nic); }, keep);
  }

  void create(const UserRegion& region, const Callback<MemoryKey>& reply) override {
    memory_->add(*self_, pds_.at(region.pd), region, reply);
  }

  void create_fast(MemoryKey key, PdHandle pd, const Callback<MemoryKey>& reply) override {
    fast_keys_.add(*self_, key, pds_.at(pd), reply);
  }

  void create(const SrqSpec& asked, const Callback<>& reply) override {
    using Made = Result<std::shared_ptr<ibv_srq>>;
    NicSrq srq{asked, pds_.at(asked.pd)};
    srq.spec.max_sges = std::max(asked.max_sges, 1U);
    const auto keep = [this, srq, reply](const Made& made) {
      reply(made.map([&](const std::shared_ptr<ibv_srq>& nic_srq) {
        srqs_[srq.spec.handle] = std::make_shared<NicSrq>(NicSrq{srq.spec, srq.pd, nic_srq});
      }));
    };
    call_blocking(
        nic_->helper(), *self_, [&nic = *nic_, srq] { return make_nic_srq(nic, srq.pd, srq.spec); },
        keep);
  }

  void create(const QpSpec& qp, const Callback<QpNumber>& reply) override {
    queues_.create_qp(*self_, shape_of(qp), pds_.at(qp.pd),
                      qp.uses_srq ? srqs_.at(qp.srq) : nullptr, reply);
  }

  std::unique_ptr<SrqFeed> make_feed(SrqHandle handle, SrqPort& srq) override {
    return std::make_unique<NicSrqFeed>(srq, *memory_, srqs_.at(handle));
  }

  void destroy(PdHandle pd, const Fence& fence) override {
    if (const auto gone = pds_.extract(pd)) {
      const NicPd& nic_pd = gone.mapped();
      memory_->forget(nic_pd);
      address_handles_.erase_if(
          [&](const AddressKey& key, const auto& /*handle*/) { return key.pd == nic_pd.get(); });
    }
    nic_->after_drops(fence);
  }

  void destroy(MemoryKey region, const Fence& fence) override {
    fast_keys_.remove(region);
    memory_->remove(region);
    nic_->after_drops(fence);
  }

  void destroy(SrqHandle srq, const Fence& fence) override {
    srqs_.erase(srq);
    nic_->after_drops(fence);
  }

  void destroy(QpNumber qp, const Fence& fence) override {
    queues_.remove(qp);
    nic_->after_drops(fence);
  }

  void lose(const HostRanges& ranges, const Fence& fence) override {
    fast_keys_.lose(ranges);
    memory_->lose(ranges);
    nic_->after_drops(fence);
  }

  void poll(CqHandle cq) override { queues_.poll(cq); }

  void close(const Fence& fence) override {
    completions_watch_.reset();
    events_watch_.reset();
    memory_.reset();
    // An address handle that is still being made is dropped on the worker, so pass through there.
    nic_->resolver().run([then = self_->fence_then([this, fence] { nic_->close(fence); })] {});
  }

  void take_async_event() {
    ibv_async_event event{};
    if (ibv_get_async_event(nic_->context(), &event) != 0) return;
    switch (event.event_type) {
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
      case IBV_EVENT_COMM_EST:
        // Verbena numbers its events as libibverbs does.
        queues_.flush(QpNumber{event.element.qp->qp_num},
                      {.event = static_cast<AsyncEvent>(event.event_type)});
        break;
      case IBV_EVENT_GID_CHANGE:
        addresses_.reread(*self_);
        address_handles_.erase_if([](const auto& /*key*/, const auto& /*handle*/) { return true; });
        break;
      case IBV_EVENT_QP_LAST_WQE_REACHED:
        queues_.last_receive_taken(QpNumber{event.element.qp->qp_num});
        break;
      case IBV_EVENT_PORT_ERR:
      case IBV_EVENT_PORT_ACTIVE:
        if (event.element.port_num != nic_->port()) break;
        set_link(event.event_type == IBV_EVENT_PORT_ACTIVE);
        break;
      case IBV_EVENT_CQ_ERR: queues_.fail_users(event.element.cq); break;
      case IBV_EVENT_SRQ_ERR: queues_.fail_users(event.element.srq); break;
      case IBV_EVENT_DEVICE_FATAL: lose_device(); break;
      default: break;  // the actors raise the others themselves
    }
    ibv_ack_async_event(&event);
  }

  void set_link(bool is_up) {
    if (std::exchange(link_is_up_, is_up) == is_up) return;
    log_.warn("{} port {} {}", nic_->name(), nic_->port(),
              is_up ? "is up again" : "went down: check its cable and its netdev");
    link_changed_(is_up);
  }

  void lose_device() {
    log_.error("{} has failed or was removed: create this device again once it is back",
               nic_->name());
    completions_watch_.reset();
    events_watch_.reset();
    queues_.fail_users(nic_->context());
    if (std::exchange(link_is_up_, false)) link_changed_(false);
  }

  std::unique_ptr<NicDevice> nic_;
  Log log_;
  ActorContext* self_ = nullptr;
  std::shared_ptr<const GidTable> gids_;
  std::unordered_map<PdHandle, NicPd> pds_;
  std::unordered_map<SrqHandle, std::shared_ptr<NicSrq>> srqs_;
  std::unique_ptr<NicMemory> memory_;
  NicFastKeys fast_keys_;
  NicQueues queues_;
  AddressHandles address_handles_;
  AddressKeeper addresses_;
  std::function<void(bool)> link_changed_;
  bool link_is_up_ = true;
  Watch completions_watch_;
  Watch events_watch_;
};

}  // namespace

Result<std::unique_ptr<Backend>> open_verbs_backend(const BackendSettings& settings, const Log& log,
                                                    const ThreadHook& hook) {
  if (settings.manage_addresses && settings.netdev.empty()) {
    return failure("manage-addresses needs netdev, the interface that is to hold the addresses");
  }
  auto nic = NicDevice::open(settings, log, hook);
  VERBENA_TRY(nic);
  auto gids = (*nic)->read_gids();
  VERBENA_TRY(gids);
  auto memory = NicMemory::create(**nic, log);
  VERBENA_TRY(memory);
  return std::make_unique<VerbsBackend>(std::move(*nic), std::move(*memory), settings,
                                        std::move(*gids), log);
}

}  // namespace verbena
