#pragma once

#include <chrono>

#include "tools/driver/machine.hpp"

namespace verbena::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline double seconds_since(Clock::time_point start) {
  return Seconds(Clock::now() - start).count();
}

/// One thread plays both guests, and one worker runs both devices.
struct Setup {
  std::uint32_t guest_cpu = 0;
  std::uint32_t worker_cpu = 0;
  std::string model;
  std::string doorbells;
  std::string sanitize;
};

void move_this_thread_to(std::uint32_t cpu);

template <class T>
using PerGuest = std::array<T, 2>;

/// A runtime with two guests.
struct Rig {
  explicit Rig(const Setup& setup);
  /// On the devices of a daemon.
  Rig(const PerGuest<std::string>& sockets, std::size_t ram_gibibytes);

  driver::Runtime runtime;
  PerGuest<std::unique_ptr<driver::Machine>> machines;
};

struct ChannelShape {
  std::size_t bytes = 8;
  driver::Layout layout = driver::Layout::contiguous;
  std::size_t connections = 1;
  std::uint32_t depth = 256;
};

/// A process in each guest with one buffer, and RC connections between them.
struct Channel {
  Channel(const Rig& rig, const ChannelShape& shape);

  /// A request from guest `from` for the whole buffer.
  driver::SendWr request(Opcode opcode, std::size_t from = 0) const;
  driver::ReceiveWr receive(std::size_t at) const { return {0, {buffers[at]->sge(0, bytes)}}; }

  /// Polls one guest's CQ once, and calls `take` with each completion. Throws on an error.
  template <class Taker>
  void reap(std::size_t at, Taker take) const {
    std::array<abi::Cqe, 64> cqes;
    const std::size_t count = processes[at].cq->poll(cqes);
    for (std::size_t i = 0; i < count; ++i) {
      if (cqes[i].status != 0) fail(cqes[i]);
      take(cqes[i]);
    }
  }
  [[noreturn]] static void fail(const abi::Cqe& cqe);

  /// Fills the source of `opcode`, and clears its target.
  void prepare(Opcode opcode) const;
  /// Throws unless the two buffers are equal.
  void expect_delivered() const;

  std::size_t bytes;
  PerGuest<driver::Process> processes;
  PerGuest<std::unique_ptr<driver::Mr>> buffers;
  std::vector<PerGuest<std::unique_ptr<driver::Qp>>> connections;
};

}  // namespace verbena::bench
