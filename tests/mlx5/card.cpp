#include "tests/mlx5/card.hpp"

#include <atomic>

namespace verbena::mlx5::test {
namespace {

constexpr std::size_t ram_size = std::size_t{2} << 20;
constexpr std::byte guard_byte{0xa5};

driver::Device create_card(verbena_runtime* runtime, driver::Settings settings,
                           const verbena_device_config& callbacks) {
  settings.emplace_back("model", "mlx5");
  return must(driver::create_device(runtime, settings, callbacks));
}

}  // namespace

void add_pages(Message& message, const Block& block) {
  for (std::size_t at = 0; at < block.bytes.size(); at += page_size) {
    message.add_page(block.address + at);
  }
}

Card::Card(verbena_runtime* runtime, std::string_view address, driver::Settings settings,
           const verbena_device_config& callbacks)
    : gid(must(Gid::parse(address))),
      ram_(must(driver::Ram::create(0x10'0000, ram_size))),
      device_(create_card(runtime, std::move(settings), callbacks)) {
  must(bus_.map(*ram_));
  if (const int fd = verbena_doorbell_fd(device()); fd >= 0) {
    uars_ = must(Mapping::of_file(fd, 0, verbena_bar_size(device(), 0), true));
  }
  probe();
}

void Card::probe() {
  commands_.hand_over();
  for (int count = 0; count < 3; ++count) user_uar = make(Message(Command::alloc_uar));

  allocate(0);  // a guard behind the mailboxes
  events_ = allocate(page_size);
  Message queue(Command::create_eq);
  add_pages(queue, events_);
  queue.context().set(field::eq::log_size, std::countr_zero(eq_entries));
  queue.context().set(field::eq::uar, first_uar);
  queue.bits().set({field::command::event_mask.first_bit, 64}, ~(std::uint64_t{1} << 0x0a));
  for (std::uint32_t entry = 0; entry < eq_entries; ++entry) {
    events_.bytes[64 * entry + 63] = std::byte{1};
  }
  eq = make(queue);

  pd = make(Message(Command::alloc_pd));
  Message key(Command::create_mkey, 0, 272);
  key.context().set(field::key::pd, pd);
  key.context().set(field::key::covers_all, 1);
  key.context().set(field::key::local_write, 1);
  dma_key = make(key) << 8;

  Message address(Command::set_roce_address, 0, 48);
  address.context().set_bytes(field::gid::address, std::as_bytes(std::span(gid.bytes)));
  address.context().set(field::gid::version, 2);
  make(address);
}

verbena_stats Card::stats() const {
  verbena_stats counts{.size = sizeof counts};
  must(driver::outcome(verbena_device_stats(device(), &counts)));
  return counts;
}

Block Card::allocate(std::size_t size) {
  const std::span<std::byte> pages = ram_->take(driver::pages_for(size) + 1);
  std::ranges::fill(guards_.emplace_back(pages.last(page_size)), guard_byte);
  return {ram_->address_of(pages.data()), pages.first(pages.size() - page_size)};
}

bool Card::guards_hold() const {
  static const Bytes untouched(page_size, guard_byte);
  return std::ranges::all_of(guards_, [](std::span<std::byte> guard) {
    return std::memcmp(guard.data(), untouched.data(), page_size) == 0;
  });
}

std::uint32_t Card::make(const Message& message) {
  const Reply reply = run(message);
  if (reply.status() == CommandStatus::ok) return reply.bits().get(field::command::object);
  throw std::runtime_error(
      fmt::format("command {:#x} failed", Bits(message.bytes).get(field::command::opcode)));
}

void Card::ring(std::uint32_t uar, std::uint32_t offset, std::uint32_t first,
                std::uint32_t second) {
  const std::uint64_t value = __builtin_bswap64(std::uint64_t{first} << 32 | second);
  const std::size_t place = uar * page_size + offset;
  if (uars_.bytes().empty() || uar < first_mappable_uar) {
    return must(driver::outcome(verbena_bar_write(device(), 0, place, 8, value)));
  }
  std::atomic_ref(*reinterpret_cast<std::uint64_t*>(&uars_.bytes()[place])).store(value);
}

std::optional<Event> Card::take_event() {
  std::byte* const entry = &events_.bytes[std::size_t{events_taken_ % eq_entries} * 64];
  if (raw(std::atomic_ref(entry[63]).load()) != events_taken_ / eq_entries % 2) return std::nullopt;
  const auto type = static_cast<std::uint8_t>(entry[1]);
  constexpr std::uint8_t cq_error = 4;
  const Event event{type,
                    static_cast<std::uint32_t>(load_big<4>(entry + (type == cq_error ? 32 : 56)))};
  bus_.write(0, first_uar * page_size + uar::take_events_and_arm,
             __builtin_bswap32(eq << 24 | ++events_taken_));
  return event;
}

Event Card::await_event() {
  std::optional<Event> event;
  await("no event came", [&] { return (event = take_event()).has_value(); });
  return event.value_or(Event{});
}

}  // namespace verbena::mlx5::test
