#include "tests/hostile/flood.hpp"

namespace verbena::hostile {
namespace {

using driver::must;

constexpr std::size_t flooded_qps = 16;
constexpr std::size_t write_size = std::size_t{1} << 20;

}  // namespace

abi::CreateMr largest_region(const driver::Directory& directory, const driver::Pd& pd) {
  for (std::size_t i = 0; i < abi::directory_fanout; ++i) {
    directory.table(i) = directory.table(0);
    directory.page(i) = directory.address();
  }
  return {.length = abi::max_directory_pages * page_size,
          .directory = directory.address(),
          .pd = pd.handle(),
          .page_count = abi::max_directory_pages};
}

Flood::Flood(driver::Machine& machine, FloodKind kind, const Gid& victim)
    : machine_(machine),
      kind_(kind),
      process_(must(driver::Process::start(*machine.guest, 2048, driver::Privilege::kernel))),
      buffer_(must(driver::Mr::create(*process_.pd, {.length = 2 * write_size}))),
      gsi_(must(driver::create_gsi(*process_.pd, *process_.cq))),
      directory_(machine.guest->ram(), abi::directory_fanout),
      mad_(driver::send_wr(0, {buffer_->sge(0, mad_size)}).to({victim}, 1, gsi_qkey)),
      write_(driver::write_wr(0, {buffer_->sge(0, write_size)}, buffer_->remote(write_size))) {
  for (std::size_t i = 0; i < flooded_qps; ++i) {
    driver::Qp& qp = *qps_.emplace_back(must(process_.create_qp()));
    must(driver::connect(qp, driver::address_of(*machine.guest), qp.number()));
  }
  // The last command stays in its slot, to be repeated.
  must(qps_[0]->query());
  if (kind != FloodKind::registrations) return;
  const abi::CreateMr request = largest_region(directory_, *process_.pd);
  directory_.table(abi::directory_fanout - 1) = 1;
  if (machine.guest->tell(abi::Command::create_mr, request)) {
    throw std::runtime_error("a bad directory was accepted");
  }
}

Flood::~Flood() {
  // It waits behind the command in hand.
  machine_.guest->read(abi::Register::error);
  machine_.bus->take_interrupt(abi::Vector::response);
}

void Flood::push() {
  namespace bell = abi::doorbell;
  const auto ring_each = [&](auto ring) {
    for (const auto& qp : qps_) ring(*qp);
    count_ += qps_.size();
  };
  const auto ring_cq = [&](std::uint32_t action) {
    ring_each([&](const driver::Qp& /*qp*/) {
      process_.context->ring(bell::cq_offset, action | process_.cq->handle());
    });
  };
  switch (kind_) {
    case FloodKind::send_doorbells:
      return ring_each([](const driver::Qp& qp) { qp.ring_doorbell(bell::qp_send); });
    case FloodKind::poll_doorbells: return ring_cq(bell::cq_poll);
    case FloodKind::arm_doorbells: return ring_cq(bell::cq_arm);
    case FloodKind::commands:
    case FloodKind::registrations: return repeat_command();
    case FloodKind::mads: return refill(*gsi_, mad_);
    case FloodKind::writes: return refill(*qps_[count_ % qps_.size()], write_);
  }
}

void Flood::repeat_command() {
  if (commanding_.exchange(true)) return;
  const verbena_done done = [](void* self, verbena_status /*status*/, std::uint64_t /*value*/) {
    ++static_cast<Flood*>(self)->count_;
    static_cast<Flood*>(self)->commanding_ = false;
  };
  must(driver::outcome(verbena_bar_write_async(machine_.device.get(), VERBENA_BAR_REGISTERS,
                                               raw(abi::Register::request), 4, 0, done, this)));
}

void Flood::refill(driver::Qp& qp, const driver::SendWr& wr) {
  count_ += process_.cq->ring().consume<abi::Cqe>(~0U, [](const abi::Cqe& cqe) {
    if (cqe.status != 0) throw std::runtime_error("a request of the flood failed");
  });
  bool staged = false;
  while (qp.stage(wr)) staged = true;
  if (!staged) return;
  qp.send_ring().publish();
  qp.ring_doorbell(abi::doorbell::qp_send);
}

}  // namespace verbena::hostile
