#pragma once

// Frames as plain bytes, for tests that carry, cut or forge them.

#include <vector>

#include "backend/roce/wire/frame_batch.hpp"
#include "tests/backend/buffer_over.hpp"

namespace verbena::roce_test {

using Frame = std::vector<std::byte>;

/// From guest `from` to guest `to`, with the addresses that `on_wire` gives them.
roce::Flow flow_between(unsigned from, unsigned to, bool over_ipv4 = true);

struct Train {
  Frame frame;
  std::size_t segment_size = 0;
};

/// Seals and empties the batch.
std::vector<Train> take_frames(roce::FrameBatch& batch);

Frame frame_of(const roce::Flow& flow, const Packet& packet, Frame payload = {});

/// A frame that is right in all but what `transport`, its bytes from the BTH to the ICRC, says.
Frame frame_around(const roce::Flow& flow, roce::Bytes transport);

/// The bytes from the BTH to the ICRC.
roce::Bytes transport_of(const roce::Flow& flow, const Frame& frame);

/// A valid packet of this opcode, and the size of its payload.
std::pair<Packet, std::uint32_t> example_of(const roce::WireOpcode& wire, std::uint32_t mtu);

}  // namespace verbena::roce_test
