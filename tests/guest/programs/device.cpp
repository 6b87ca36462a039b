#include "tests/guest/programs/device.hpp"

#include <poll.h>

#include <cstdlib>
#include <string>

namespace verbena::guest {

bool is_readable(int descriptor, int timeout_ms) {
  pollfd watched{.fd = descriptor, .events = POLLIN};
  return ::poll(&watched, 1, timeout_ms) == 1;
}

Context open_context() {
  const Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(nullptr));
  expect(list && *list, "an RDMA device");
  return Context(ibv_open_device(*list));
}

Device::Device()
    : context(open_context()),
      pd(created(ibv_alloc_pd(created(context.get(), "ibv_open_device")), "ibv_alloc_pd")) {
  const char* index = std::getenv("GID_INDEX");
  gid_index = std::stoi(index ? index : "0");
  succeed(ibv_query_device(context.get(), &limits), "ibv_query_device");
  succeed(ibv_query_port(context.get(), port_number, &port), "ibv_query_port");
  succeed(ibv_query_gid(context.get(), port_number, gid_index, &gid), "ibv_query_gid");
}

Srq Device::try_create_srq(std::uint32_t max_wr, std::uint32_t max_sge) const {
  ibv_srq_init_attr attributes{.attr = {.max_wr = max_wr, .max_sge = max_sge}};
  return Srq(ibv_create_srq(pd.get(), &attributes));
}

void Device::await_event(ibv_event_type type) const {
  ibv_async_event event{};
  do {
    expect(is_readable(context->async_fd, patience_ms),
           fmt::format("the event '{}'", ibv_event_type_str(type)));
    succeed(ibv_get_async_event(context.get(), &event), "ibv_get_async_event");
    ibv_ack_async_event(&event);
  } while (event.event_type != type);
}

bool Device::has_event() const { return is_readable(context->async_fd, 0); }

Cq::Cq(const Device& device, int entries)
    : channel_(created(ibv_create_comp_channel(device.context.get()), "ibv_create_comp_channel")),
      cq_(created(ibv_create_cq(device.context.get(), entries, nullptr, channel_.get(), 0),
                  "ibv_create_cq")) {}

std::optional<ibv_wc> Cq::poll() {
  ibv_wc completion{};
  const int count = ibv_poll_cq(cq_.get(), 1, &completion);
  expect(count >= 0, "ibv_poll_cq to succeed");
  return count == 1 ? std::optional(completion) : std::nullopt;
}

ibv_wc Cq::next() {
  while (true) {
    if (const auto completion = poll()) return *completion;
    arm(false);
    if (const auto completion = poll()) return *completion;
    expect(take_notification(patience_ms), "a completion");
  }
}

ibv_wc Cq::next(ibv_wc_status status) {
  const ibv_wc completion = next();
  if (completion.status != status) {
    throw std::runtime_error(fmt::format("request {} ended with '{}', not '{}'", completion.wr_id,
                                         ibv_wc_status_str(completion.status),
                                         ibv_wc_status_str(status)));
  }
  return completion;
}

void Cq::arm(bool solicited_only) {
  succeed(ibv_req_notify_cq(cq_.get(), solicited_only), "ibv_req_notify_cq");
}

bool Cq::take_notification(int timeout_ms) {
  if (!is_readable(channel_->fd, timeout_ms)) return false;
  ibv_cq* notified = nullptr;
  void* context = nullptr;
  succeed(ibv_get_cq_event(channel_.get(), &notified, &context), "ibv_get_cq_event");
  ibv_ack_cq_events(notified, 1);
  return true;
}

}  // namespace verbena::guest
