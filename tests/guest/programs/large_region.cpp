// The largest region that the device advertises, with one half written onto the other.

#include <algorithm>

#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"

namespace verbena::guest {

void large_region(const Arguments& /*arguments*/) {
  const Device device;
  const std::size_t size = std::min<std::uint64_t>(device.limits.max_mr_size, 1U << 30U);
  const auto half = static_cast<std::uint32_t>(size / 2);
  const Memory memory(device.pd.get(), size);
  // A mark in every page shows a page out of place, at a fraction of the emulated time.
  constexpr std::size_t page = 4096;
  constexpr std::size_t mark = 16;
  for (std::size_t at = page - mark; at < half; at += page) fill(memory.bytes(at, mark), at);

  Loopback pair(device);
  pair.connect({.mtu = device.port.active_mtu});
  pair.requester.qp.post({.opcode = IBV_WR_RDMA_WRITE,
                          .sges = {memory.sge(0, half)},
                          .target = memory.target() + half});
  pair.requester.sends.next(IBV_WC_SUCCESS);
  for (std::size_t at = page - mark; at < half; at += page) {
    expect(is_filled(memory.bytes(half + at, mark), at), "each page in its place");
  }
  fmt::print("wrote {} bytes within a region of {}\n", half, size);
}

}  // namespace verbena::guest
