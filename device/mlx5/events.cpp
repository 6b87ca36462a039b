#include "device/mlx5/events.hpp"

#include "device/mlx5/abi.hpp"
#include "device/mlx5/capabilities.hpp"
#include "device/mlx5/fields.hpp"
#include "device/mlx5/queue_memory.hpp"

namespace verbena::mlx5 {
namespace {

constexpr std::uint8_t completion_event = 0x00;
constexpr std::uint8_t command_event = 0x0a;

/// Offsets in an entry.
namespace eqe {
constexpr std::size_t type = 1;
constexpr std::size_t subtype = 3;
constexpr std::size_t data = 32;
constexpr std::size_t port = 40;
constexpr std::size_t cq_syndrome = 43;
constexpr std::size_t queue = 56;
constexpr std::size_t owner = 63;
}  // namespace eqe

std::uint8_t type_of(AsyncEvent event) {
  switch (event) {
    case AsyncEvent::communication_established: return 0x02;
    case AsyncEvent::sq_drained: return 0x03;
    case AsyncEvent::cq_error: return 0x04;
    case AsyncEvent::qp_fatal: return 0x05;
    case AsyncEvent::device_fatal: return 0x08;
    case AsyncEvent::port_active:
    case AsyncEvent::port_error: return 0x09;
    case AsyncEvent::qp_request_error: return 0x10;
    case AsyncEvent::qp_access_error: return 0x11;
    case AsyncEvent::srq_error: return 0x12;
    case AsyncEvent::last_wqe_reached: return 0x13;
    case AsyncEvent::srq_limit_reached: return 0x14;
  }
  return 0x05;
}

}  // namespace

Result<std::uint32_t> Events::create_queue(Bits command) {
  namespace of = field::eq;
  const Bits eq = command.from(field::command::context);
  const std::uint32_t log_size = eq.get(of::log_size);
  const std::uint32_t vector = eq.get(of::vector);
  if (log_size > log_max_eq_size || vector >= vector_count || eq.get(of::uar) != first_uar) {
    return failure("an EQ of 2^{} entries on vector {} and UAR {} is not supported", log_size,
                   vector, eq.get(of::uar));
  }
  std::uint32_t number = 0;
  while (queues_.contains(number)) ++number;
  if (number == max_event_queues) return failure("the guest has all {} EQs", number);
  const PageList list(command.from(field::command::pages), eq.get(of::log_page_size),
                      eq.get(of::page_offset));
  auto pages = list.open(sizeof(Entry) << log_size, adapter_.tables());
  VERBENA_TRY(pages);

  Queue& queue = queues_[number];
  queue.pages = std::move(*pages);
  queue.entries = 1U << log_size;
  queue.vector = vector;
  queue.wanted_types = command.get<std::uint64_t>({field::command::event_mask.first_bit, 64});
  adapter_.events_taken(number) = 0;
  return number;
}

Result<> Events::check_queue(std::uint32_t number) const {
  if (!queues_.contains(number)) return failure("there is no EQ {}", number);
  return {};
}

Result<> Events::destroy_queue(std::uint32_t number) {
  VERBENA_TRY(check_queue(number));
  queues_.erase(number);
  return {};
}

void Events::clear() {
  queues_.clear();
  eq_of_.clear();
  number_of_.clear();
}

void Events::lose(const HostRanges& ranges) {
  std::erase_if(queues_, [&](const auto& entry) { return entry.second.pages->touches(ranges); });
}

void Events::forget(QueueId queue) {
  for (auto& entry : queues_) {
    entry.second.completions.forget(queue);
    entry.second.others.forget(queue);
  }
  if (queue.kind == QueueKind::cq) eq_of_.erase(CqHandle{queue.handle});
  if (queue.kind == QueueKind::qp) number_of_.erase(QpHandle{queue.handle});
}

Events::Queue* Events::queue_for(std::uint8_t type) {
  for (auto& entry : queues_) {
    if ((entry.second.wanted_types >> type & 1) != 0) return &entry.second;
  }
  return nullptr;
}

bool Events::tells_of_commands() const {
  return std::ranges::any_of(queues_, [](const auto& entry) {
    return (entry.second.wanted_types >> command_event & 1) != 0;
  });
}

void Events::notify(CqHandle cq) {
  const auto number = eq_of_.find(cq);
  if (number == eq_of_.end() || !queues_.contains(number->second)) return;
  queues_[number->second].completions.add(queue_id(cq), {});
}

void Events::raise(AsyncEvent event, QueueId queue) {
  if (queue.kind == QueueKind::qp && !number_of_.contains(QpHandle{queue.handle})) return;
  if (Queue* eq = queue_for(type_of(event))) eq->others.add(queue, event);
}

void Events::finish_command(std::uint32_t slot) {
  if (Queue* eq = queue_for(command_event)) eq->finished_slots |= 1U << slot;
}

Events::Entry Events::take_news(Queue& queue) const {
  Entry entry{};
  if (queue.finished_slots != 0) {
    store_big<1>(&entry[eqe::type], command_event);
    store_big<4>(&entry[eqe::data], std::exchange(queue.finished_slots, 0));
    return entry;
  }
  if (!queue.completions.empty()) {
    store_big<1>(&entry[eqe::type], completion_event);
    store_big<4>(&entry[eqe::queue], number_of(CqHandle{queue.completions.take().first.handle}));
    return entry;
  }
  const auto [subject, event] = queue.others.take();
  store_big<1>(&entry[eqe::type], type_of(event));
  if (subject.kind == QueueKind::cq) {
    constexpr std::uint8_t overrun = 1;
    store_big<4>(&entry[eqe::data], number_of(CqHandle{subject.handle}));
    store_big<1>(&entry[eqe::cq_syndrome], overrun);
  } else if (subject.kind == QueueKind::card) {
    constexpr std::uint8_t down = 1;
    constexpr std::uint8_t active = 4;
    store_big<1>(&entry[eqe::subtype], event == AsyncEvent::port_active ? active : down);
    store_big<1>(&entry[eqe::port], only_port << 4);
  } else {
    store_big<4>(&entry[eqe::queue], subject.kind == QueueKind::qp
                                         ? number_of_.at(QpHandle{subject.handle})
                                         : number_of(SrqHandle{subject.handle}));
  }
  return entry;
}

// A count of taken events that is out of range stands for a full queue.
bool Events::deliver(std::uint32_t number, Queue& queue) {
  const std::uint32_t taken = adapter_.events_taken(number);
  const std::uint32_t before = queue.produced;
  while (queue.has_news() && ((queue.produced - taken) & mask_24_bits) < queue.entries) {
    std::byte* const place = byte_at(*queue.pages, queue.produced % queue.entries * sizeof(Entry));
    std::memcpy(place, take_news(queue).data(), eqe::owner);
    const std::byte lap = (queue.produced++ & queue.entries) != 0 ? std::byte{1} : std::byte{0};
    std::atomic_ref(place[eqe::owner]).store(lap, std::memory_order_release);
  }
  if (queue.produced == before) return false;
  adapter_.interrupts().raise(queue.vector);
  return true;
}

RegisterFile::Delivery Events::deliver() {
  RegisterFile::Delivery delivery;
  for (auto& [number, queue] : queues_) {
    if (!queue.has_news()) continue;
    delivery.any |= deliver(number, queue);
    delivery.more |= queue.has_news();
  }
  return delivery;
}

std::uint64_t Events::backlog() const {
  std::uint64_t count = 0;
  for (const auto& entry : queues_) {
    count += entry.second.completions.size() + entry.second.others.size();
  }
  return count;
}

}  // namespace verbena::mlx5
