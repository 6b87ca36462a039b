#pragma once

#include "device/mlx5/call.hpp"

namespace verbena::mlx5 {

/// The objects that are only a number to the device: UARs, XRC domains, and all by
/// which a driver steers frames. The Ethernet port gives each frame to the one netdev.
class PlainObjects {
 public:
  explicit PlainObjects(const Limits& limits);

  /// False, with the call untouched, if it is not about these.
  bool run(const Call& call);

  void persist(Archive& archive);

 private:
  struct Kind {
    std::string_view name;
    Command create;
    Command destroy;
    std::vector<Command> uses;  // change nothing that the device keeps
    std::uint32_t first;
    std::uint32_t count;
    Field number = field::command::object;  // in all but the create command
    std::vector<bool> in_use;
  };

  static Result<> create(Kind& kind, const Call& call);
  static Result<> use(Kind& kind, const Call& call);

  std::vector<Kind> kinds_;
};

}  // namespace verbena::mlx5
