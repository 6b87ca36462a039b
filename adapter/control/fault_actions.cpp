#include "adapter/control/fault_actions.hpp"

#include <fmt/ranges.h>

#include "actors/runtime/outside_request.hpp"
#include "config/keys.hpp"
#include "config/values.hpp"
#include "messages/faults.hpp"

namespace verbena::control {
namespace {

/// Takes the first word off `text`. It is empty if there is none.
std::string_view take_word(std::string_view& text) {
  text = values::trimmed(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = values::trimmed(text.substr(word.size()));
  return word;
}

template <class Kind>
auto take_value(std::string_view& text, std::string_view name, const Kind& kind)
    -> Result<typename decltype(kind.parse(text))::value_type> {
  const std::string_view word = take_word(text);
  if (const auto value = kind.parse(word)) return *value;
  if (word.empty()) return failure("{} is missing; it must be {}", name, kind.allowed());
  return failure("{} is {}, but must be {}", name, quoted_excerpt(word), kind.allowed());
}

Result<fault::Action> take_fail_next(std::string_view& text) {
  using enum fault::Command;
  const values::Choice<fault::Command> commands{{{"alloc-pd", alloc_pd},
                                                 {"reg-mr", reg_mr},
                                                 {"create-cq", create_cq},
                                                 {"resize-cq", resize_cq},
                                                 {"create-srq", create_srq},
                                                 {"modify-srq", modify_srq},
                                                 {"query-srq", query_srq},
                                                 {"create-qp", create_qp},
                                                 {"modify-qp", modify_qp},
                                                 {"query-qp", query_qp},
                                                 {"attach-mcast", attach_mcast},
                                                 {"add-gid", add_gid}}};
  auto command = take_value(text, "the command", commands);
  VERBENA_TRY(command);
  if (text.empty()) return fault::FailNext{*command};
  return take_value(text, "the count", values::Number{0, UINT32_MAX}).map([&](std::uint32_t count) {
    return fault::Action{fault::FailNext{*command, count}};
  });
}

Result<> apply_fault_keys(std::string_view text, FaultSettings& faults) {
  KeyTable<DeviceSettings> keys = device_keys();
  std::erase_if(keys, [](const auto& key) { return !key.name.starts_with("fault-"); });
  DeviceSettings settings;
  settings.backend.faults = faults;
  do {
    const std::string_view word = take_word(text);
    const std::string_view key = word.substr(0, word.find('='));
    if (key == word) return failure("set takes KEY=VALUE, not {}", quoted_excerpt(word));
    if (!key.starts_with("fault-")) {
      return failure("set changes only the fault-... keys, not {}", quoted_excerpt(key));
    }
    VERBENA_TRY(apply_key(keys, settings, key, word.substr(key.size() + 1)));
  } while (!text.empty());
  faults = settings.backend.faults;
  return {};
}

Result<fault::Action> read_settings_change(std::string_view text) {
  FaultSettings trial;
  VERBENA_TRY(apply_fault_keys(text, trial));
  return fault::ChangeSettings{
      [keys = std::string(text)](FaultSettings& faults) { (void)apply_fault_keys(keys, faults); }};
}

Result<fault::Action> read_peer(std::string_view name, const std::vector<ListedDevice>& devices,
                                const ListedDevice& target) {
  if (name.empty()) return failure("partition needs a device or an address");
  const Result<ListedDevice> peer = find_device(devices, name);
  if (peer && peer->id == target.id) return failure("a device cannot be cut off from itself");
  if (peer) return fault::CutOff{peer->id};
  if (const Result<GidPrefix> network = GidPrefix::parse(name)) return fault::CutOff{*network};
  return tl::unexpected(peer.error());
}

Result<fault::Action> take_action(std::string_view& text, const std::vector<ListedDevice>& devices,
                                  const ListedDevice& target) {
  const std::string_view action = take_word(text);
  if (action == "link-down" || action == "link-up") return fault::SetCable{action == "link-up"};
  if (action == "partition") return read_peer(std::exchange(text, {}), devices, target);
  if (action == "heal") return fault::Heal{};
  if (action == "qp-error" || action == "cq-error") {
    auto number = take_value(text, "the number", values::Number{0, mask_24_bits});
    VERBENA_TRY(number);
    if (action == "qp-error") return fault::QpError{static_cast<QpNumber>(*number)};
    return fault::CqError{static_cast<CqHandle>(*number)};
  }
  if (action == "device-fatal") return fault::DeviceFatal{};
  if (action == "fail-next") return take_fail_next(text);
  if (action == "set") return read_settings_change(std::exchange(text, {}));
  return failure(
      "there is no action {}; there are link-down, link-up, partition, heal, qp-error, cq-error, "
      "device-fatal, fail-next and set",
      quoted_excerpt(action));
}

}  // namespace

Result<ListedDevice> find_device(const std::vector<ListedDevice>& devices, std::string_view name) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> names;
  for (const ListedDevice& device : devices) {
    if (device.name == name) return device;
    if (names.size() < most_named) names.push_back(quoted_text(device.name));
  }
  if (devices.size() > most_named) names.emplace_back("more");
  if (devices.empty()) names.emplace_back("none");
  return failure("there is no device {}; there are {}", quoted_excerpt(name),
                 fmt::join(names, ", "));
}

void inject_fault(const std::vector<ListedDevice>& devices, const ListedDevice& target,
                  std::string_view words, const Callback<>& then) {
  std::string_view rest = words;
  const Result<fault::Action> action = take_action(rest, devices, target);
  if (!action) return then(tl::unexpected(action.error()));
  if (!rest.empty()) return then(failure("{} is more than the action takes", quoted_excerpt(rest)));

  const auto outcome = std::make_shared<Result<>>(no_answer());
  const Fence answered([outcome, then] { then(*outcome); });
  ask(target.adapter, InjectFault{*action, std::string(values::trimmed(words))},
      [outcome, answered](Result<> result) { *outcome = std::move(result); });
  if (!std::holds_alternative<fault::Heal>(*action)) return;
  // A partition is kept by the device that it was given to, but either end can heal it.
  for (const ListedDevice& other : devices) {
    ask(other.adapter, InjectFault{fault::Heal{target.id}},
        [answered](const Result<>& /*none*/) {});
  }
}

}  // namespace verbena::control
