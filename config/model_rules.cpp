#include "config/model_rules.hpp"

#include <bit>

#include "config/keys.hpp"

namespace verbena {
namespace {

std::string value_of(const DeviceSettings& settings, std::string_view key) {
  return find_key(device_keys(), key)->print(settings);
}

/// The card tells the driver most limits as exponents, and the driver takes some objects itself.
Result<> check_mlx5_ranges(const Limits& limits) {
  struct Range {
    std::string_view key;
    std::uint32_t value, least, most;
  };
  constexpr std::uint32_t any = 1U << 23;
  for (const Range& range : std::initializer_list<Range>{
           {"dev-caps-max-qp", limits.max_qp, 4, 32'768},
           {"dev-caps-max-qp-wr", limits.max_qp_wr, 1024, 32'768},
           {"dev-caps-max-cq", limits.max_cq, 128, 262'144},
           {"dev-caps-max-cqe", limits.max_cqe, 8192, 4'194'304},
           {"dev-caps-max-mr", limits.max_mr, 16, any},
           {"dev-caps-max-pd", limits.max_pd, 16, any},
           {"dev-caps-max-srq", limits.max_srq, 4, 32'768},
           {"dev-caps-max-srq-wr", limits.max_srq_wr, 2, 32'768},
           {"dev-caps-qp-rd-atom", limits.max_qp_rd_atom, 1, 128},
           {"dev-caps-max-qp-init-rd-atom", limits.max_qp_init_rd_atom, 1, 128},
           {"dev-caps-max-uar", limits.max_uar, 4, 16'384}}) {
    if (range.value < range.least || range.value > range.most ||
        !std::has_single_bit(range.value)) {
      return failure("{} is {}, but with model mlx5 must be a power of two from {} to {}",
                     range.key, range.value, range.least, range.most);
    }
  }
  return {};
}

Result<> check_mlx5(const DeviceSettings& settings) {
  if (settings.backend.kind == BackendKind::verbs) {
    return failure(
        "backend is verbs, which model mlx5 cannot use: its guest changes keys by work requests, "
        "which libibverbs cannot pass to a host NIC");
  }
  if (!settings.backend.ethernet_tap.empty() && !settings.backend.ethernet_socket.empty()) {
    return failure("ethernet-tap and ethernet-socket are both set, but a device has one way out");
  }
  DeviceSettings usual;
  VERBENA_TRY(apply_setting(usual, "model", "mlx5"));
  for (const std::string_view key :
       {"mtu", "dev-caps-max-sge", "dev-caps-max-srq-sge", "dev-caps-max-mr-size",
        "dev-caps-max-ah", "dev-caps-atomics", "dev-caps-fast-registration"}) {
    if (value_of(settings, key) == value_of(usual, key)) continue;
    return failure("{} is {}, but model mlx5 does not have this setting; leave it out", key,
                   value_of(settings, key));
  }
  return check_mlx5_ranges(settings.limits);
}

Result<> check_sanitizer(const DeviceSettings& settings) {
  if (settings.sanitizer.mode == SanitizeMode::off) return {};
  if (settings.backend.kind == BackendKind::verbs) {
    return failure(
        "sanitize is set, but on the verbs backend the host's NIC moves the data unseen");
  }
  if (settings.doorbells == DoorbellMode::trap) return {};
  return failure("doorbells is poll, but sanitize must see each one as it is rung; leave it out");
}

}  // namespace

std::vector<Setting> defaults_of(ModelKind model) {
  DeviceSettings plain;
  std::vector<Setting> defaults{{"doorbells", "poll"},
                                {"dev-caps-max-qp-wr", "32768"},
                                {"dev-caps-max-sge", "32"},
                                {"dev-caps-max-cqe", "4194304"},
                                {"dev-caps-max-srq-wr", "32768"},
                                {"dev-caps-max-srq-sge", "32"}};
  if (model == ModelKind::mlx5) return defaults;
  for (Setting& setting : defaults) setting.value = value_of(plain, setting.key);
  return defaults;
}

Result<> check_model(const DeviceSettings& settings) {
  VERBENA_TRY(check_sanitizer(settings));
  if (settings.model == ModelKind::mlx5) return check_mlx5(settings);
  for (const std::string_view key : {"ethernet-tap", "ethernet-socket"}) {
    if (value_of(settings, key).empty()) continue;
    return failure("{} is set, but model pvrdma has no Ethernet port; its guest has a vmxnet3",
                   key);
  }
  return {};
}

MacAddress mac_of(const DeviceSettings& settings) {
  if (settings.backend.mac) return *settings.backend.mac;
  std::uint32_t hash = 2'166'136'261;  // FNV-1a
  for (const unsigned char letter : settings.name) hash = (hash ^ letter) * 16'777'619;
  const auto byte = [hash](int index) { return static_cast<std::uint8_t>(hash >> 8 * index); };
  return {0x52, 0x54, byte(3), byte(2), byte(1), byte(0)};
}

}  // namespace verbena
