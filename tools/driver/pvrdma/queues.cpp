#include "tools/driver/pvrdma/queues.hpp"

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
std::size_t stage_list(Ring& ring, std::span<const Wr> list) {
  std::size_t count = 0;
  while (count < list.size() && stage_on(ring, list[count])) ++count;
  return count;
}

Ring::Shape cq_shape(std::uint32_t entries) {
  return {.entries = std::bit_ceil(entries), .stride = sizeof(abi::Cqe)};
}

}  // namespace

// ---- CQs ----

PvrdmaCq::PvrdmaCq(const Context& context, std::uint32_t entries)
    : Cq(context),
      pages_(guest().ram(), 1 + cq_shape(entries).page_count(), Layout::scattered),
      ring_(pages_, cq_shape(entries)) {}

Result<> PvrdmaCq::announce() {
  const Directory directory(pages_);
  const std::uint32_t entries = ring_.shape().entries;
  auto response = as_pvrdma(guest()).ask<abi::CqResponse>(
      abi::Command::create_cq, abi::CreateCq{directory.address(), context().handle(), entries,
                                             static_cast<std::uint32_t>(pages_.count())});
  VERBENA_TRY(response);
  created(response->handle);
  if (response->entries != entries) return failure("the device changed the size of a CQ");
  return {};
}

std::size_t PvrdmaCq::take(std::span<abi::Cqe> into) {
  abi::Cqe* next = into.data();
  return ring_.consume<abi::Cqe>(into.size(), [&](const abi::Cqe& cqe) { *next++ = cqe; });
}

std::size_t PvrdmaCq::poll(std::span<abi::Cqe> into) {
  if (const std::size_t count = take(into)) return count;
  context().ring(abi::doorbell::cq_offset, abi::doorbell::cq_poll | handle());
  return take(into);
}

void PvrdmaCq::ask_for_event(bool solicited_only) {
  const std::uint32_t action =
      solicited_only ? abi::doorbell::cq_arm_solicited : abi::doorbell::cq_arm;
  context().ring(abi::doorbell::cq_offset, action | handle());
}

void PvrdmaCq::purge(std::uint32_t qp_handle) {
  const std::uint32_t head = ring_.head();
  const std::uint32_t count = ring_.wrap(ring_.tail() - head);
  std::uint32_t first_kept = head + count;
  for (std::uint32_t index = head + count; index-- != head;) {
    const abi::Cqe cqe = ring_.entry<abi::Cqe>(index);
    if (cqe.qp != qp_handle) ring_.entry<abi::Cqe>(--first_kept) = cqe;
  }
  if (first_kept != head) ring_.set_head(ring_.wrap(first_kept));
}

// ---- SRQs ----

// The stock provider allocates twice the pages that an SRQ needs.
PvrdmaSrq::PvrdmaSrq(const Pd& pd, std::uint32_t depth, std::uint32_t max_sges)
    : Srq(pd),
      max_sges_(max_sges),
      pages_(guest().ram(), 1 + 2 * receive_shape(depth, max_sges).page_count(), Layout::scattered),
      ring_(pages_, receive_shape(depth, max_sges)) {}

Result<> PvrdmaSrq::announce() {
  const Directory directory(pages_);
  return as_pvrdma(guest())
      .ask<abi::Handle>(
          abi::Command::create_srq,
          abi::CreateSrq{.directory = directory.address(),
                         .pd = pd().handle(),
                         .page_count = static_cast<std::uint32_t>(pages_.count()),
                         .attributes = {.max_wr = ring_.shape().entries, .max_sge = max_sges_}})
      .map([this](abi::Handle srq) { created(srq.handle); });
}

std::size_t PvrdmaSrq::post_list(std::span<const ReceiveWr> list) {
  const std::size_t count = stage_list(ring_, list);
  if (count == 0) return 0;
  ring_.publish();
  ring_doorbell();
  return count;
}

void PvrdmaSrq::ring_doorbell() const {
  pd().context().ring(abi::doorbell::srq_offset, abi::doorbell::srq_receive | handle());
}

Result<> PvrdmaSrq::set_limit(std::uint32_t limit) {
  return as_pvrdma(guest()).tell(abi::Command::modify_srq,
                                 abi::ModifySrq{handle(), abi::srq_set_limit, {.limit = limit}});
}

Result<abi::SrqAttributes> PvrdmaSrq::query() {
  return as_pvrdma(guest()).ask<abi::SrqAttributes>(abi::Command::query_srq, abi::Handle{handle()});
}

// ---- QPs ----

PvrdmaQp::PvrdmaQp(const Pd& pd, PvrdmaCq& send_cq, PvrdmaCq& receive_cq, const QpOptions& options)
    : Qp(pd, options),
      send_cq_(send_cq),
      receive_cq_(receive_cq),
      pages_(options.ram != nullptr ? *options.ram : guest().ram(),
             1 + send_shape(options).page_count() + receive_shape(options).page_count(),
             Layout::scattered),
      send_ring_(pages_, send_shape(options)),
      receive_ring_(pages_, receive_shape(options)) {}

Result<> PvrdmaQp::announce() {
  const Directory directory(pages_);
  const bool shared = options().srq != nullptr;
  const abi::CreateQp request{
      .directory = directory.address(),
      .pd = pd().handle(),
      .send_cq = send_cq_.handle(),
      .recv_cq = receive_cq_.handle(),
      .srq = shared ? options().srq->handle() : 0,
      .limits = {send_ring_.shape().entries, receive_ring_.shape().entries, options().send_sges,
                 shared ? 0 : options().receive_sges},
      .access = raw(Access::local_write),
      .total_pages = static_cast<std::uint16_t>(pages_.count()),
      .send_pages = static_cast<std::uint16_t>(send_ring_.shape().page_count()),
      .sq_sig_all = options().signal_all,
      .qp_type = raw(options().type),
      .is_srq = shared};
  return as_pvrdma(guest())
      .ask<abi::QpResponse>(abi::Command::create_qp, request)
      .map([this](const abi::QpResponse& qp) { created(qp.handle, qp.qpn); });
}

void PvrdmaQp::purge_cqs() {
  send_cq_.purge(handle());
  if (&receive_cq_ != &send_cq_) receive_cq_.purge(handle());
}

void PvrdmaQp::clear_rings() {
  send_ring_.clear();
  receive_ring_.clear();
}

Result<> PvrdmaQp::change(QpFields fields, const abi::QpAttributes& attributes) {
  return as_pvrdma(guest()).tell(abi::Command::modify_qp,
                                 abi::ModifyQp{handle(), fields.bits(), attributes});
}

Result<abi::QpAttributes> PvrdmaQp::query() {
  return as_pvrdma(guest()).ask<abi::QpAttributes>(abi::Command::query_qp,
                                                   std::array{handle(), raw(QpField::state)});
}

std::size_t PvrdmaQp::stage_sends(std::span<const SendWr> list) {
  return stage_list(send_ring_, list);
}

std::size_t PvrdmaQp::stage_receives(std::span<const ReceiveWr> list) {
  return stage_list(receive_ring_, list);
}

}  // namespace verbena::driver
