#pragma once

#include "device/mlx5/call.hpp"
#include "device/mlx5/events.hpp"

namespace verbena::mlx5 {

/// The commands about PDs, keys and queues. All are objects of the kernel's context: the guest's
/// kernel gives every command, and keeps its programs apart by PDs.
class VerbsCommands {
 public:
  explicit VerbsCommands(Events& events) : events_(events) {}

  /// False, with the call untouched, if it is none of these.
  bool run(const Call& call);
  void clear() { qps_.clear(); }
  void persist(Archive& archive, const Limits& limits);

 private:
  bool run_on_memory(const Call& call) const;
  bool run_on_cqs(const Call& call) const;
  bool run_on_srqs(const Call& call) const;
  bool run_on_qps(const Call& call);
  bool run_on_frame_queues(const Call& call) const;

  void create_qp(const Call& call);
  void start_qp(const Call& call, const CreateQp& create);
  void run_on_qp(const Call& call, const QpSpec& qp);

  Events& events_;
  std::unordered_map<std::uint32_t, QpSpec> qps_;  // by the guest's number
};

}  // namespace verbena::mlx5
