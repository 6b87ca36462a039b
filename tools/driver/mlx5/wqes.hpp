#pragma once

#include "device/mlx5/abi.hpp"
#include "device/mlx5/bits.hpp"
#include "tools/driver/queues.hpp"

namespace verbena::driver {

/// A send WQE, before it goes into its ring.
struct SendSegments {
  static constexpr std::uint32_t most = 63;

  std::array<std::byte, std::size_t{most} * mlx5::segment_size> bytes;  // only `count` are set
  std::uint32_t count = 0;
};

/// What a WQE needs to know of its QP.
struct Sender {
  std::uint32_t number = 0;
  QpType type = QpType::rc;
  bool signal_all = false;
  std::uint32_t dma_key = 0;  // of the kernel, for the pages of a fast registration
};

/// The most segments that a request of such a QP takes.
std::uint32_t most_segments(const QpOptions& options, bool is_kernel);

// Like the stock drivers, these leave out SGEs of no length, and refuse a list that does not fit.
bool encode_send(const SendWr& wr, const Sender& sender, SendSegments& wqe);
bool encode_receive(const ReceiveWr& wr, std::span<std::byte> entry);

void describe_key(mlx5::WritableBits key, std::uint64_t start, std::uint64_t length,
                  AccessFlags access);

}  // namespace verbena::driver
