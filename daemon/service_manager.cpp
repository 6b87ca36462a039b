#include "daemon/service_manager.hpp"

#include <systemd/sd-daemon.h>

#include <cstdlib>

#include "config/escaping.hpp"

namespace verbena {
namespace {

constexpr const char* stored_name = "devices";

}  // namespace

bool has_service_manager() { return std::getenv("NOTIFY_SOCKET") != nullptr; }

void tell_systemd(const std::string& state, const Log& log) {
  const int result = ::sd_notify(0, state.c_str());
  if (result < 0) log.warn("{}", system_failure("cannot notify systemd", -result).value().message);
}

void show_status(const std::string& text) { ::sd_notify(0, ("STATUS=" + printable(text)).c_str()); }

Result<> store_descriptor(int fd) {
  // With no poll, since systemd drops a socket whose other end is closed.
  const std::string state = fmt::format("FDSTORE=1\nFDNAME={}\nFDPOLL=0", stored_name);
  const int result = ::sd_pid_notify_with_fds(0, 0, state.c_str(), &fd, 1);
  if (result < 0) return system_failure("cannot reach systemd's descriptor store", -result);
  return {};
}

UniqueFd take_stored_descriptor() {
  const char* names = std::getenv("LISTEN_FDNAMES");
  if (names == nullptr || names != std::string_view(stored_name) || ::sd_listen_fds(1) != 1)
    return {};
  ::sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%s", stored_name);
  return UniqueFd(SD_LISTEN_FDS_START);
}

}  // namespace verbena
