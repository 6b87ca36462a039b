// The cost of the `verbs` backend: RDMA writes through a device, and through plain libibverbs on
// the same host device, in turns. usage: verbs_cost ADDRESS, which the host's first device holds.

#include <infiniband/verbs.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "backend/verbs/nic_memory.hpp"
#include "backend/verbs/nic_qp.hpp"
#include "tools/driver/machine.hpp"

namespace verbena::driver {
namespace {

constexpr std::uint32_t depth = 32;
constexpr std::size_t largest = 64 << 10;
constexpr int turns = 9;
constexpr Link link{.mtu = Mtu::bytes_4096, .timeout = 20};

void await_input(int fd) {
  pollfd wanted{fd, POLLIN};
  if (::poll(&wanted, 1, 60'000) != 1) throw std::runtime_error("no completion came in a minute");
}

template <class T>
T* made(T* object) {
  if (object == nullptr) throw std::system_error(errno, std::generic_category(), "libibverbs");
  return object;
}

/// A QP that is its own peer. Each kind sleeps for its completions, and signals every write.
class Plain {
 public:
  explicit Plain(const Gid& gid) {
    ibv_qp_init_attr wanted{
        .send_cq = cq_.get(), .recv_cq = cq_.get(), .cap = {depth, 1, 1, 1}, .qp_type = IBV_QPT_RC};
    qp_ = host_->own(made(ibv_create_qp(pd_.get(), &wanted)), ibv_destroy_qp, pd_, cq_);
    QpAttributes values{.path_mtu = link.mtu,
                        .timeout = link.timeout,
                        .retry_count = link.retry_count,
                        .access = Access::remote_write,
                        .peer = QpNumber{qp_->qp_num},
                        .path = {.source = gid, .destination = gid, .hop_limit = 64}};
    const auto move = [&](QpState to, QpFields fields) {
      const QpState from = std::exchange(values.state, to);
      must(modify_nic_qp(*host_, qp_.get(), from, values, fields));
    };
    using enum QpField;
    move(QpState::init, {pkey_index, port, access});
    move(QpState::rtr, {path, path_mtu, peer, receive_psn, max_reads_served, min_rnr_timer});
    move(QpState::rts, {timeout, retry_count, rnr_retry, max_reads_sent, send_psn});
  }

  void post(std::uint32_t size) {
    const auto start = reinterpret_cast<std::uintptr_t>(memory_.data());
    ibv_sge sge{start, size, mr_->lkey};
    ibv_send_wr wr{.sg_list = &sge,
                   .num_sge = 1,
                   .opcode = IBV_WR_RDMA_WRITE,
                   .send_flags = IBV_SEND_SIGNALED};
    wr.wr.rdma = {start + largest, mr_->rkey};
    ibv_send_wr* refused = nullptr;
    if (ibv_post_send(qp_.get(), &wr, &refused) != 0) throw std::runtime_error("ibv_post_send");
  }

  std::size_t poll() {
    std::array<ibv_wc, depth> done;
    const std::size_t count = std::max(ibv_poll_cq(cq_.get(), depth, done.data()), 0);
    for (const ibv_wc& each : std::span(done).first(count)) {
      if (each.status != IBV_WC_SUCCESS) throw std::runtime_error(ibv_wc_status_str(each.status));
    }
    return count;
  }

  void arm() { ibv_req_notify_cq(cq_.get(), 0); }

  void sleep() {
    await_input(host_->channel()->fd);
    ibv_cq* cq = nullptr;
    void* unused = nullptr;
    if (ibv_get_cq_event(host_->channel(), &cq, &unused) == 0) ibv_ack_cq_events(cq, 1);
  }

 private:
  std::vector<std::byte> memory_ = std::vector<std::byte>(2 * largest);
  std::unique_ptr<NicDevice> host_ = must(NicDevice::open({}, Log(LogLevel::warning, {}), {}));
  NicPd pd_ = must(allocate_pd(*host_));
  std::shared_ptr<ibv_mr> mr_ =
      host_->own(made(ibv_reg_mr_iova2(pd_.get(), memory_.data(), memory_.size(),
                                       reinterpret_cast<std::uintptr_t>(memory_.data()),
                                       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)),
                 ibv_dereg_mr, pd_);
  std::shared_ptr<ibv_cq> cq_ = host_->own(
      made(ibv_create_cq(host_->context(), depth, nullptr, host_->channel(), 0)), ibv_destroy_cq);
  std::shared_ptr<ibv_qp> qp_;
};

class Virtual {
 public:
  explicit Virtual(const std::string& address)
      : machine_(must(Machine::boot(
            runtime_.get(), {.settings = {{"backend", "verbs"}}, .addresses = {address}}))) {
    must(connect(*qp_, address_of(*machine_->guest), qp_->number(), link));
    must(outcome(verbena_interrupt_set_eventfd(machine_->device.get(), raw(abi::Vector::completion),
                                               interrupt_.get())));
  }

  void post(std::uint32_t size) {
    if (!qp_->post(write_wr(0, {mr_->sge(0, size)}, mr_->remote(largest))))
      throw std::runtime_error("the send queue is full");
  }

  std::size_t poll() {
    std::array<abi::Cqe, depth> done;
    const std::size_t count = process_.cq->poll(done);
    for (const abi::Cqe& each : std::span(done).first(count)) {
      if (each.status != 0) throw std::runtime_error("a write failed");
    }
    return count;
  }

  void arm() { process_.cq->arm(); }

  void sleep() {
    await_input(interrupt_.get());
    eventfd_t count = 0;
    ::eventfd_read(interrupt_.get(), &count);
    as_pvrdma(*machine_->guest)
        .notification_ring()
        .consume<std::uint32_t>(depth, [](std::uint32_t /*cq*/) {});
  }

 private:
  UniqueFd interrupt_{::eventfd(0, EFD_CLOEXEC)};
  Runtime runtime_ = must(create_runtime({{"log-level", "warn"}, {"spin-us", "0"}}));
  std::unique_ptr<Machine> machine_;
  Process process_ = must(Process::start(*machine_->guest, depth));
  std::unique_ptr<Mr> mr_ = must(Mr::create(*process_.pd, {.length = 2 * largest}));
  std::unique_ptr<Qp> qp_ = must(process_.create_qp({.send_depth = depth}));
};

/// In megabytes a second.
template <class Writer>
double measure(Writer& writer, std::uint32_t size, std::size_t writes) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t posted = 0, done = 0; done < writes;) {
    for (; posted < writes && posted - done < depth; ++posted) writer.post(size);
    std::size_t count = writer.poll();
    if (count == 0) {
      writer.arm();
      count = writer.poll();
    }
    if (count == 0) writer.sleep();
    done += count;
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return static_cast<double>(size * writes) / time.count() / 1e6;
}

void compare(Plain& plain, Virtual& ours, std::uint32_t size, std::size_t writes) {
  std::vector<double> of_plain, of_ours, ratios;
  for (int turn = -1; turn < turns; ++turn) {
    const double theirs = measure(plain, size, writes);
    const double own = measure(ours, size, writes);
    if (turn < 0) continue;  // it only warms up
    of_plain.push_back(theirs);
    of_ours.push_back(own);
    ratios.push_back(own / theirs);
  }
  for (auto* figures : {&of_plain, &of_ours, &ratios}) std::sort(figures->begin(), figures->end());
  fmt::print(
      "{:>6} bytes: libibverbs {:.1f} MB/s, verbena {:.1f} MB/s, ratio {:.2f} ({:.2f} to {:.2f})\n",
      size, of_plain[turns / 2], of_ours[turns / 2], ratios[turns / 2], ratios.front(),
      ratios.back());
}

}  // namespace
}  // namespace verbena::driver

int main(int argc, char** argv) try {
  using namespace verbena::driver;
  if (argc != 2) throw std::runtime_error("usage: verbs_cost ADDRESS");
  Plain plain(must(verbena::Gid::parse(argv[1])));
  Virtual ours(argv[1]);
  compare(plain, ours, 4096, 4096);
  compare(plain, ours, largest, 512);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
