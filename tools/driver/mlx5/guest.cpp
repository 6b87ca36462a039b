#include "tools/driver/mlx5/guest.hpp"

#include "tools/driver/mlx5/qp.hpp"

namespace verbena::driver {
namespace {

constexpr std::uint32_t eq_entries = page_size / 64;
constexpr unsigned key_index_shift = 8;

/// Offsets in an entry of an EQ.
namespace in_eqe {
constexpr std::size_t type = 1;
constexpr std::size_t subtype = 3;
constexpr std::size_t failed_cq = 32;
constexpr std::size_t queue = 56;
constexpr std::size_t owner = 63;
}  // namespace in_eqe

const std::map<std::uint8_t, AsyncEvent> event_types{
    {0x02, AsyncEvent::communication_established},
    {0x03, AsyncEvent::sq_drained},
    {0x04, AsyncEvent::cq_error},
    {0x05, AsyncEvent::qp_fatal},
    {0x09, AsyncEvent::port_error},
    {0x10, AsyncEvent::qp_request_error},
    {0x11, AsyncEvent::qp_access_error},
    {0x12, AsyncEvent::srq_error},
    {0x13, AsyncEvent::last_wqe_reached},
    {0x14, AsyncEvent::srq_limit_reached},
};

Message bare_key_command(std::uint32_t pd) {
  Message create(mlx5::Command::create_mkey, 0, context_command_size);
  create.context().set(mlx5::field::key::pd, pd);
  create.context().set(mlx5::field::key::qp, mask_24_bits);
  return create;
}

}  // namespace

Mlx5Guest::Mlx5Guest(Bus& bus, const GuestOptions& options, std::unique_ptr<Ram> memory)
    : Guest(bus, options, std::move(memory), 0),
      commands_(bus, ram()),
      others_{abi::Vector::async_event, {ram(), 1}},
      completions_{abi::Vector::completion, {ram(), 1}} {}

Result<> Mlx5Guest::start_device() {
  commands_.hand_over();
  dma_keys_.clear();
  for (std::uint32_t uar = mlx5::first_uar; uar <= kernel_page(); ++uar) {
    VERBENA_TRY(tell(Message(mlx5::Command::alloc_uar)));
  }
  std::uint64_t types = 0;
  for (const auto& entry : event_types) types |= std::uint64_t{1} << entry.first;
  VERBENA_TRY(create_eq(others_, types));
  return create_eq(completions_, 0);
}

// ---- Commands ----

Result<Reply> Mlx5Guest::run(const Message& message, std::size_t reply_size) {
  const std::lock_guard lock(command_mutex_);
  auto reply = commands_.run(message, reply_size);
  if (!reply || reply->status() == mlx5::CommandStatus::ok) return reply;
  return failure("the device refused command {:#x}",
                 mlx5::Bits(message.bytes).get(mlx5::field::command::opcode));
}

Result<std::uint32_t> Mlx5Guest::make(const Message& message) {
  return run(message).map(
      [](const Reply& reply) { return reply.bits().get(mlx5::field::command::object); });
}

// The card leaves the MTU of RoCE to the driver, which takes it from the netdev.
Result<abi::PortResponse> Mlx5Guest::query_port() {
  constexpr std::uint32_t of_roce = 4 << 1;
  Message query(mlx5::Command::query_hca_cap);
  query.bits().set(mlx5::field::command::modifier, of_roce);
  return run(query, context_command_size).map([](const Reply& reply) {
    const mlx5::Bits roce = reply.bits().from(mlx5::field::command::context);
    return abi::PortResponse{.max_mtu = raw(Mtu::bytes_4096),
                             .active_mtu = raw(Mtu::bytes_4096),
                             .gid_tbl_len = roce.get(mlx5::field::roce::gid_count)};
  });
}

Result<> Mlx5Guest::bind(std::uint8_t index, const Gid& gid) {
  Message address(mlx5::Command::set_roce_address, 0, 48);
  address.bits().set(mlx5::field::command::gid_index, index);
  address.context().set_bytes(mlx5::field::gid::address, std::as_bytes(std::span(gid.bytes)));
  address.context().set(mlx5::field::gid::version, 2);
  return tell(address);
}

// ---- Events ----

Result<> Mlx5Guest::create_eq(EventQueue& eq, std::uint64_t types) {
  for (std::size_t at = 0; at < page_size; at += sizeof(Eqe)) {
    *eq.page.at(at + in_eqe::owner) = std::byte{1};
  }
  eq.taken = 0;
  Message create(mlx5::Command::create_eq);
  create.add_pages(eq.page);
  create.context().set(mlx5::field::eq::log_size, std::countr_zero(eq_entries));
  create.context().set(mlx5::field::eq::uar, mlx5::first_uar);
  create.context().set(mlx5::field::eq::vector, raw(eq.vector));
  create.bits().set({mlx5::field::command::event_mask.first_bit, 64}, types);
  return make(create).map([&](std::uint32_t number) { eq.number = number; });
}

std::vector<Mlx5Guest::Eqe> Mlx5Guest::drain(EventQueue& eq) {
  std::vector<Eqe> entries;
  if (!bus().take_interrupt(eq.vector)) return entries;
  for (;; ++eq.taken) {
    Eqe& entry = eq.page.as<Eqe>(eq.taken % eq_entries * sizeof(Eqe));
    const std::byte owner = std::atomic_ref(entry[in_eqe::owner]).load(std::memory_order_acquire);
    if (raw(owner) != eq.taken / eq_entries % 2) break;
    entries.push_back(entry);
  }
  ring(mlx5::first_uar, mlx5::uar::take_events_and_arm,
       __builtin_bswap32(eq.number << 24 | (eq.taken & mask_24_bits)));
  return entries;
}

std::vector<Event> Mlx5Guest::take_events() {
  const std::lock_guard lock(interrupt_mutex_);
  std::vector<Event> events;
  for (const Eqe& entry : drain(others_)) {
    constexpr std::byte port_is_active{4};
    AsyncEvent type = event_types.at(raw(entry[in_eqe::type]));
    if (type == AsyncEvent::port_error && entry[in_eqe::subtype] == port_is_active)
      type = AsyncEvent::port_active;
    const std::size_t place = type == AsyncEvent::cq_error ? in_eqe::failed_cq : in_eqe::queue;
    events.push_back({type, static_cast<std::uint32_t>(load_big<3>(&entry[place + 1]))});
  }
  return events;
}

std::vector<std::uint32_t> Mlx5Guest::take_notified_cqs() {
  const std::lock_guard lock(interrupt_mutex_);
  std::vector<std::uint32_t> cqs;
  for (const Eqe& entry : drain(completions_)) {
    ++events_heard_[cqs.emplace_back(load_big<4>(&entry[in_eqe::queue]))];
  }
  return cqs;
}

std::uint32_t Mlx5Guest::events_heard(std::uint32_t cq) {
  const std::lock_guard lock(interrupt_mutex_);
  return events_heard_[cq];
}

// ---- Objects ----

Result<DoorbellPage> Mlx5Guest::open_context() {
  return make(Message(mlx5::Command::alloc_uar)).map([](std::uint32_t uar) {
    return DoorbellPage{uar, uar};
  });
}

Result<std::uint32_t> Mlx5Guest::create_pd(const Context& context) {
  auto pd = make(Message(mlx5::Command::alloc_pd));
  if (!pd || !context.is_kernel()) return pd;
  Message create = bare_key_command(*pd);
  create.context().set(mlx5::field::key::covers_all, 1);
  auto index = make(create);
  if (!index) {
    (void)destroy(ObjectKind::pd, *pd);
    return index;
  }
  const std::lock_guard lock(pd_mutex_);
  dma_keys_[*pd] = *index << key_index_shift;
  return pd;
}

std::uint32_t Mlx5Guest::dma_key_of(const Pd& pd) {
  const std::lock_guard lock(pd_mutex_);
  const auto found = dma_keys_.find(pd.handle());
  return found != dma_keys_.end() ? found->second : 0;
}

Message Mlx5Guest::key_command(const Pd& pd, const KeyRequest& request) {
  namespace of = mlx5::field::key;
  Message create = bare_key_command(pd.handle());
  if (request.kind == MrKind::user) {
    create.add_pages(request.pages);
    if (request.pages.count() % 2 != 0) create.add_page(0);  // a list is of whole segments
  }
  const mlx5::WritableBits key = create.context();
  describe_key(key, request.start, request.length, request.access);
  if (request.kind == MrKind::dma) {
    key.set(of::covers_all, 1);
    return create;
  }
  key.set(of::mode, 1);
  key.set(of::list_capacity, (request.pages.count() + 1) / 2);
  for (const mlx5::Field field : {of::free, of::peer_may_invalidate}) {
    key.set(field, request.kind == MrKind::fast ? 1 : 0);
  }
  return create;
}

Result<abi::MrResponse> Mlx5Guest::create_key(const Pd& pd, const KeyRequest& request) {
  const std::uint8_t tag = ++key_tag_;
  Message create = key_command(pd, request);
  create.context().set(mlx5::field::key::tag, tag);
  return make(create).map([tag](std::uint32_t index) {
    const std::uint32_t key = index << key_index_shift | tag;
    return abi::MrResponse{.handle = index, .lkey = key, .rkey = key};
  });
}

std::uint64_t Mlx5Guest::offer_pages(const Directory& list, std::size_t count) const {
  for (std::size_t i = 0; i < count; ++i) list.page(i) = __builtin_bswap64(list.page(i));
  return list.list_address();
}

Result<std::unique_ptr<Cq>> Mlx5Guest::create_cq(const Context& context, std::uint32_t entries) {
  auto cq = announced<Mlx5Cq>(context, entries);
  const std::lock_guard lock(interrupt_mutex_);
  if (cq) events_heard_.erase((*cq)->handle());
  return cq;
}

Result<std::unique_ptr<Srq>> Mlx5Guest::create_srq(const Pd& pd, std::uint32_t depth,
                                                   std::uint32_t max_sges) {
  return announced<Mlx5Srq>(pd, depth, max_sges);
}

Result<std::unique_ptr<Qp>> Mlx5Guest::create_qp(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                                 const QpOptions& options) {
  return announced<Mlx5Qp>(pd, as_mlx5(send_cq), as_mlx5(receive_cq), options);
}

Result<> Mlx5Guest::destroy(ObjectKind kind, std::uint32_t handle) {
  using enum mlx5::Command;
  constexpr std::array commands{dealloc_uar, dealloc_pd,  destroy_mkey,
                                destroy_cq,  destroy_rmp, destroy_qp};
  if (kind == ObjectKind::pd) {
    const std::lock_guard lock(pd_mutex_);
    if (const auto key = dma_keys_.extract(handle)) {
      VERBENA_TRY(tell(Message(destroy_mkey, key.mapped() >> key_index_shift)));
    }
  }
  return tell(Message(commands.at(raw(kind)), handle));
}

}  // namespace verbena::driver
