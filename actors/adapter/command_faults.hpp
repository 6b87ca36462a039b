#pragma once

#include <map>

#include "device/memory/key_change.hpp"
#include "device/model/registers.hpp"
#include "messages/faults.hpp"
#include "messages/types/archive.hpp"

namespace verbena {

/// The part of the adapter that fails the guest's commands on purpose.
class CommandFaults {
 public:
  void fail_next(const fault::FailNext& order) { failures_due_[order.command] = order.count; }
  void set_broken(bool broken) { broken_ = broken; }
  void persist(Archive& archive) {
    archive(broken_);
    archive.map(failures_due_, raw(fault::Command::add_gid) + 1, "the count of commands to fail");
  }

  template <class Request>
  Result<> admit(const Request& request) {
    if (broken_ && !helps_to_unload(request)) {
      return failure("the device was broken on purpose; reload its driver");
    }
    const std::optional<fault::Command> command = kind_of<Request>();
    if (command && take_failure(*command)) return failure("on purpose, by fail-next");
    return {};
  }

  /// For a QP. An mlx5 driver that has a key to spare registers memory with no command, by a
  /// request of its key loader.
  bool fails(const KeyChange& change) {
    return change.reach == KeyReach::all && change.free == false &&
           take_failure(fault::Command::reg_mr);
  }

 private:
  bool take_failure(fault::Command command) {
    const auto due = failures_due_.find(command);
    if (due == failures_due_.end() || due->second == 0) return false;
    --due->second;
    return true;
  }

  template <class Request, class... Kinds>
  static constexpr bool is = (std::is_same_v<Request, Kinds> || ...);

  template <class Request>
  static bool helps_to_unload(const Request& request) {
    if constexpr (is<Request, ModifyQp>) {
      const QpState state = request.change.values.state;
      return request.change.fields.has(QpField::state) &&
             (state == QpState::reset || state == QpState::error);
    }
    return is<Request, DestroyObject, RemoveGid, LeaveGroup, QueryQp, QuerySrq>;
  }

  template <class Request>
  static constexpr std::optional<fault::Command> kind_of() {
    using enum fault::Command;
    if (is<Request, CreatePd>) return alloc_pd;
    if (is<Request, CreateMr>) return reg_mr;
    if (is<Request, CreateCq>) return create_cq;
    if (is<Request, ResizeCq>) return resize_cq;
    if (is<Request, CreateSrq>) return create_srq;
    if (is<Request, ArmSrq>) return modify_srq;
    if (is<Request, QuerySrq>) return query_srq;
    if (is<Request, CreateQp>) return create_qp;
    if (is<Request, ModifyQp>) return modify_qp;
    if (is<Request, QueryQp>) return query_qp;
    if (is<Request, JoinGroup>) return attach_mcast;
    if (is<Request, AddGid>) return add_gid;
    return std::nullopt;
  }

  std::map<fault::Command, std::uint32_t> failures_due_;
  bool broken_ = false;  // until the device is reset
};

}  // namespace verbena
