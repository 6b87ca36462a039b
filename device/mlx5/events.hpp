#pragma once

#include <map>
#include <unordered_map>

#include "device/mlx5/bits.hpp"
#include "device/model/event_backlog.hpp"
#include "device/model/registers.hpp"

namespace verbena::mlx5 {

/// The guest's event queues, or EQs, which tell it the cause of each interrupt.
class Events {
 public:
  explicit Events(AdapterPort& adapter) : adapter_(adapter) {}

  Result<std::uint32_t> create_queue(Bits command);
  Result<> destroy_queue(std::uint32_t number);
  Result<> check_queue(std::uint32_t number) const;
  void clear();
  void lose(const HostRanges& ranges);

  /// A CQ's completion events go to this EQ, from now until `forget`.
  void direct(CqHandle cq, std::uint32_t number) { eq_of_[cq] = number; }
  /// A QP's events name it by this number, from now until `forget`.
  void name(QpHandle qp, std::uint32_t number) { number_of_[qp] = number; }
  void forget(QueueId queue);

  // Each event waits until `deliver` finds room for it, and is dropped if no EQ wants it.
  void notify(CqHandle cq);
  void raise(AsyncEvent event, QueueId queue);
  void finish_command(std::uint32_t slot);
  RegisterFile::Delivery deliver();
  std::uint64_t backlog() const;

  bool tells_of_commands() const;

  void persist(Archive& archive);

 private:
  using Entry = std::array<std::byte, 64>;

  struct Queue {
    RegionPtr pages;
    std::uint32_t entries = 0;
    std::uint32_t vector = 0;
    std::uint64_t wanted_types = 0;
    std::uint32_t produced = 0;
    std::uint32_t finished_slots = 0;
    EventBacklog completions;
    EventBacklog others;

    bool has_news() const { return finished_slots != 0 || !completions.empty() || !others.empty(); }
  };

  void persist_queue(Archive& archive, std::uint32_t number, Queue& queue);
  Queue* queue_for(std::uint8_t type);
  Entry take_news(Queue& queue) const;
  bool deliver(std::uint32_t number, Queue& queue);

  AdapterPort& adapter_;
  std::map<std::uint32_t, Queue> queues_;
  std::unordered_map<CqHandle, std::uint32_t> eq_of_;
  std::unordered_map<QpHandle, std::uint32_t> number_of_;
};

}  // namespace verbena::mlx5
