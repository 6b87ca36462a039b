// How a daemon follows another, and gives way to the next.

#include "adapter/api/for_daemon.hpp"
#include "daemon/daemon.hpp"
#include "daemon/service_manager.hpp"

namespace verbena {

void Daemon::succeed(Predecessor predecessor, const std::function<Result<>()>& confine) {
  if (const Result<> inherited = inherit(predecessor, confine); !inherited) {
    predecessor.refuse(inherited.error());
    const std::string cause = "cannot take over: " + inherited.error().message;
    show_status(cause);
    log_.error("{}", cause);
    leave(EXIT_FAILURE);
  }
  estate_.resume();
  reporter_.succession("took-over", predecessor.pid(), predecessor.pause_so_far());
  // It still holds the interfaces that a device with new settings may need.
  predecessor.see_off();
  if (const Result<> started = start_control(); !started) log_.error("{}", started.error().message);
  DaemonConfig wanted = first_config_;
  wanted.has_device_key |= !wanted.devices.empty();
  const Result<> changed = change_to(wanted, false);
  if (changed) return;
  first_status_ = report_refusal(changed.error());
  // systemd removes the service's sockets at a restart, and a reload makes them again.
  wanted.devices = predecessor.devices();
  if (const Result<> kept = change_to(wanted, false); !kept) log_.error("{}", kept.error().message);
}

Result<> Daemon::inherit(Predecessor& predecessor, const std::function<Result<>()>& confine) {
  VERBENA_TRY(start_runtime());
  VERBENA_TRY(estate_.adopt(services(), predecessor.inventory(), predecessor.devices()));
  VERBENA_TRY(confine());
  auto state = predecessor.stop();
  VERBENA_TRY(state);
  VERBENA_TRY(estate_.unpack(services(), **state, predecessor.can_go_on()));
  return predecessor.commit();
}

void Daemon::hand_over(UniqueFd socket) {
  if (!socket) return;
  Successor successor(std::move(socket));
  const Result<bool> handed = successor.receive(estate_);
  if (!handed) {
    log_.error("goes on, since a take-over failed: {}", handed.error().message);
    reporter_.failed("hand-over-failed", handed.error().message);
  }
  if (!handed.value_or(false)) return;
  tell_systemd(fmt::format("MAINPID={}", successor.pid()), log_);
  reporter_.succession("handed-over", successor.pid(), successor.await_resume());
  leave(EXIT_SUCCESS);
}

bool Daemon::store_for_restart() {
  if (!has_service_manager()) {
    log_.warn("SIGUSR2 is for systemd's restart; without it, use `verbena serve --take-over`");
    return false;
  }
  std::erase_if(estate_.endpoints, [&](const Endpoint& endpoint) {
    if (endpoint.can_be_saved()) return false;
    if (endpoint.has_vmm())
      log_.error("{}: its VMM loses the device, which has the verbs backend", endpoint.name());
    return true;
  });
  const Result<> stored = store_estate(estate_);
  if (!stored) {
    log_.error("the VMMs lose their devices: {}", stored.error().message);
    return true;
  }
  reporter_.event("stored");
  leave(EXIT_SUCCESS);
}

void Daemon::leave(int status) {
  api::close_control(runtime_);
  reporter_.finish();
  ::_exit(status);
}

}  // namespace verbena
