#include "backend/roce/roce_backend.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "backend/roce/inbox.hpp"
#include "backend/roce/netdev/attachment.hpp"
#include "backend/roce/roce_transport.hpp"

namespace verbena {
namespace roce {
namespace {

class RoceBackend final : public Backend {
 public:
  RoceBackend(std::shared_ptr<const Attachment> attachment, const BackendSettings& settings,
              const Log& log)
      : attachment_(std::move(attachment)),
        inbox_(attachment_->socket.get(), traffic_),
        outbox_(attachment_->socket.get(), settings.segmentation_offload, traffic_, log) {
    if (attachment_->mac) outbox_.send_from(*attachment_->mac);
  }

  void constrain(Limits& limits) const override {
    limits.mtu = std::min(limits.mtu, attachment_->largest_mtu);
    limits.multicast = false;
  }

  std::shared_ptr<const void> slow_to_close() const override { return attachment_; }

  void start(ActorContext& self, DeviceView view) override {
    self_ = &self;
    view_ = std::move(view);
    outbox_.start(self, view_);
    set_paused(attachment_->is_inherited);
  }

  void set_paused(bool paused) override {
    if (paused) return readable_.reset();
    if (!readable_) readable_ = self_->watch(attachment_->socket.get(), EPOLLIN);
  }

  std::unique_ptr<Transport> make_transport(QpPort& qp) override {
    return std::make_unique<RoceTransport>(qp, view_, outbox_);
  }

  void add_gid(const BoundGid& added, const Callback<>& reply) override {
    if (added.vlan != 0) return reply(failure("the roce backend has no VLANs"));
    // The port's default GID, which follows the NIC's address, comes first in the table.
    const std::optional<MacAddress> mac = mac_within(added.gid);
    if (mac && !attachment_->mac && added.index <= mac_index_) {
      mac_index_ = added.index;
      outbox_.send_from(*mac);
    }
    reply({});
  }

  void remove_gid(const BoundGid& removed, const Fence& /*fence*/) override {
    if (removed.index == mac_index_) mac_index_ = no_index;
  }

  Traffic traffic() const override {
    inbox_.count_overflow();
    return traffic_;
  }

  void on(Readable readable) override {
    if (readable.fd == attachment_->socket.get()) return receive();
    drain();
  }

  void on(Resume /*resume*/) override {
    if (outbox_.congested()) drain();
    if (std::exchange(may_have_more_, false)) receive();
  }

  using Backend::on;

 private:
  static constexpr std::uint32_t no_index = ~0U;

  void receive() {
    if (!readable_ || !inbox_.is_free()) return;
    may_have_more_ = inbox_.receive(view_);
    std::span<const ReceivedPacket> rest = inbox_.packets();
    while (!rest.empty()) {
      const QpNumber number = rest.front().destination;
      const auto end = std::find_if(rest.begin(), rest.end(),
                                    [&](const Packet& each) { return each.destination != number; });
      const std::span<const ReceivedPacket> run(rest.begin(), end);
      rest = rest.subspan(run.size());
      if (const auto qp = view_.qps->find(number); qp != view_.qps->end()) {
        qp->second.post(WirePackets{inbox_.storage(), run});
      } else {
        traffic_.dropped += run.size();
      }
    }
    if (may_have_more_) self_->resume_later();
  }

  void drain() {
    outbox_.drain();
    if (!outbox_.congested()) {
      writable_.reset();
    } else if (!writable_) {
      writable_ = self_->watch(attachment_->socket_again.get(), EPOLLOUT);
    }
  }

  std::shared_ptr<const Attachment> attachment_;
  Traffic traffic_;
  Inbox inbox_;
  Outbox outbox_;
  ActorContext* self_ = nullptr;
  DeviceView view_;
  Watch readable_;
  Watch writable_;
  std::uint32_t mac_index_ = no_index;  // of the GID that told the guest's MAC address
  bool may_have_more_ = false;
};

}  // namespace
}  // namespace roce

Result<std::unique_ptr<Backend>> open_roce_backend(const BackendSettings& settings, const Log& log,
                                                   Holdings& holdings) {
  if (settings.netdev.empty()) {
    return failure("the roce backend needs `netdev`: the guest's tap, its bridge or a veth");
  }
  auto attachment = roce::Attachment::open(settings, holdings.parcel.part("roce"));
  if (!attachment) {
    Error error = attachment.error();
    error.message = fmt::format("netdev {}: {}", settings.netdev, error.message);
    return tl::unexpected(std::move(error));
  }
  const auto shared = std::make_shared<const roce::Attachment>(std::move(*attachment));
  holdings.owners.push_back(shared);
  return std::make_unique<roce::RoceBackend>(shared, settings, log);
}

}  // namespace verbena
