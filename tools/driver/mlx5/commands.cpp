#include "tools/driver/mlx5/commands.hpp"

#include <atomic>

namespace verbena::driver {
namespace {

/// Offsets in a slot.
namespace in_slot {
constexpr std::size_t input_size = 4;
constexpr std::size_t input_mailbox = 8;
constexpr std::size_t input = 16;
constexpr std::size_t output = 32;
constexpr std::size_t output_mailbox = 48;
constexpr std::size_t output_size = 56;
constexpr std::size_t owner = 63;
}  // namespace in_slot

constexpr std::size_t slot_size = 64;
constexpr std::size_t bytes_in_slot = 16;
constexpr std::size_t bytes_in_mailbox = 512;
constexpr std::size_t mailbox_stride = 1024;
constexpr std::size_t next_mailbox = 560;

std::byte& in_mailbox(const Pages& mailboxes, std::size_t index) {
  index -= bytes_in_slot;
  return *mailboxes.at(index / bytes_in_mailbox * mailbox_stride + index % bytes_in_mailbox);
}

}  // namespace

Message::Message(mlx5::Command command, std::uint32_t object, std::size_t size) : bytes(size) {
  bits().set(mlx5::field::command::opcode, raw(command));
  bits().set(mlx5::field::command::object, object);
}

void Message::add_page(std::uint64_t address) {
  bytes.resize(std::max(bytes.size(), context_command_size) + sizeof address);
  store_big<8>(&bytes[bytes.size() - sizeof address], address);
}

void Message::add_pages(const Pages& pages) {
  for (std::size_t at = 0; at < pages.size(); at += page_size) add_page(pages.guest_address(at));
}

void CommandQueue::hand_over() const {
  constexpr std::uint32_t high_half = 0x10, low_half = 0x14;
  bus_.write(0, high_half, __builtin_bswap32(slots_.guest_address() >> 32));
  bus_.write(0, low_half, __builtin_bswap32(slots_.guest_address()));
}

void CommandQueue::make_room(std::unique_ptr<Pages>& mailboxes, std::size_t size) const {
  const std::size_t needed = pages_for((size / bytes_in_mailbox + 1) * mailbox_stride);
  if (mailboxes && mailboxes->count() >= needed) return;
  mailboxes = std::make_unique<Pages>(slots_.ram(), needed, Layout::scattered);
  for (std::size_t next = mailbox_stride; next < mailboxes->size(); next += mailbox_stride) {
    store_big<8>(mailboxes->at(next - mailbox_stride + next_mailbox),
                 mailboxes->guest_address(next));
  }
}

std::byte& CommandQueue::input_at(std::size_t index) const {
  return index < bytes_in_slot ? *slots_.at(in_slot::input + index) : in_mailbox(*input_, index);
}

void CommandQueue::offer_again() const {
  std::atomic_ref(*slots_.at(in_slot::owner)).store(std::byte{1}, std::memory_order_release);
}

Result<Reply> CommandQueue::run(const Message& message, std::size_t reply_size,
                                const Spoil& spoil) {
  make_room(input_, message.bytes.size());
  make_room(output_, reply_size);
  const std::span slot(slots_.at(0), slot_size);
  std::ranges::fill(slot, std::byte{});
  store_big<4>(&slot[in_slot::input_size], message.bytes.size());
  store_big<8>(&slot[in_slot::input_mailbox], input_->guest_address());
  store_big<8>(&slot[in_slot::output_mailbox], output_->guest_address());
  store_big<4>(&slot[in_slot::output_size], reply_size);
  for (std::size_t at = 0; at < message.bytes.size();) {
    const std::size_t piece =
        std::min(message.bytes.size() - at, at == 0 ? bytes_in_slot : bytes_in_mailbox);
    std::copy_n(&message.bytes[at], piece, &input_at(at));
    at += piece;
  }
  offer_again();
  if (spoil) spoil(slot);
  bus_.write(0, doorbell, first_slot);
  if (std::atomic_ref(slot[in_slot::owner]).load(std::memory_order_acquire) != std::byte{}) {
    return failure("a command was not answered");
  }

  Reply reply{std::vector<std::byte>(reply_size)};
  for (std::size_t at = 0; at < reply_size; ++at) {
    reply.bytes[at] = at < bytes_in_slot ? slot[in_slot::output + at] : in_mailbox(*output_, at);
  }
  return reply;
}

}  // namespace verbena::driver
