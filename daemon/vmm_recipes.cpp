#include "daemon/vmm_recipes.hpp"

#include <filesystem>

#include "config/escaping.hpp"
#include "config/model_rules.hpp"

namespace verbena {
namespace {

std::string shell_word(std::string_view text) {
  return "'" + escaped(text, {{'\'', R"('\'')"}}) + "'";
}

/// For an attribute in single quotes.
std::string xml_text(std::string_view text) {
  return escaped(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'\'', "&apos;"}});
}

/// QEMU drops the device for good when a reply takes longer than this; its own limit is 5 s. It is
/// also how long a VM stands still if the daemon dies while QEMU waits, so it is not the maximum.
constexpr int reply_timeout_ms = 120'000;

/// QEMU saves and migrates a VM without its vfio-user device's state. It refuses for a VM that is
/// an ivshmem peer, so the VM gets one private page of that, for which Linux has no driver.
constexpr std::string_view migration_blocker_memory = "memory-backend-ram,id=no-migration,size=4K";

bool needs_vmxnet3(const ServedDevice& device) {
  return device.settings.model == ModelKind::pvrdma;
}

std::string migration_blocker(const ServedDevice& device) {
  return fmt::format("ivshmem-plain,memdev=no-migration,master=off,addr={}",
                     needs_vmxnet3(device) ? "10.2" : "11.0");
}

/// In slot 0x10. PVRDMA's driver wants a vmxnet3 as function 0 there.
std::string device_argument(const ServedDevice& device) {
  std::error_code ignored;
  const std::string path = std::filesystem::absolute(device.socket.path, ignored).string();
  // PVRDMA's driver, and the sanitizer, need a write to be done when it returns.
  const bool may_post =
      !needs_vmxnet3(device) && device.settings.sanitizer.mode == SanitizeMode::off;
  return fmt::format(R"({{"driver":"vfio-user-pci","socket":{{"type":"unix","path":{}}},)"
                     R"("addr":"{}",{}"x-msg-timeout":{}}})",
                     quoted_text(path), needs_vmxnet3(device) ? "10.1" : "10.0",
                     may_post ? "" : R"("x-no-posted-writes":true,)", reply_timeout_ms);
}

/// Each guest needs its own, since its link-local GID follows from it.
std::string mac_address(const ServedDevice& device) {
  return fmt::format("{:02x}", fmt::join(mac_of(device.settings), ":"));
}

/// On the other backends a guest's peers are on a real network, which its NIC must reach.
bool needs_tap(const ServedDevice& device) {
  return device.settings.backend.kind != BackendKind::local;
}

std::string_view tap_advice(const ServedDevice& device) {
  return device.settings.backend.kind == BackendKind::verbs
             ? "put your tap in place of tap0, on the bridge that verbena-steer makes"
             : "put your tap in place of tap0";
}

std::string vmxnet3_arguments(const ServedDevice& device) {
  if (!needs_vmxnet3(device)) return {};
  return fmt::format(R"(-netdev {} \
-device vmxnet3,netdev=rdma,mac={},addr=10.0,multifunction=on,romfile= \
)",
                     needs_tap(device)
                         ? "tap,id=rdma,ifname=tap0,script=no,downscript=no"
                         : "socket,id=rdma,mcast=239.255.47.91:4790,localaddr=127.0.0.1",
                     mac_address(device));
}

std::string vmxnet3_xml(const ServedDevice& device) {
  if (!needs_vmxnet3(device)) return {};
  const std::string interface =
      needs_tap(device) ? fmt::format(
                              "<interface type='ethernet'>\n      <!-- {} -->\n      <target "
                              "dev='tap0' managed='no'/>",
                              tap_advice(device))
                        : "<interface type='network'>\n      <source network='default'/>";
  return fmt::format(R"(  <devices>
    {}
      <mac address='{}'/>
      <model type='vmxnet3'/>
      <address type='pci' bus='0x00' slot='0x10' function='0x0' multifunction='on'/>
    </interface>
  </devices>
)",
                     interface, mac_address(device));
}

}  // namespace

std::string qemu_arguments(const ServedDevice& device) {
  const bool tapped = needs_vmxnet3(device) && needs_tap(device);
  return fmt::format(R"(# {}{}
-machine q35,memory-backend=ram \
-object memory-backend-memfd,id=ram,size=2G,share=on \
{}-object {} \
-device {} \
-device {}
)",
                     device.settings.name, tapped ? fmt::format(": {}", tap_advice(device)) : "",
                     vmxnet3_arguments(device), migration_blocker_memory, migration_blocker(device),
                     shell_word(device_argument(device)));
}

std::string libvirt_xml(const ServedDevice& device) {
  return fmt::format(R"(<domain type='kvm' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>{}</name>
  <memoryBacking>
    <source type='memfd'/>
    <access mode='shared'/>
  </memoryBacking>
{}  <qemu:commandline>
    <qemu:arg value='-object'/>
    <qemu:arg value='{}'/>
    <qemu:arg value='-device'/>
    <qemu:arg value='{}'/>
    <qemu:arg value='-device'/>
    <qemu:arg value='{}'/>
  </qemu:commandline>
</domain>
)",
                     xml_text(device.settings.name), vmxnet3_xml(device), migration_blocker_memory,
                     migration_blocker(device), xml_text(device_argument(device)));
}

}  // namespace verbena
