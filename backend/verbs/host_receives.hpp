#pragma once

#include "backend/verbs/host_queues.hpp"

namespace verbena {

/// Turns a guest's receives into a list for `ibv_post_recv` or `ibv_post_srq_recv`.
class ReceiveList {
 public:
  ReceiveList(HostMemory& memory, const HostMemory::Client& client, std::uint32_t max_sges)
      : memory_(memory), client_(client), max_sges_(max_sges) {}

  /// False if the receive has to wait for `client.loaded`. One that is not valid is added so that
  /// the message that reaches its bad part fails.
  bool add(const ReceiveRequest& receive, std::uint64_t wr_id, Holds& holds);
  /// Null if nothing was added. Call it once.
  ibv_recv_wr* link();

 private:
  HostMemory& memory_;
  const HostMemory::Client& client_;
  std::uint32_t max_sges_;
  Batch<ibv_recv_wr> requests_;
  Sges sges_;
};

/// A receive waits for its memory to be registered, and the guest's doorbells wait with it.
class ReceiveLoading {
 public:
  bool under_way() const { return under_way_; }
  void begin() { under_way_ = true; }
  void hold(const Fence& fence) {
    if (under_way_) held_.push_back(fence);
  }
  /// `post` goes on with the receives, and may begin the next wait.
  template <class Post>
  void end(Post post) {
    under_way_ = false;
    post();
    if (!under_way_) held_.clear();
  }

 private:
  bool under_way_ = false;
  std::vector<Fence> held_;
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

/// Why the host failed this receive.
Fault fault_of_receive(Status status, const ReceiveRequest& receive);

/// An SRQ's receives, from when they are posted to the host until a QP's completion names them.
class HostSrqFeed final : public SrqFeed {
 public:
  HostSrqFeed(SrqPort& srq, HostMemory& memory, std::shared_ptr<HostSrq> host);

  void receives_posted() override;
  void await_receives(const Fence& fence) override { loading_.hold(fence); }
  void on(HostNews&& news) override;

 private:
  struct Posted {
    ReceiveRequest receive;
    Holds holds;
  };

  SrqPort& srq_;
  HostMemory& memory_;
  std::shared_ptr<HostSrq> host_;
  HostMemory::Client client_;
  ReceiveLoading loading_;
  std::optional<ReceiveRequest> next_;  // fetched, and waits for its memory
  std::unordered_map<std::uint64_t, Posted> posted_;
  std::uint64_t next_ticket_ = 0;
};

}  // namespace verbena
