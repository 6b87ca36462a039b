#pragma once
// An mlx5 guest's kernel that does what tools/driver never would, with guards round its memory.

#include <chrono>
#include <span>
#include <thread>

#include "base/mapping.hpp"
#include "messages/types/gid.hpp"
#include "tools/driver/api_handles.hpp"
#include "tools/driver/mlx5/commands.hpp"

namespace verbena::mlx5::test {

using Bytes = std::vector<std::byte>;
using driver::Message;
using driver::must;
using driver::Reply;

/// Throws if it does not come to hold.
template <class Condition>
void await(const char* what, Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error(what);
    std::this_thread::yield();
  }
}

/// Whole pages of guest memory.
struct Block {
  std::uint64_t address = 0;
  std::span<std::byte> bytes;
};

/// Appends the list of a queue's pages.
void add_pages(Message& message, const Block& block);

struct Event {
  std::uint8_t type = 0;
  std::uint32_t queue = 0;
  bool operator==(const Event&) const = default;
};

class Card {
 public:
  static constexpr std::uint32_t eq_entries = 4;

  /// It has one EQ for all events but those of commands, one PD with a DMA key, and one GID.
  Card(verbena_runtime* runtime, std::string_view address, driver::Settings settings = {},
       const verbena_device_config& callbacks = {});

  verbena_device* device() const { return device_.get(); }
  verbena_stats stats() const;

  /// Zeroed, and between pages that nothing may write.
  Block allocate(std::size_t size);
  bool guards_hold() const;

  Reply run(const Message& message, std::size_t reply_size = 16,
            const driver::CommandQueue::Spoil& spoil = {}) {
    return must(commands_.run(message, reply_size, spoil));
  }
  /// For a command that must succeed. Returns the number in its answer.
  std::uint32_t make(const Message& message);

  /// Writes the eight bytes of a doorbell, as the guest stores them.
  void ring(std::uint32_t uar, std::uint32_t offset, std::uint32_t first, std::uint32_t second);
  std::optional<Event> take_event();
  Event await_event();

  const Gid gid;
  std::uint32_t eq = 0;
  std::uint32_t pd = 0;
  std::uint32_t dma_key = 0;
  std::uint32_t user_uar = 0;

 private:
  void probe();

  std::unique_ptr<driver::Ram> ram_;
  Mapping uars_;  // with polled doorbells
  driver::Device device_;
  driver::ApiBus bus_{device_.get()};
  driver::CommandQueue commands_{bus_, *ram_};
  std::vector<std::span<std::byte>> guards_;
  Block events_;
  std::uint32_t events_taken_ = 0;
};

}  // namespace verbena::mlx5::test
