#include "config/config_file.hpp"

#include <fcntl.h>
#include <toml++/toml.h>

#include <array>
#include <sstream>

#include "messages/unique_fd.hpp"

namespace verbena {
namespace {

constexpr std::size_t largest_file_mib = 16;

/// A value as a flag would spell it.
Result<std::string> scalar_text(std::string_view name, const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (node.is_table() || node.is_array()) {
    return failure("{} is a table, but the only tables are [[device]]", quoted_text(name));
  }
  // A number keeps its base, so that a GUID and a mode mean what they seem to.
  std::ostringstream text;
  text << toml::toml_formatter(node);
  return text.str();
}

Result<std::string> value_text(std::string_view name, const toml::node& node) {
  const toml::array* list = node.as_array();
  if (list == nullptr) return scalar_text(name, node);
  std::string joined;
  for (const toml::node& item : *list) {
    auto text = scalar_text(name, item);
    VERBENA_TRY(text);
    joined += (joined.empty() ? "" : ",") + *text;
  }
  return joined;
}

tl::unexpected<Error> failure_at(const toml::source_region& place, std::string_view message) {
  return failure("{}:{}: {}", place.path ? *place.path : "", place.begin.line, message);
}

template <class Target>
Result<> apply_entry(Target& target, const toml::key& name, const toml::node& node) {
  const auto applied = value_text(name.str(), node).and_then([&](const std::string& value) {
    return apply_setting(target, name.str(), value);
  });
  if (!applied) return failure_at(name.source(), applied.error().message);
  return {};
}

Result<> add_devices(DaemonConfig& config, const toml::node& node) {
  const toml::array* tables = node.as_array();
  if (tables == nullptr || !(tables->empty() || tables->is_array_of_tables())) {
    return failure_at(node.source(), "a device begins with [[device]], in double brackets");
  }
  for (const toml::node& table : *tables) {
    ServedDevice& device = config.devices.emplace_back();
    for (const auto& [name, value] : *table.as_table()) {
      VERBENA_TRY(apply_entry(device, name, value));
    }
    if (device.socket.path.empty()) return failure_at(table.source(), "this device needs a socket");
  }
  return {};
}

}  // namespace

Result<DaemonConfig> parse_config(std::string_view toml, std::string_view source) {
  if (toml.find('\0') != std::string_view::npos) {
    return failure("{} is not UTF-8 text; save it as UTF-8", source);
  }
  toml::table document;
  try {
    document = toml::parse(toml, source);
  } catch (const toml::parse_error& error) {
    return failure_at(error.source(), error.description());
  }
  DaemonConfig config;
  for (const auto& [name, value] : document) {
    VERBENA_TRY(name == "device" ? add_devices(config, value) : apply_entry(config, name, value));
  }
  return config;
}

Result<DaemonConfig> read_config_file(const std::string& path) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_failure("cannot open " + path);
  std::string text;
  std::array<char, 16'384> block{};
  while (const ssize_t count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0) return system_failure("cannot read " + path);
    text.append(block.data(), count);
    if (text.size() > largest_file_mib << 20) {
      return failure("{} is larger than {} MiB", path, largest_file_mib);
    }
  }
  return parse_config(text, path);
}

}  // namespace verbena
