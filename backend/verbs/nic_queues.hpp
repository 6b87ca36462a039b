#pragma once

#include <map>
#include <unordered_map>

#include "backend/verbs/nic_memory.hpp"

namespace verbena {

/// The `wr_id` of a request on the host. An error's completion does not name its queue otherwise.
constexpr std::uint64_t nic_wr_id(NicQueue queue, std::uint64_t ticket) {
  return ticket << 2 | raw(queue);
}

struct NicSrq {
  SrqSpec spec;
  NicPd pd;
  std::shared_ptr<ibv_srq> srq;
  SrqShortcut actor;
};

/// All that a QP may do with its device's `NicQueues`.
class CompletionRoute {
 public:
  /// Sends the QP's completions to this actor from now on.
  virtual std::shared_ptr<ibv_qp> attach(QpNumber number, QpShortcut actor) = 0;
  /// Sends the QP its completions, and behind them `report`.
  virtual void flush(QpNumber number, NicCompletions report) = 0;
  /// Holds `fence` until the QP has halted, and its SRQ has been sent each receive that it took.
  virtual void hold_until_last_receive(QpNumber number, Fence fence) = 0;

 protected:
  ~CompletionRoute() = default;
};

/// One device's QPs and CQs on the NIC, and the way from a completion to its QP's actor.
///
/// The host also completes what the guest never sees, such as the last of some unsignalled sends,
/// so a guest's CQ says little about the room needed. Instead each QP reserves room for all that it
/// can post, and a guest's CQ is backed by as many host CQs as that takes: none can overflow.
class NicQueues final : public CompletionRoute {
 public:
  NicQueues(NicDevice& nic, Log log) : nic_(nic), log_(std::move(log)) {}

  /// The reply comes in a handler of `device`. `srq` is null if the QP has none.
  void create_qp(ActorContext& device, const QpSpec& spec, const NicPd& pd,
                 const std::shared_ptr<NicSrq>& srq, const Callback<QpNumber>& reply);
  std::shared_ptr<ibv_qp> attach(QpNumber number, QpShortcut actor) override;
  /// For a QP whose actor has ended.
  void remove(QpNumber number);

  /// The completion channel is readable.
  void take_events();
  void poll(CqHandle cq);
  void flush(QpNumber number, NicCompletions report) override;
  void hold_until_last_receive(QpNumber number, Fence fence) override;
  /// The NIC has raised LAST_WQE_REACHED.
  void last_receive_taken(QpNumber number);
  /// `object` is a host CQ, SRQ or context that has failed.
  void fail_users(const void* object);

  std::uint64_t polls() const { return polls_; }

 private:
  struct Cq {
    std::shared_ptr<ibv_cq> cq;
    CqHandle sends{};
    CqHandle receives{};
    std::uint32_t size = 0;
    std::uint32_t reserved = 0;
    std::uint32_t users = 0;
    std::map<const NicSrq*, std::uint32_t> users_of_srq;  // an SRQ needs its room only once

    std::uint32_t room_for(const NicSrq* srq) const;
  };

  struct Qp {
    std::shared_ptr<ibv_qp> qp;
    std::shared_ptr<Cq> cq;
    std::shared_ptr<NicSrq> srq;
    std::uint32_t reserved = 0;
    QpShortcut actor;
    Batch<NicCompletion> gathered;
    Fence until_last_receive;
  };

  std::shared_ptr<Cq> cq_for(const QpSpec& spec, const NicSrq* srq);
  void add(Qp qp);
  void drain(const Cq& cq);
  static void send(const Qp& qp, NicCompletions report);

  NicDevice& nic_;
  Log log_;
  std::unordered_map<QpNumber, Qp> qps_;
  std::unordered_map<const ibv_cq*, std::shared_ptr<Cq>> cqs_;
  std::multimap<CqHandle, std::shared_ptr<Cq>> backing_;
  std::uint64_t polls_ = 0;
};

/// Chains work requests, and gives each its share of `sges`.
template <class Request>
Request* link_requests(Batch<Request>& requests, Sges& sges) {
  ibv_sge* own = sges.data();
  for (Request& request : requests) {
    request.next = &request == &requests.back() ? nullptr : &request + 1;
    request.sg_list = own;
    own += request.num_sge;
  }
  return requests.empty() ? nullptr : requests.data();
}

}  // namespace verbena
