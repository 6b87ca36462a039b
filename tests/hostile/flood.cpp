#include "tests/hostile/flood.hpp"

namespace verbena::hostile {
namespace {

using driver::must;

constexpr std::size_t flooded_qps = 16;
constexpr std::size_t write_size = std::size_t{1} << 20;

struct RegisterWrite {
  std::uint32_t bar, offset, value;
};

RegisterWrite command_doorbell(const driver::Guest& guest) {
  if (guest.model() == ModelKind::mlx5) {
    return {0, driver::CommandQueue::doorbell, driver::CommandQueue::first_slot};
  }
  return {VERBENA_BAR_REGISTERS, raw(abi::Register::request), 0};
}

}  // namespace

driver::Message longest_key(const driver::Pages& page, const driver::Pd& pd) {
  constexpr std::uint64_t count = 131'072;
  driver::Message request =
      driver::Mlx5Guest::key_command(pd, {MrKind::user, 0, count * page_size, {}, page});
  request.bytes.resize(driver::context_command_size);
  for (std::uint64_t index = 0; index < count; ++index) request.add_page(page.guest_address());
  request.context().set(mlx5::field::key::list_capacity, count / 2);
  return request;
}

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
  if (kind == FloodKind::registrations) offer_bad_registration();
}

void Flood::offer_bad_registration() {
  driver::Guest& guest = *machine_.guest;
  Result<> outcome;
  if (guest.model() == ModelKind::mlx5) {
    driver::Message request = longest_key(buffer_->pages(), *process_.pd);
    std::fill(request.bytes.end() - sizeof(std::uint64_t), request.bytes.end(), std::byte{});
    outcome = as_mlx5(guest).tell(request);
  } else {
    const abi::CreateMr request = largest_region(directory_, *process_.pd);
    directory_.table(abi::directory_fanout - 1) = 1;
    outcome = as_pvrdma(guest).tell(abi::Command::create_mr, request);
  }
  if (outcome) throw std::runtime_error("a bad list of pages was accepted");
}

Flood::~Flood() {
  // It waits behind the command in hand.
  machine_.bus->read(command_doorbell(*machine_.guest).bar, 0);
  machine_.bus->take_interrupt(abi::Vector::response);
}

void Flood::push() {
  switch (kind_) {
    case FloodKind::commands:
    case FloodKind::registrations: return repeat_command();
    case FloodKind::mads: return refill(*gsi_, mad_);
    case FloodKind::writes: return refill(*qps_[count_ % qps_.size()], write_);
    default: return ring_idly();
  }
}

void Flood::ring_idly() {
  driver::Guest& guest = *machine_.guest;
  for (const auto& qp : qps_) {
    if (kind_ == FloodKind::send_doorbells) {
      qp->ring_sends();
    } else if (kind_ == FloodKind::arm_doorbells) {
      process_.cq->arm();
    } else if (guest.model() == ModelKind::mlx5) {
      guest.ring(mlx5::first_uar, mlx5::uar::take_events_and_arm, 0);
    } else {
      process_.context->ring(abi::doorbell::cq_offset,
                             abi::doorbell::cq_poll | process_.cq->handle());
    }
  }
  count_ += qps_.size();
}

void Flood::repeat_command() {
  if (commanding_.exchange(true)) return;
  const verbena_done done = [](void* self, verbena_status /*status*/, std::uint64_t /*value*/) {
    ++static_cast<Flood*>(self)->count_;
    static_cast<Flood*>(self)->commanding_ = false;
  };
  driver::Guest& guest = *machine_.guest;
  if (guest.model() == ModelKind::mlx5) as_mlx5(guest).commands().offer_again();
  const auto [bar, offset, value] = command_doorbell(guest);
  must(driver::outcome(verbena_bar_write_async(machine_.device.get(), bar, offset, sizeof value,
                                               value, done, this)));
}

void Flood::refill(driver::Qp& qp, const driver::SendWr& wr) {
  std::array<abi::Cqe, 64> cqes;
  while (const std::size_t count = process_.cq->take(cqes)) {
    for (const abi::Cqe& cqe : std::span(cqes).first(count)) {
      if (cqe.status != 0) throw std::runtime_error("a request of the flood failed");
    }
    count_ += count;
  }
  bool staged = false;
  while (qp.stage(wr)) staged = true;
  if (!staged) return;
  qp.publish_sends();
  qp.ring_sends();
}

}  // namespace verbena::hostile
