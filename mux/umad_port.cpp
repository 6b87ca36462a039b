#include <arpa/inet.h>
#include <fmt/ranges.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "mux/cm.hpp"
#include "mux/mad_port.hpp"

namespace verbena::mux {
namespace {

/// What libibumad reads and writes.
struct Packet {
  MadEnvelope envelope;
  Mad mad{};
};
static_assert(offsetof(Packet, mad) == sizeof(ib_user_mad));

struct PortName {
  std::string device;
  std::uint32_t number = 0;

  std::filesystem::path folder() const {
    return fmt::format("{}/{}/ports/{}", SYS_INFINIBAND, device, number);
  }

  std::optional<Gid> gid_at(std::uint8_t index) const {
    std::string text;
    std::ifstream(folder() / "gids" / std::to_string(index)) >> text;
    const Result<Gid> gid = Gid::parse(text);
    return gid && gid->is_unicast() ? std::optional(*gid) : std::nullopt;
  }
};

/// An open umad file. Closing it ends its agent.
struct Agent {
  explicit Agent(int opened) : port(opened) {}
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() { umad_close_port(port); }

  int port;
  int id = -1;
};

/// Appends the module behind all that hold it, which is the order in which they can be unloaded.
void list_for_unloading(const std::string& module, std::vector<std::string>& list) {
  if (std::ranges::find(list, module) != list.end()) return;
  std::error_code built_in;
  for (const auto& holder :
       std::filesystem::directory_iterator("/sys/module/" + module + "/holders", built_in)) {
    list_for_unloading(holder.path().filename(), list);
  }
  list.push_back(module);
}

/// With no `methods` the agent only sends.
Result<std::unique_ptr<Agent>> open_agent(const PortName& name, long* methods) {
  const int port = umad_open_port(name.device.c_str(), static_cast<int>(name.number));
  if (port < 0) {
    return failure(
        "cannot open the umad device of {} port {}: load its module with `modprobe ib_umad`, and "
        "run as a user who may write /dev/infiniband/umad*",
        name.device, name.number);
  }
  auto agent = std::make_unique<Agent>(port);
  agent->id = umad_register(port, cm_class, cm_class_version, 0, methods);
  if (agent->id >= 0) return agent;
  if (methods == nullptr) return system_failure("umad_register");
  if (std::filesystem::exists("/sys/module/ib_cm")) {
    std::vector<std::string> modules;
    list_for_unloading("ib_cm", modules);
    return failure(
        "the host's ib_cm module holds the connection manager's MADs on {} port {}: unload it and "
        "its users, with `rmmod {}`",
        name.device, name.number, fmt::join(modules, " "));
  }
  return failure(
      "another program holds the connection manager's MADs on {} port {}: stop the other "
      "multiplexer, or use its socket",
      name.device, name.number);
}

// Each has a umad file of its own, since the kernel holds the file's lock while it resolves.
class UmadSender final : public MadSender {
 public:
  UmadSender(PortName name, std::unique_ptr<Agent> agent)
      : name_(std::move(name)), agent_(std::move(agent)) {}

  Result<> send(const Message& message) override {
    const MadEnvelope& asked = message.envelope;
    if (name_.gid_at(asked.nic_gid_index) != message.gid) {
      return failure("the host does not hold {} at GID index {}: add the address to its netdev",
                     to_string(message.gid), asked.nic_gid_index);
    }
    Packet packet{{.qp_number = htonl(raw(QpNumber::gsi)),
                   .qkey = htonl(gsi_qkey),
                   .service_level = asked.service_level,
                   .has_grh = 1,
                   .nic_gid_index = asked.nic_gid_index,
                   .hop_limit = asked.hop_limit,
                   .traffic_class = asked.traffic_class,
                   .peer = asked.peer,
                   .flow_label = asked.flow_label},
                  message.mad};
    // The kernel refuses a transaction id whose last MAD has not left yet, as a REP's after an MRA.
    for (int tries_left = 50;; --tries_left) {
      if (umad_send(agent_->port, agent_->id, &packet, mad_size, 0, 0) == 0) return {};
      if (errno != EINVAL || tries_left == 0) return system_failure("umad_send");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

 private:
  PortName name_;
  std::unique_ptr<Agent> agent_;
};

class UmadPort final : public MadPort {
 public:
  UmadPort(PortName name, std::unique_ptr<Agent> agent)
      : name_(std::move(name)), agent_(std::move(agent)) {}

  int fd() const override { return umad_get_fd(agent_->port); }

  Result<std::optional<IncomingMad>> receive() override {
    Packet packet;
    int length = mad_size;
    if (umad_recv(agent_->port, &packet, &length, 0) < 0) {
      if (errno == EAGAIN) return std::nullopt;
      return system_failure(fmt::format("reading MADs from {}", name_.device));
    }
    IncomingMad incoming{packet.envelope, packet.mad};
    if (packet.envelope.has_grh != 0) incoming.local = name_.gid_at(packet.envelope.nic_gid_index);
    return incoming;
  }

  Result<std::unique_ptr<MadSender>> open_sender() override {
    auto agent = open_agent(name_, nullptr);
    VERBENA_TRY(agent);
    return std::make_unique<UmadSender>(name_, std::move(*agent));
  }

 private:
  PortName name_;
  std::unique_ptr<Agent> agent_;
};

}  // namespace

Result<std::unique_ptr<MadPort>> open_umad_port(const std::string& device, std::uint32_t port) {
  const PortName name{device, port};
  if (std::error_code unreadable; !std::filesystem::exists(name.folder(), unreadable)) {
    return failure("there is no RDMA device '{}' with a port {}: `rdma link show` lists them",
                   device, port);
  }
  std::array<long, 16 / sizeof(long)> methods{1L << send_method};
  auto agent = open_agent(name, methods.data());
  VERBENA_TRY(agent);
  return std::make_unique<UmadPort>(name, std::move(*agent));
}

}  // namespace verbena::mux
