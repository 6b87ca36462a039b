#include "tests/backend/verbs/mock_nic.hpp"

#include <arpa/inet.h>
#include <infiniband/mlx5dv.h>
#include <sys/eventfd.h>
#include <unistd.h>

#undef ibv_query_port

namespace verbena::conformance {
namespace {

MockNic* the_nic = nullptr;
std::atomic<std::uint32_t> last_number = 100;

template <class Object>
int discard(Object* object) {
  delete object;
  return 0;
}

std::uint32_t vendor_of(MockNic::Make make) {
  if (make == MockNic::Make::rxe) return 0xff'ffff;
  return make == MockNic::Make::hns ? 0x19e5 : 0x02c9;
}

template <class Attributes>
ibv_qp* new_qp(ibv_pd* pd, const Attributes& wanted, bool scatters_to_cqe) {
  if (pd == nullptr || wanted.send_cq == nullptr || wanted.recv_cq == nullptr) {
    errno = EINVAL;
    return nullptr;
  }
  the_nic->qps.push_back({wanted.qp_type, wanted.cap, wanted.srq != nullptr, scatters_to_cqe});
  auto* qp = new ibv_qp{
      .context = pd->context, .pd = pd, .send_cq = wanted.send_cq, .qp_num = ++last_number};
  const std::scoped_lock lock(the_nic->mutex);
  return the_nic->live_qps[qp->qp_num] = qp;
}

void discard_completions(const ibv_qp* qp) {
  std::erase_if(the_nic->completions,
                [&](const auto& each) { return each.second.qp_num == qp->qp_num; });
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* into) {
  const std::scoped_lock lock(the_nic->mutex);
  int count = 0;
  std::erase_if(the_nic->completions, [&](const auto& each) {
    if (each.first != cq || count == most) return false;
    into[count++] = each.second;
    return true;
  });
  return count;
}

int post_sends(ibv_qp* /*qp*/, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  const std::scoped_lock lock(the_nic->mutex);
  for (; request != nullptr; request = request->next, ++the_nic->sends) {
    the_nic->posted_sends.push_back(*request);
  }
  return 0;
}

template <class Queue>
int post_receives(Queue* /*queue*/, ibv_recv_wr* request, ibv_recv_wr** /*refused*/) {
  const std::scoped_lock lock(the_nic->mutex);
  for (; request != nullptr; request = request->next, ++the_nic->receives) {
    the_nic->receive_ids.push_back(request->wr_id);
  }
  return 0;
}

/// The descriptor counts what waits in the queue.
template <class T>
int take_next(int fd, std::deque<T>& queue, T* into) {
  const std::scoped_lock lock(the_nic->mutex);
  if (eventfd_t one = 0; ::eventfd_read(fd, &one) != 0 || queue.empty()) return -1;
  *into = queue.front();
  queue.pop_front();
  return 0;
}

}  // namespace

MockNic::MockNic(Make make) : make(make) { the_nic = this; }
MockNic::~MockNic() { the_nic = nullptr; }

void MockNic::complete(const ibv_wc& wc) {
  const std::scoped_lock lock(mutex);
  ibv_cq* cq = live_qps.at(wc.qp_num)->send_cq;
  completions.emplace_back(cq, wc);
  notices.push_back(cq);
  ::eventfd_write(channel_fd, 1);
}

void MockNic::raise(ibv_event_type type, std::uint32_t qp) {
  const std::scoped_lock lock(mutex);
  ibv_async_event event{.element = {.port_num = 1}, .event_type = type};
  if (qp != 0) event.element.qp = live_qps.at(qp);
  events.push_back(event);
  ::eventfd_write(async_fd, 1);
}

bool MockNic::has_completions() const {
  const std::scoped_lock lock(mutex);
  return !completions.empty();
}

ibv_send_wr MockNic::send(int index) const {
  const std::scoped_lock lock(mutex);
  return posted_sends.at(index);
}

std::uint64_t MockNic::receive_id(int index) const {
  const std::scoped_lock lock(mutex);
  return receive_ids.at(index);
}

extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  static ibv_device device{.name = "mock0"};
  static ibv_device* list[] = {&device, nullptr};
  *count = 1;
  return list;
}
void ibv_free_device_list(ibv_device** /*list*/) {}
const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  the_nic->async_fd = ::eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
  auto* context = new ibv_context{.device = device, .async_fd = the_nic->async_fd};
  context->ops.poll_cq = poll_cq;
  context->ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  context->ops.post_recv = post_receives<ibv_qp>;
  context->ops.post_srq_recv = post_receives<ibv_srq>;
  context->ops.post_send = post_sends;
  context->ops.alloc_mw = [](ibv_pd* pd, ibv_mw_type type) {
    ++the_nic->windows;
    return new ibv_mw{.context = pd->context, .pd = pd, .rkey = ++last_number << 8, .type = type};
  };
  context->ops.dealloc_mw = [](ibv_mw* window) {
    --the_nic->windows;
    return discard(window);
  };
  return context;
}
int ibv_close_device(ibv_context* context) {
  ::close(context->async_fd);
  return discard(context);
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return take_next(context->async_fd, the_nic->events, event);
}
void ibv_ack_async_event(ibv_async_event* /*event*/) {}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device) {
  *device = {.max_mr_size = 1 << 30, .vendor_id = vendor_of(the_nic->make), .phys_port_cnt = 1};
  if (the_nic->has_windows) device->device_cap_flags = IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  device->max_qp = device->max_cq = device->max_mr = device->max_pd = device->max_srq = 1024;
  device->max_qp_wr = device->max_srq_wr = device->max_cqe = 4096;
  device->max_sge = device->max_sge_rd = device->max_srq_sge = 16;
  device->max_qp_rd_atom = device->max_qp_init_rd_atom = 16;
  return 0;
}
int ibv_query_port(ibv_context* /*context*/, std::uint8_t /*port*/, _compat_ibv_port_attr* old) {
  *reinterpret_cast<ibv_port_attr*>(old) = {.state = IBV_PORT_ACTIVE,
                                            .active_mtu = IBV_MTU_1024,
                                            .gid_tbl_len = 2,
                                            .max_msg_sz = 1 << 30,
                                            .link_layer = IBV_LINK_LAYER_ETHERNET};
  return 0;
}
ssize_t _ibv_query_gid_table(ibv_context* /*context*/, ibv_gid_entry* entries, std::size_t /*most*/,
                             std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  entries[0] = {.gid_index = 0, .port_num = 1, .gid_type = IBV_GID_TYPE_ROCE_V1};
  entries[1] = {.gid_index = 1, .port_num = 1, .gid_type = IBV_GID_TYPE_ROCE_V2};
  for (const int index : {0, 1}) ::inet_pton(AF_INET6, "::ffff:10.0.0.1", entries[index].gid.raw);
  return 2;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  the_nic->channel_fd = ::eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
  return new ibv_comp_channel{.context = context, .fd = the_nic->channel_fd};
}
int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** /*tag*/) {
  return take_next(channel->fd, the_nic->notices, cq);
}
void ibv_ack_cq_events(ibv_cq* /*cq*/, unsigned /*count*/) {}
int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  ::close(channel->fd);
  return discard(channel);
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }
int ibv_dealloc_pd(ibv_pd* pd) { return discard(pd); }

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* start, std::size_t length, std::uint64_t address,
                         unsigned /*access*/) {
  if (the_nic->while_registering) {
    the_nic->while_registering(address, {static_cast<std::byte*>(start), length});
  }
  ++the_nic->regions;
  const std::uint32_t key = ++last_number;
  return new ibv_mr{pd->context, pd, start, length, 0, key, key};
}
int ibv_dereg_mr(ibv_mr* mr) {
  --the_nic->regions;
  return discard(mr);
}

ibv_cq* ibv_create_cq(ibv_context* context, int /*size*/, void* /*tag*/,
                      ibv_comp_channel* /*channel*/, int /*vector*/) {
  return new ibv_cq{.context = context};
}
int ibv_destroy_cq(ibv_cq* cq) { return discard(cq); }

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* /*wanted*/) {
  return new ibv_srq{.context = pd->context, .pd = pd};
}
int ibv_destroy_srq(ibv_srq* srq) { return discard(srq); }

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* wanted) {
  return new_qp(pd, *wanted, the_nic->make == MockNic::Make::mlx5);
}
int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attributes, int /*mask*/) {
  const std::scoped_lock lock(the_nic->mutex);
  qp->state = attributes->qp_state;
  if (qp->state == IBV_QPS_RESET) discard_completions(qp);
  if (qp->state == IBV_QPS_ERR) ++the_nic->halts;
  return 0;
}
int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attributes, int /*mask*/, ibv_qp_init_attr* /*made*/) {
  attributes->qp_state = qp->state;
  return 0;
}
int ibv_destroy_qp(ibv_qp* qp) {
  const std::scoped_lock lock(the_nic->mutex);
  discard_completions(qp);
  the_nic->live_qps.erase(qp->qp_num);
  return discard(qp);
}

bool mlx5dv_is_supported(ibv_device* /*device*/) { return the_nic->make == MockNic::Make::mlx5; }

// As the real one, it reads a field only if a mask names it.
ibv_qp* mlx5dv_create_qp(ibv_context* context, ibv_qp_init_attr_ex* wanted,
                         mlx5dv_qp_init_attr* own) {
  const bool has_flags = (own->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS) != 0;
  const std::uint32_t flags = has_flags ? own->create_flags : 0;
  if (!mlx5dv_is_supported(context->device) || (flags != 0 && the_nic->refuses_creation_flags)) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  return new_qp((wanted->comp_mask & IBV_QP_INIT_ATTR_PD) != 0 ? wanted->pd : nullptr, *wanted,
                (flags & MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE) == 0);
}

}  // extern "C"

}  // namespace verbena::conformance
