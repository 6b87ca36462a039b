#pragma once

#include "device/mlx5/wqe_reader.hpp"

namespace verbena::mlx5 {

/// The receives of a QP, an SRQ or the Ethernet port. Each entry is a list of data pointers.
class ReceiveRing final : public CountedRing<ReceiveSource> {
 public:
  struct Shape {
    PdHandle pd{};
    bool has_header = false;  // a segment before the pointers
    std::uint32_t srq = 0;    // its number. An SRQ's header names the entry that comes next
  };

  ReceiveRing(WorkRing ring, const Shape& shape) : CountedRing(std::move(ring)), shape_(shape) {}

  [[gnu::flatten]] ReceiveRequest take(const MemoryKeyTable& keys) override {
    constexpr MemoryKey end_of_list{0x100};
    const std::uint16_t index = shape_.srq != 0 ? next_in_srq_ & (ring_.entries - 1) : taken_;
    count_taken(1);
    const auto segment = [&, entry = ring_.offset + ring_.offset_of(index)](std::uint32_t at) {
      return read_once<WqeSegment>(byte_at(*ring_.pages, entry + at));
    };
    if (shape_.srq != 0) next_in_srq_ = load_big<2>(&segment(0)[2]);

    ReceiveRequest receive{std::bit_cast<std::uint64_t>(WqeTag{.index = index, .srq = shape_.srq})};
    for (std::uint32_t at = shape_.has_header ? segment_size : 0; at < ring_.stride;
         at += segment_size) {
      const DataPointer data(segment(at));
      if (data.key == end_of_list && data.length == 0) break;
      add_receive_sge(receive, keys, shape_.pd, data.key, data.address, data.length);
    }
    return receive;
  }

  void persist(Archive& archive) override;

 private:
  Shape shape_;
  std::uint16_t next_in_srq_ = 0;
};

}  // namespace verbena::mlx5
