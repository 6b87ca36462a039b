#pragma once

#include <map>

#include "device/mlx5/call.hpp"

namespace verbena::mlx5 {

/// The sets of counters that `rdma statistic` shows: one for the port, and one for each group of
/// QPs that the guest counts apart.
class CounterCommands {
 public:
  static constexpr std::uint32_t most_sets = std::tuple_size_v<CounterSets> - 1;

  /// False, with the call untouched, if it is not about these.
  bool run(const Call& call);

  void persist(Archive& archive);

 private:
  Result<> create(const Call& call);
  Result<> query(const Call& call);

  /// For each set that is in use, what the device had counted in it when it was last cleared.
  std::map<std::uint32_t, CounterSet> zeros_;
};

}  // namespace verbena::mlx5
