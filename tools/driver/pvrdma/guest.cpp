#include "tools/driver/pvrdma/guest.hpp"

#include "tools/driver/pvrdma/queues.hpp"

namespace verbena::driver {
namespace {

using abi::Command;
using abi::Register;

constexpr std::uint32_t device_ring_pages = 4;
constexpr std::size_t command_size = 184;
constexpr std::uint64_t linux_64_bit = 2 | 1 << 2 | 1 << 6;

// The stock driver's masks make its two rings behave as if they had these sizes.
constexpr Ring::Shape event_shape{.entries = 512, .stride = sizeof(abi::AsyncEventEntry)};
constexpr Ring::Shape notification_shape{.entries = 1024, .stride = sizeof(std::uint32_t)};

bool awaits_response(Command command) {
  using enum Command;
  const std::array silent{destroy_pd,  destroy_mr,   destroy_cq, destroy_qp, destroy_context,
                          create_bind, destroy_bind, modify_srq, destroy_srq};
  return std::find(silent.begin(), silent.end(), command) == silent.end();
}

tl::unexpected<Error> refusal(Command command, std::uint32_t code) {
  return system_failure(fmt::format("the device refused command {}", raw(command)),
                        static_cast<int>(code));
}

}  // namespace

PvrdmaGuest::PvrdmaGuest(Bus& bus, const GuestOptions& options, std::unique_ptr<Ram> memory)
    : Guest(bus, options, std::move(memory), VERBENA_BAR_DOORBELLS),
      shared_(ram(), 1),
      command_slot_(ram(), 1),
      response_slot_(ram(), 1),
      event_pages_(ram(), device_ring_pages, Layout::scattered),
      notification_pages_(ram(), device_ring_pages, Layout::scattered),
      event_directory_(event_pages_),
      notification_directory_(notification_pages_),
      event_ring_(event_pages_, event_shape),
      notification_ring_(notification_pages_, notification_shape) {}

Result<> PvrdmaGuest::start_device() {
  if (const std::uint32_t version = read(Register::version); version < abi::version) {
    return failure("the device has version {}, not {}", version, abi::version);
  }
  doorbell_pages_.clear();
  event_ring_.clear();
  notification_ring_.clear();
  std::memset(shared_.at(0), 0, page_size);
  shared_.as<abi::SharedRegion>() = {
      .driver_version = abi::version,
      .guest_os = linux_64_bit,
      .command_slot = command_slot_.guest_address(),
      .response_slot = response_slot_.guest_address(),
      .async_ring = {device_ring_pages, 0, event_directory_.address()},
      .notification_ring = {device_ring_pages, 0, notification_directory_.address()},
      .first_doorbell_frame = first_doorbell_frame};
  write(Register::shared_region_low, static_cast<std::uint32_t>(shared_.guest_address()));
  write(Register::shared_region_high, static_cast<std::uint32_t>(shared_.guest_address() >> 32));

  capabilities_ = shared_.as<abi::Capabilities>(sizeof(abi::SharedRegion));
  if (capabilities_.mode != 0 || capabilities_.gid_types != abi::gid_type_roce_v2 ||
      !std::has_single_bit(capabilities_.max_uar)) {
    return failure("the stock driver would refuse the device's capabilities");
  }
  write(Register::interrupt_mask, 0);
  write(Register::control, raw(abi::Control::activate));
  if (read(Register::error) != 0) return failure("the device would not activate");
  return {};
}

void PvrdmaGuest::reset_device() {
  write(Register::interrupt_mask, ~0U);
  write(Register::control, raw(abi::Control::reset));
}

Result<> PvrdmaGuest::raw_command(Command command, std::span<const std::byte> request,
                                  std::span<std::byte> response) {
  const std::lock_guard lock(command_mutex_);
  // The stock driver leaves stack garbage after the request.
  std::memset(command_slot_.at(0), 0xa5, command_size);
  command_slot_.as<abi::RequestHeader>() = {.key = ++command_key_, .command = command};
  command_slot_.write(sizeof(abi::RequestHeader), request);
  write(Register::request, 0);
  if (const std::uint32_t error = read(Register::error); error != 0) return refusal(command, error);
  if (!awaits_response(command)) return {};

  if (!wait_until([&] { return bus().take_interrupt(abi::Vector::response); })) {
    return failure("no interrupt came for command {}", raw(command));
  }
  const auto header = response_slot_.as<abi::ResponseHeader>();
  if (header.ack != abi::ack_base + raw(command) || header.key != command_key_) {
    return failure("command {} got the response {:#x}", raw(command), header.ack);
  }
  if (command == Command::modify_qp && header.error != 0) return refusal(command, header.error);
  std::copy_n(response_slot_.at(sizeof header), response.size(), response.begin());
  return {};
}

Result<abi::PortResponse> PvrdmaGuest::query_port() {
  return ask<abi::PortResponse>(Command::query_port, abi::port);
}

Result<> PvrdmaGuest::bind(std::uint8_t index, const Gid& gid) {
  return tell(Command::create_bind, abi::CreateBind{.mtu = 1024,
                                                    .vlan = 0xfff,
                                                    .index = index,
                                                    .gid = gid.bytes,
                                                    .gid_type = abi::gid_type_roce_v2});
}

Result<> PvrdmaGuest::unbind(std::uint8_t index, const Gid& gid) {
  return tell(Command::destroy_bind, abi::DestroyBind{index, gid.bytes});
}

template <class Entry>
std::vector<Entry> PvrdmaGuest::drain(abi::Vector vector, Ring& ring) {
  const std::lock_guard lock(interrupt_mutex_);
  std::vector<Entry> entries;
  if (!bus().take_interrupt(vector)) return entries;
  while (ring.consume<Entry>(1, [&](const Entry& entry) { entries.push_back(entry); }) != 0) {
  }
  return entries;
}

std::vector<Event> PvrdmaGuest::take_events() {
  std::vector<Event> events;
  for (const auto& entry : drain<abi::AsyncEventEntry>(abi::Vector::async_event, event_ring_)) {
    events.push_back({static_cast<AsyncEvent>(entry.type), entry.info});
  }
  return events;
}

std::vector<std::uint32_t> PvrdmaGuest::take_notified_cqs() {
  return drain<std::uint32_t>(abi::Vector::completion, notification_ring_);
}

Result<DoorbellPage> PvrdmaGuest::open_context() {
  const std::lock_guard lock(context_mutex_);
  std::uint32_t page = 1;
  while (doorbell_pages_.contains(page)) ++page;
  return ask<abi::Handle>(Command::create_context, abi::CreateContext{first_doorbell_frame + page})
      .map([&](abi::Handle context) {
        doorbell_pages_[page] = context.handle;
        return DoorbellPage{context.handle, page};
      });
}

Result<std::uint32_t> PvrdmaGuest::create_pd(const Context& context) {
  return ask<abi::Handle>(Command::create_pd, abi::Handle{context.handle()})
      .map([](abi::Handle pd) { return pd.handle; });
}

Result<abi::MrResponse> PvrdmaGuest::create_key(const Pd& pd, const KeyRequest& request) {
  const auto create = [&](const abi::CreateMr& mr) {
    return ask<abi::MrResponse>(Command::create_mr, mr);
  };
  const auto page_count = static_cast<std::uint32_t>(request.pages.count());
  if (request.kind == MrKind::dma) {
    return create({.pd = pd.handle(), .access = request.access.bits(), .flags = abi::mr_dma});
  }
  if (request.kind == MrKind::fast) {
    return create(
        {.pd = pd.handle(), .flags = abi::mr_fast_registration, .page_count = page_count});
  }
  const Directory directory(request.pages);
  return create({.start = request.start,
                 .length = request.length,
                 .directory = directory.address(),
                 .pd = pd.handle(),
                 .access = request.access.bits(),
                 .page_count = page_count});
}

Result<std::unique_ptr<Cq>> PvrdmaGuest::create_cq(const Context& context, std::uint32_t entries) {
  return announced<PvrdmaCq>(context, entries);
}

Result<std::unique_ptr<Srq>> PvrdmaGuest::create_srq(const Pd& pd, std::uint32_t depth,
                                                     std::uint32_t max_sges) {
  return announced<PvrdmaSrq>(pd, depth, max_sges);
}

Result<std::unique_ptr<Qp>> PvrdmaGuest::create_qp(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                                   const QpOptions& options) {
  return announced<PvrdmaQp>(pd, as_pvrdma(send_cq), as_pvrdma(receive_cq), options);
}

Result<> PvrdmaGuest::destroy(ObjectKind kind, std::uint32_t handle) {
  using enum Command;
  constexpr std::array commands{destroy_context, destroy_pd,  destroy_mr,
                                destroy_cq,      destroy_srq, destroy_qp};
  if (kind != ObjectKind::context) return tell(commands.at(raw(kind)), abi::Handle{handle});
  const std::lock_guard lock(context_mutex_);
  VERBENA_TRY(tell(destroy_context, abi::Handle{handle}));
  std::erase_if(doorbell_pages_, [&](const auto& page) { return page.second == handle; });
  return {};
}

}  // namespace verbena::driver
