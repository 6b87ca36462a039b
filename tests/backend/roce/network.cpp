#include "tests/backend/roce/network.hpp"

#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "tests/backend/roce/second_process.hpp"

namespace verbena::roce_test {
namespace {

bool unshare_network() {
  if (::unshare(CLONE_NEWNET) == 0) return true;
  const std::string user = fmt::format("0 {} 1", ::geteuid());
  const std::string group = fmt::format("0 {} 1", ::getegid());
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  const auto write = [](const char* path, const std::string& text) {
    return static_cast<bool>(std::ofstream(path) << text << std::flush);
  };
  return write("/proc/self/setgroups", "deny") && write("/proc/self/uid_map", user) &&
         write("/proc/self/gid_map", group);
}

SecondProcess& second_process() {
  static SecondProcess process;
  return process;
}

}  // namespace

void enter_own_network() {
  static const bool entered = unshare_network();
  if (!entered) throw std::runtime_error("these tests need root or user namespaces");
  second_process();
}

void run(const std::string& command) {
  enter_own_network();
  const std::string script = "set -e; PATH=$PATH:/usr/sbin:/sbin; " + command;
  if (std::system(script.c_str()) != 0) throw std::runtime_error("failed: " + command);
}

void add_wire() {
  run("ip link add wire0 address 02:00:00:00:00:01 mtu 9000 type veth "
      "peer wire1 address 02:00:00:00:00:02 mtu 9000; "
      "ip link set wire0 up; ip link set wire1 up");
}

driver::MachineOptions on_wire(unsigned index, driver::MachineOptions options) {
  // Of two settings with one key, the later holds.
  options.settings.insert(options.settings.begin(),
                          {{"backend", "roce"}, {"netdev", fmt::format("wire{}", index)}});
  options.addresses = {fmt::format("10.0.0.{}", index + 1), fmt::format("fd00::{}", index + 1)};
  options.guest.mac = mac_of(index);
  return options;
}

std::unique_ptr<driver::Machine> boot_in_second_process(const driver::MachineOptions& options) {
  enter_own_network();
  return driver::must(
      driver::Machine::boot(second_process().create_device(options.settings), options));
}

}  // namespace verbena::roce_test
