#pragma once

#include <unordered_map>

#include "tools/driver/mlx5/guest.hpp"
#include "tools/driver/mlx5/queue_pages.hpp"
#include "tools/driver/queues.hpp"

namespace verbena::driver {

class Mlx5Qp;

class Mlx5Cq final : public Cq {
 public:
  Mlx5Cq(const Context& context, std::uint32_t entries);
  ~Mlx5Cq() override { (void)destroy(); }
  Message create_command() const;
  Result<> announce();

  std::uint32_t waiting() const override;
  std::size_t take(std::span<abi::Cqe> into) override;

  /// A CQE names a place in its QP's ring, and only the QP knows the request there.
  void serve(Mlx5Qp& qp);
  void forget(const Mlx5Qp& qp);
  /// Removes a QP's completions, and moves the others toward the newest.
  void purge(Mlx5Qp& qp);
  const QueuePages& pages() const { return pages_; }

 private:
  using Entry = std::array<std::byte, 64>;

  void ask_for_event(bool solicited_only) override;
  Entry& entry(std::uint32_t index) const;
  bool is_written(std::uint32_t index) const;
  abi::Cqe decode(const Entry& entry) const;

  std::uint32_t size_;
  QueuePages pages_;
  std::uint32_t taken_ = 0;
  std::unordered_map<std::uint32_t, Mlx5Qp*> qps_;
};

inline Mlx5Cq& as_mlx5(Cq& cq) { return dynamic_cast<Mlx5Cq&>(cq); }

}  // namespace verbena::driver
