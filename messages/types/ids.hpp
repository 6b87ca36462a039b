#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace verbena {

enum class ContextHandle : std::uint32_t { kernel = 0 };  // also the index of its doorbell page
enum class PdHandle : std::uint32_t {};
enum class MrHandle : std::uint32_t {};
enum class CqHandle : std::uint32_t {};
enum class SrqHandle : std::uint32_t {};
enum class QpHandle : std::uint32_t {};
enum class FrameQueueHandle : std::uint32_t {};  // a send or receive queue of the Ethernet port
enum class XrcDomain : std::uint32_t {};

/// What peers call a QP. The guest's driver calls it by its handle.
enum class QpNumber : std::uint32_t { gsi = 1 };
enum class MemoryKey : std::uint32_t {};
enum class GuestAddress : std::uint64_t {};
enum class WorkerId : std::uint32_t {};
enum class FabricId : std::uint32_t {};
enum class DeviceId : std::uint64_t {};  // never reused

template <class Enum>
constexpr auto raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

constexpr GuestAddress operator+(GuestAddress address, std::uint64_t offset) {
  return GuestAddress{raw(address) + offset};
}

enum class QueueKind : std::uint8_t { qp, cq, srq, frames, card };

/// A queue of any kind.
struct QueueId {
  QueueKind kind{};
  std::uint32_t handle = 0;
  auto operator<=>(const QueueId&) const = default;
};

constexpr QueueId queue_id(QpHandle handle) { return {QueueKind::qp, raw(handle)}; }
constexpr QueueId queue_id(CqHandle handle) { return {QueueKind::cq, raw(handle)}; }
constexpr QueueId queue_id(SrqHandle handle) { return {QueueKind::srq, raw(handle)}; }
constexpr QueueId queue_id(FrameQueueHandle handle) { return {QueueKind::frames, raw(handle)}; }

// What an event names that is about no queue.
inline constexpr QueueId whole_card{QueueKind::card, 0};
inline constexpr QueueId card_port{QueueKind::card, 1};

inline constexpr std::size_t page_size = 4096;

/// QP numbers and packet sequence numbers have 24 bits.
inline constexpr std::uint32_t mask_24_bits = 0xff'ffff;

}  // namespace verbena
