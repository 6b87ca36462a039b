#include "device/mlx5/registers.hpp"

#include <bit>

#include "device/mlx5/command_slot.hpp"

namespace verbena::mlx5 {
namespace {

/// Each is a big-endian word. The others read as zero, which means that the card is up and well.
enum class Register : std::uint32_t {
  firmware_version = 0x0,
  interface_version = 0x4,
  command_queue_high = 0x10,
  command_queue_low = 0x14,
  command_doorbell = 0x18,
  clock_high = 0x1000,
  clock_low = 0x1004,
  health_counter = 0x1010,
};

constexpr std::uint32_t interface_disabled = 1U << 8;

}  // namespace

std::uint64_t Registers::read(std::uint32_t offset, std::uint32_t size) {
  return size == sizeof(std::uint32_t) ? __builtin_bswap32(word_at(offset)) : 0;
}

std::uint32_t Registers::word_at(std::uint32_t offset) const {
  const std::uint64_t nanoseconds =
      (adapter_.now().time_since_epoch() + adapter_.tables().clock_offset).count();
  switch (Register{offset}) {
    case Register::firmware_version: return 14;
    case Register::interface_version: return 5U << 16;
    case Register::command_queue_low:
      return (disabled_ ? interface_disabled : 0) | CommandSlot::log_count << 4 |
             CommandSlot::log_size;
    case Register::clock_high: return nanoseconds >> 32;
    case Register::clock_low: return static_cast<std::uint32_t>(nanoseconds);
    case Register::health_counter: return nanoseconds >> 20 & mask_24_bits;
    default: return 0;
  }
}

void Registers::write(std::uint32_t offset, std::uint32_t size, std::uint64_t value,
                      const Fence& done) {
  if (size != sizeof(std::uint32_t)) return;
  const std::uint32_t word = __builtin_bswap32(static_cast<std::uint32_t>(value));
  switch (Register{offset}) {
    case Register::command_queue_high: queue_high_ = word; break;
    case Register::command_queue_low: {
      // A guest that crashed or started a new kernel probes again with no reset.
      const GuestAddress address{(std::uint64_t{queue_high_} << 32 | word) / page_size * page_size};
      return adapter_.reset_device([this, address, done] { command_queue_ = address; });
    }
    case Register::command_doorbell: return run_commands(word, done);
    default: break;
  }
}

void Registers::run_commands(std::uint32_t slots, const Fence& done) {
  if (slots == 0) return;
  const std::uint32_t index = std::countr_zero(slots);
  const GuestMemory& memory = adapter_.tables().memory;
  std::byte* const queue = command_queue_ && adapter_.bus_master()
                               ? memory.host_address(*command_queue_, page_size, Use::write)
                               : nullptr;
  if (queue == nullptr) {
    ++failed_commands_;
    return adapter_.log().warn("a command came with no queue in guest memory, or Bus Master off");
  }

  ++commands_;
  const auto slot = std::make_shared<CommandSlot>(queue + (index << CommandSlot::log_size), memory);
  // The driver polls for the command that makes the EQ for commands.
  const auto finish = [this, slot, slots, index, done, wants_event = events_.tells_of_commands()](
                          const Result<>& outcome, CommandStatus refusal) {
    if (!outcome) {
      ++failed_commands_;
      adapter_.log().warn("command {:#x} failed: {}", slot->input().get(field::command::opcode),
                          outcome.error().message);
    }
    slot->finish(outcome ? CommandStatus::ok : refusal);
    if (wants_event) events_.finish_command(index);
    adapter_.deliver_events();
    run_commands(slots & (slots - 1), done);
  };
  if (!slot->delivery()) return finish(slot->delivery(), CommandStatus::bad_input_length);
  const Call call{adapter_, slot->input(), slot->output(), [finish](const Result<>& outcome) {
                    finish(outcome, CommandStatus::bad_parameter);
                  }};
  if (verbs_.run(call) || plain_.run(call) || counters_.run(call) || port_.run(call)) return;
  finish(failure("this card does not have it"), CommandStatus::bad_opcode);
}

// The driver's next health check finds this. It then frees its memory with no word to the card, so
// the card must have let go of it.
void Registers::break_down(const Fence& done) {
  adapter_.reset_device([this, done] { disabled_ = true; });
}

void Registers::reset() {
  disabled_ = false;
  command_queue_.reset();
  events_.clear();
  verbs_.clear();
  port_ = PortCommands(identity_);
  plain_ = PlainObjects(adapter_.tables().limits);
  counters_ = {};
  adapter_.interrupts().drop_pending();
}

void Registers::report(AdapterReport& report) const {
  report.active = has_driver();
  report.commands = commands_;
  report.failed_commands = failed_commands_;
  report.backlog = events_.backlog();
}

}  // namespace verbena::mlx5
