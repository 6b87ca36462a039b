#pragma once

#include <functional>

#include "device/mlx5/abi.hpp"
#include "device/mlx5/fields.hpp"
#include "tools/driver/bus.hpp"

namespace verbena::driver {

/// A command's input.
struct Message {
  explicit Message(mlx5::Command command, std::uint32_t object = 0, std::size_t size = 16);

  mlx5::WritableBits bits() { return mlx5::WritableBits(bytes); }
  mlx5::WritableBits context() { return bits().from(mlx5::field::command::context); }
  /// Appends to the list of a queue's or a key's pages.
  void add_page(std::uint64_t address);
  void add_pages(const Pages& pages);

  std::vector<std::byte> bytes;
};

struct Reply {
  mlx5::Bits bits() const { return mlx5::Bits(bytes); }
  mlx5::CommandStatus status() const {
    return bits().get<mlx5::CommandStatus>(mlx5::field::command::status);
  }

  std::vector<std::byte> bytes;
};

/// The length of a command that has a whole context, and no pages.
inline constexpr std::size_t context_command_size = 272;

/// One slot of the card's command queue, which is polled. For one thread at a time.
class CommandQueue {
 public:
  static constexpr std::uint32_t doorbell = 0x18;  // in BAR 0
  static constexpr std::uint32_t first_slot = __builtin_bswap32(1);
  /// Gets the slot just before the doorbell.
  using Spoil = std::function<void(std::span<std::byte>)>;

  CommandQueue(Bus& bus, Ram& ram) : bus_(bus), slots_(ram, 1) {}

  /// Tells the card where the queue is, which also resets it.
  void hand_over() const;
  /// Fails only if there is no answer.
  Result<Reply> run(const Message& message, std::size_t reply_size, const Spoil& spoil = {});
  /// Gives the card the last command again, for a caller that rings the doorbell itself.
  void offer_again() const;
  /// Where a byte of the last command's input lies.
  std::byte& input_at(std::size_t index) const;

 private:
  void make_room(std::unique_ptr<Pages>& mailboxes, std::size_t size) const;

  Bus& bus_;
  Pages slots_;
  std::unique_ptr<Pages> input_, output_;
};

}  // namespace verbena::driver
