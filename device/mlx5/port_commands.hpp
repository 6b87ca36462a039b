#pragma once

#include "device/mlx5/call.hpp"
#include "device/model/model.hpp"

namespace verbena::mlx5 {

/// The commands about the card and its port: what it is, its addresses and its link.
class PortCommands {
 public:
  explicit PortCommands(const CardIdentity& identity) : identity_(identity) {}

  /// False, with the call untouched, if it is none of these.
  bool run(const Call& call);

  void persist(Archive& archive);

 private:
  void describe_port(WritableBits port) const;
  void access_register(const Call& call);
  void set_gid(const Call& call) const;

  CardIdentity identity_;
  std::uint32_t mtu_ = 1522;
  bool link_up_ = true;
};

}  // namespace verbena::mlx5
