#include "sanitizer/provoker.hpp"

namespace verbena::sanitizer {
namespace {

// A NIC writes a cache line at once, and programs rely on that.
constexpr std::uint32_t cache_line = 64;

std::minstd_rand dice_for(std::uint64_t seed, std::uint64_t place) {
  std::seed_seq seeds{seed, seed >> 32, place};
  return std::minstd_rand(seeds);
}

}  // namespace

Provoker::Provoker(std::uint64_t seed, std::uint64_t place, Duration hold)
    : dice_(dice_for(seed, place)), hold_(hold) {}

Duration Provoker::delay() {
  const auto quarters = static_cast<int>(dice_() % 32) - 15;
  return hold_ * std::max(quarters, 0) / 4;
}

std::uint32_t Provoker::cut(const Operation& operation) {
  if (operation.opcode != Opcode::write) return 0;
  const std::uint32_t first = cache_line - operation.remote_address % cache_line;
  if (operation.length <= std::max(first, cache_line) || dice_() % 2 == 0) return 0;
  return first + dice_() % ((operation.length - first - 1) / cache_line + 1) * cache_line;
}

void poison(const Footprint& footprint) {
  for (const Piece piece : footprint.pieces()) std::ranges::fill(piece, std::byte{0xdb});
}

SendRequest part_of(const SendRequest& write, std::uint32_t offset, std::uint32_t length) {
  SendRequest part{.wr_id = write.wr_id, .operation = write.operation};
  part.operation.remote_address += offset;
  part.operation.length = length;
  for (std::size_t i = 0; i < write.buffer.segment_count(); ++i) {
    const Segment& segment = write.buffer.segment(i);
    const std::uint32_t skipped = std::min(offset, segment.length);
    const std::uint32_t taken = std::min(length, segment.length - skipped);
    part.buffer.append(segment.region, segment.offset + skipped, taken, segment.key);
    offset -= skipped;
    length -= taken;
  }
  return part;
}

std::optional<Buffer> copy_of(const Buffer& buffer, const MemoryBudget& budget) {
  struct Storage {
    Storage(Charge paid, std::size_t size) : charge(std::move(paid)), bytes(size) {}
    Charge charge;
    std::vector<std::byte> bytes;
    Region region{{{bytes.data(), bytes.size()}}};
  };
  auto charge = budget.charge(sizeof(Storage) + buffer.size());
  if (!charge) return std::nullopt;
  const auto storage = std::make_shared<Storage>(std::move(*charge), buffer.size());
  buffer.read(0, storage->bytes);
  Buffer copy;
  copy.append({storage, &storage->region}, 0, static_cast<std::uint32_t>(buffer.size()), {});
  return copy;
}

}  // namespace verbena::sanitizer
