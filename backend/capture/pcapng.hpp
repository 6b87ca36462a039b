#pragma once

// The blocks of a pcapng file with one Ethernet interface, in the host's byte order.

#include <chrono>
#include <cstdint>

namespace verbena::capture::pcapng {

/// Each block begins with this, and ends with its length again.
struct Head {
  std::uint32_t type = 0;
  std::uint32_t length = 0;
};

struct Timestamp {
  std::uint32_t high = 0;
  std::uint32_t low = 0;

  static Timestamp now() {
    const std::chrono::nanoseconds time = std::chrono::system_clock::now().time_since_epoch();
    return {static_cast<std::uint32_t>(time.count() >> 32),
            static_cast<std::uint32_t>(time.count())};
  }
};

struct Section {
  Head head{0x0a0d'0d0a, sizeof(Section)};
  std::uint32_t byte_order = 0x1a2b'3c4d;
  std::uint16_t major_version = 1;
  std::uint16_t minor_version = 0;
  std::uint32_t section_length[2] = {~0U, ~0U};  // not known
  std::uint32_t length = sizeof(Section);
};

struct Interface {
  Head head{1, sizeof(Interface)};
  std::uint16_t link_type = 1;  // Ethernet
  std::uint16_t reserved = 0;
  std::uint32_t snap_length = 0;
  std::uint16_t resolution_option = 9;
  std::uint16_t resolution_size = 1;
  std::uint8_t resolution[4] = {9};  // nanoseconds
  std::uint32_t end_of_options = 0;
  std::uint32_t length = sizeof(Interface);
};

inline constexpr std::uint32_t packet_type = 6;

/// What stands between a packet block's type and its frame.
struct PacketHead {
  std::uint32_t length = 0;
  std::uint32_t interface = 0;
  Timestamp time;
  std::uint32_t kept_size = 0;
  std::uint32_t frame_size = 0;
};

inline constexpr std::uint32_t statistics_type = 5;

struct Statistics {
  Head head{statistics_type, sizeof(Statistics)};
  std::uint32_t interface = 0;
  Timestamp time;
  std::uint16_t lost_option = 5;
  std::uint16_t lost_size = sizeof lost;
  std::uint64_t lost = 0;  // since the capture began
  std::uint32_t end_of_options = 0;
  std::uint32_t length = sizeof(Statistics);
};

static_assert(sizeof(Section) == 28 && sizeof(Interface) == 32 && sizeof(Statistics) == 40);

}  // namespace verbena::capture::pcapng
