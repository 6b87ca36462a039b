#include "tools/driver/queues.hpp"

namespace verbena::driver {
namespace {

Ring::Shape receive_shape(std::uint32_t depth, std::uint32_t max_sges) {
  return {.entries = std::bit_ceil(depth), .stride = abi::stride_of<abi::ReceiveWqe>(max_sges)};
}

Ring::Shape send_shape(const QpOptions& options) {
  return {.entries = std::bit_ceil(options.send_depth),
          .stride = abi::stride_of<abi::SendWqe>(options.send_sges),
          .state_offset = abi::send_state_offset};
}

Ring::Shape receive_shape(const QpOptions& options) {
  if (options.srq != nullptr) return {};
  Ring::Shape shape = receive_shape(options.receive_depth, options.receive_sges);
  shape.first_page += send_shape(options).page_count();
  return shape;
}

template <class Wqe>
bool stage_wqe(Ring& ring, const Wqe& header, const Sges& sges) {
  std::byte* slot = ring.claim();
  if (slot == nullptr) return false;
  Wqe& wqe = *reinterpret_cast<Wqe*>(slot);
  wqe = header;
  wqe.sge_count = static_cast<std::uint32_t>(sges.size());
  const std::size_t room = (ring.shape().stride - sizeof wqe) / sizeof(abi::Sge);
  auto* list = reinterpret_cast<abi::Sge*>(slot + sizeof wqe);
  for (std::size_t i = 0; i < sges.size() && i < room; ++i) list[i] = sges[i];
  return true;
}

bool stage_on(Ring& ring, const SendWr& wr) { return stage_wqe(ring, wr.wqe, wr.sges); }
bool stage_on(Ring& ring, const ReceiveWr& wr) {
  return stage_wqe(ring, abi::ReceiveWqe{.wr_id = wr.id}, wr.sges);
}

template <class Wr>
std::size_t publish_list(Ring& ring, std::span<const Wr> list) {
  std::size_t count = 0;
  while (count < list.size() && stage_on(ring, list[count])) ++count;
  if (count != 0) ring.publish();
  return count;
}

}  // namespace

Cq::Cq(const Context& context, const Ring::Shape& shape)
    : Object(context.guest(), abi::Command::destroy_cq),
      context_(context),
      pages_(guest().ram(), 1 + shape.page_count(), Layout::scattered),
      ring_(pages_, shape) {}

Result<std::unique_ptr<Cq>> Cq::create(const Context& context, std::uint32_t entries) {
  entries = std::bit_ceil(entries);
  std::unique_ptr<Cq> cq(new Cq(context, {.entries = entries, .stride = sizeof(abi::Cqe)}));
  const Directory directory(cq->pages_);
  auto response = context.guest().ask<abi::CqResponse>(
      abi::Command::create_cq, abi::CreateCq{directory.address(), context.handle(), entries,
                                             static_cast<std::uint32_t>(cq->pages_.count())});
  VERBENA_TRY(response);
  cq->created(response->handle);
  if (response->entries != entries) return failure("the device changed the size of a CQ");
  return cq;
}

std::size_t Cq::poll(std::span<abi::Cqe> into) {
  abi::Cqe* next = into.data();
  const auto take = [&](const abi::Cqe& cqe) { *next++ = cqe; };
  if (const std::size_t count = ring_.consume<abi::Cqe>(into.size(), take)) return count;
  context_.ring(abi::doorbell::cq_offset, abi::doorbell::cq_poll | handle());
  return ring_.consume<abi::Cqe>(into.size(), take);
}

Result<abi::Cqe> Cq::wait() {
  abi::Cqe cqe{};
  if (guest().wait_until([&] { return poll({&cqe, 1}) == 1; })) return cqe;
  return failure("no completion came to CQ {}", handle());
}

void Cq::arm(bool solicited_only) const {
  const std::uint32_t action =
      solicited_only ? abi::doorbell::cq_arm_solicited : abi::doorbell::cq_arm;
  context_.ring(abi::doorbell::cq_offset, action | handle());
}

void Cq::purge(std::uint32_t qp_handle) {
  const std::uint32_t head = ring_.head();
  const std::uint32_t count = ring_.wrap(ring_.tail() - head);
  std::uint32_t first_kept = head + count;
  for (std::uint32_t index = head + count; index-- != head;) {
    const abi::Cqe cqe = ring_.entry<abi::Cqe>(index);
    if (cqe.qp != qp_handle) ring_.entry<abi::Cqe>(--first_kept) = cqe;
  }
  if (first_kept != head) ring_.set_head(ring_.wrap(first_kept));
}

// The stock provider allocates twice the pages that an SRQ needs.
Srq::Srq(const Pd& pd, const Ring::Shape& shape)
    : Object(pd.guest(), abi::Command::destroy_srq),
      context_(pd.context()),
      pages_(guest().ram(), 1 + 2 * shape.page_count(), Layout::scattered),
      ring_(pages_, shape) {}

Result<std::unique_ptr<Srq>> Srq::create(const Pd& pd, std::uint32_t depth,
                                         std::uint32_t max_sges) {
  std::unique_ptr<Srq> srq(new Srq(pd, receive_shape(depth, max_sges)));
  const Directory directory(srq->pages_);
  auto response = pd.guest().ask<abi::Handle>(
      abi::Command::create_srq,
      abi::CreateSrq{.directory = directory.address(),
                     .pd = pd.handle(),
                     .page_count = static_cast<std::uint32_t>(srq->pages_.count()),
                     .attributes = {.max_wr = srq->ring_.shape().entries, .max_sge = max_sges}});
  VERBENA_TRY(response);
  srq->created(response->handle);
  return srq;
}

std::size_t Srq::post(std::span<const ReceiveWr> list) {
  const std::size_t count = publish_list(ring_, list);
  if (count != 0) ring_doorbell();
  return count;
}

void Srq::ring_doorbell() const {
  context_.ring(abi::doorbell::srq_offset, abi::doorbell::srq_receive | handle());
}

Result<> Srq::set_limit(std::uint32_t limit) {
  return guest().tell(abi::Command::modify_srq,
                      abi::ModifySrq{handle(), abi::srq_set_limit, {.limit = limit}});
}

Result<abi::SrqAttributes> Srq::query() {
  return guest().ask<abi::SrqAttributes>(abi::Command::query_srq, abi::Handle{handle()});
}

Qp::Qp(const Pd& pd, Cq& send_cq, Cq& receive_cq, const QpOptions& options)
    : Object(pd.guest(), abi::Command::destroy_qp),
      context_(pd.context()),
      send_cq_(send_cq),
      receive_cq_(receive_cq),
      type_(options.type),
      pages_(options.ram != nullptr ? *options.ram : guest().ram(),
             1 + send_shape(options).page_count() + receive_shape(options).page_count(),
             Layout::scattered),
      send_ring_(pages_, send_shape(options)),
      receive_ring_(pages_, receive_shape(options)) {}

Result<std::unique_ptr<Qp>> Qp::create(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                       const QpOptions& options) {
  std::unique_ptr<Qp> qp(new Qp(pd, send_cq, receive_cq, options));
  const Directory directory(qp->pages_);
  const bool shared = options.srq != nullptr;
  const abi::CreateQp request{
      .directory = directory.address(),
      .pd = pd.handle(),
      .send_cq = send_cq.handle(),
      .recv_cq = receive_cq.handle(),
      .srq = shared ? options.srq->handle() : 0,
      .limits = {qp->send_ring_.shape().entries, qp->receive_ring_.shape().entries,
                 options.send_sges, shared ? 0 : options.receive_sges},
      .access = raw(Access::local_write),
      .total_pages = static_cast<std::uint16_t>(qp->pages_.count()),
      .send_pages = static_cast<std::uint16_t>(qp->send_ring_.shape().page_count()),
      .sq_sig_all = options.signal_all,
      .qp_type = raw(options.type),
      .is_srq = shared};
  auto response = pd.guest().ask<abi::QpResponse>(abi::Command::create_qp, request);
  VERBENA_TRY(response);
  qp->created(response->handle);
  qp->number_ = response->qpn;
  return qp;
}

Result<> Qp::destroy() {
  if (!alive()) return {};
  VERBENA_TRY(Object::destroy());
  purge_cqs();
  return {};
}

void Qp::purge_cqs() {
  send_cq_.purge(handle());
  if (&receive_cq_ != &send_cq_) receive_cq_.purge(handle());
}

Result<> Qp::modify(QpFields fields, const abi::QpAttributes& attributes) {
  VERBENA_TRY(
      guest().tell(abi::Command::modify_qp, abi::ModifyQp{handle(), fields.bits(), attributes}));
  if (fields.has(QpField::state) && attributes.state == raw(QpState::reset)) {
    purge_cqs();
    send_ring_.clear();
    receive_ring_.clear();
  }
  return {};
}

Result<abi::QpAttributes> Qp::query() {
  return guest().ask<abi::QpAttributes>(abi::Command::query_qp,
                                        std::array{handle(), raw(QpField::state)});
}

std::size_t Qp::post(std::span<const SendWr> list) {
  const std::size_t count = publish_list(send_ring_, list);
  if (count != 0) ring_doorbell(abi::doorbell::qp_send);
  return count;
}

std::size_t Qp::post(std::span<const ReceiveWr> list) {
  const std::size_t count = publish_list(receive_ring_, list);
  if (count != 0) ring_doorbell(abi::doorbell::qp_receive);
  return count;
}

bool Qp::stage(const SendWr& wr) { return stage_on(send_ring_, wr); }
bool Qp::stage(const ReceiveWr& wr) { return stage_on(receive_ring_, wr); }

}  // namespace verbena::driver
