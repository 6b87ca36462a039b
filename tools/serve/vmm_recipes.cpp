#include "tools/serve/vmm_recipes.hpp"

#include <filesystem>
#include <map>

namespace verbena {
namespace {

std::string with_escapes(std::string_view text, const std::map<char, std::string_view>& escapes) {
  std::string result;
  for (const char letter : text) {
    const auto escape = escapes.find(letter);
    result += escape == escapes.end() ? std::string_view(&letter, 1) : escape->second;
  }
  return result;
}

std::string shell_word(std::string_view text) {
  return "'" + with_escapes(text, {{'\'', R"('\'')"}}) + "'";
}

/// For an attribute in single quotes.
std::string xml_text(std::string_view text) {
  return with_escapes(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'\'', "&apos;"}});
}

/// Function 1 of slot 0x10; the guest's driver wants a vmxnet3 as function 0.
std::string device_argument(const ServedDevice& device) {
  std::error_code ignored;
  const std::string path = std::filesystem::absolute(device.socket.path, ignored).string();
  return fmt::format(R"({{"driver":"vfio-user-pci","socket":{{"type":"unix","path":{}}},)"
                     R"("addr":"10.1","x-no-posted-writes":true}})",
                     quoted_text(path));
}

/// Each guest needs its own, since its link-local GID follows from it. The same name always gives
/// the same address.
std::string mac_address(const ServedDevice& device) {
  std::uint32_t hash = 2'166'136'261;  // FNV-1a
  for (const unsigned char letter : device.settings.name) hash = (hash ^ letter) * 16'777'619;
  return fmt::format("52:54:{:02x}:{:02x}:{:02x}:{:02x}", hash >> 24, hash >> 16 & 0xff,
                     hash >> 8 & 0xff, hash & 0xff);
}

}  // namespace

std::string qemu_arguments(const ServedDevice& device) {
  return fmt::format(R"(# {}
-machine q35,memory-backend=ram \
-object memory-backend-memfd,id=ram,size=2G,share=on \
-netdev socket,id=rdma,mcast=239.255.47.91:4790,localaddr=127.0.0.1 \
-device vmxnet3,netdev=rdma,mac={},addr=10.0,multifunction=on,romfile= \
-device {}
)",
                     device.settings.name, mac_address(device),
                     shell_word(device_argument(device)));
}

std::string libvirt_xml(const ServedDevice& device) {
  return fmt::format(R"(<domain type='kvm' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>{}</name>
  <memoryBacking>
    <source type='memfd'/>
    <access mode='shared'/>
  </memoryBacking>
  <devices>
    <interface type='network'>
      <source network='default'/>
      <mac address='{}'/>
      <model type='vmxnet3'/>
      <address type='pci' bus='0x00' slot='0x10' function='0x0' multifunction='on'/>
    </interface>
  </devices>
  <qemu:commandline>
    <qemu:arg value='-device'/>
    <qemu:arg value='{}'/>
  </qemu:commandline>
</domain>
)",
                     xml_text(device.settings.name), mac_address(device),
                     xml_text(device_argument(device)));
}

}  // namespace verbena
