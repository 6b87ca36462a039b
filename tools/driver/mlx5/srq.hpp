#pragma once

#include "tools/driver/mlx5/guest.hpp"
#include "tools/driver/mlx5/queue_pages.hpp"
#include "tools/driver/queues.hpp"

namespace verbena::driver {

/// Its free entries form a list, whose last one is never used.
class Mlx5Srq final : public Srq {
 public:
  Mlx5Srq(const Pd& pd, std::uint32_t depth, std::uint32_t max_sges);
  ~Mlx5Srq() override { (void)destroy(); }
  Message create_command() const;
  Result<> announce();

  Result<> set_limit(std::uint32_t limit) override;
  Result<abi::SrqAttributes> query() override;
  /// Frees the entry, and returns the id of the receive that it held.
  std::uint64_t end_receive(std::uint16_t index);

 private:
  struct Slot {
    std::uint64_t id = 0;
    std::uint16_t next = 0;
  };

  std::size_t post_list(std::span<const ReceiveWr> list) override;
  void append_free(std::uint16_t index);

  std::uint32_t stride_;
  std::vector<Slot> slots_;
  QueuePages pages_;
  std::uint16_t first_free_ = 0;
  std::uint16_t last_free_ = 0;
  std::uint16_t posted_ = 0;
};

inline Mlx5Srq& as_mlx5(Srq& srq) { return dynamic_cast<Mlx5Srq&>(srq); }

}  // namespace verbena::driver
