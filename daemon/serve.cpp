#include "daemon/serve.hpp"

#include <filesystem>

#include "base/descriptor_limit.hpp"
#include "config/config_file.hpp"
#include "config/escaping.hpp"
#include "config/values.hpp"
#include "daemon/background.hpp"
#include "daemon/daemon.hpp"
#include "daemon/sandbox.hpp"
#include "daemon/service_manager.hpp"
#include "daemon/vmm_recipes.hpp"

namespace verbena {
namespace {

/// A recipe gives each socket's whole path, which may be more than the config's.
Result<> check_printable(const DaemonConfig& config) {
  for (const ServedDevice& device : config.devices) {
    std::error_code error;
    const std::string path = std::filesystem::absolute(device.socket.path, error);
    const std::string& name = device.settings.name;
    if (error) return system_failure(name + ": cannot find the working directory", error.value());
    if (path.size() > values::socket_path.longest) {
      return failure("{}: the whole path of its socket has {} bytes, and a VMM can use at most {}",
                     name, path.size(), values::socket_path.longest);
    }
    if (printable(path) != path) {
      return failure("{}: the path of its socket is not plain UTF-8 text, which a VMM needs",
                     printable(name));
    }
  }
  return {};
}

/// The devices that a predecessor has run here too, if only until the config is applied.
DaemonConfig with_inherited(DaemonConfig config, const std::optional<Predecessor>& predecessor) {
  if (predecessor) std::ranges::copy(predecessor->devices(), std::back_inserter(config.devices));
  return config;
}

Result<> serve_until_stopped(const DaemonConfig& config, const ServeOptions& options) {
  raise_descriptor_limit();
  auto background = options.background ? Background::enter() : Background();
  VERBENA_TRY(background);
  auto predecessor = options.take_over ? Predecessor::ask(config) : Predecessor::from_store();
  if (!predecessor) show_status(predecessor.error().message);
  VERBENA_TRY(predecessor);
  auto signals = Signals::take_over();
  VERBENA_TRY(signals);
  const Sandbox sandbox(with_inherited(config, *predecessor));
  VERBENA_TRY(sandbox.drop_privileges());
  Daemon daemon(config);
  const auto confine = [&] { return sandbox.filter_system_calls(); };
  if (*predecessor) {
    daemon.succeed(std::move(**predecessor), confine);
  } else {
    VERBENA_TRY(daemon.start().and_then(confine));
  }
  daemon.report_ready();
  background->let_parent_go();
  daemon.run(*signals, [&]() -> Result<DaemonConfig> {
    auto wanted = load_config(options);
    if (wanted) VERBENA_TRY(sandbox.admits(*wanted));
    return wanted;
  });
  return {};
}

}  // namespace

Result<DaemonConfig> load_config(const ServeOptions& options) {
  auto config =
      options.config_file.empty() ? Result<DaemonConfig>() : read_config_file(options.config_file);
  VERBENA_TRY(config);
  VERBENA_TRY(apply_flags(*config, options.flags));
  VERBENA_TRY(complete(*config));
  if (options.config_file.empty() && config->devices.empty()) {
    return failure("there is no device to serve; give --socket PATH or --config FILE");
  }
  VERBENA_TRY(options.print.empty() ? check_backends(*config) : check_printable(*config));
  return config;
}

Result<> serve(const DaemonConfig& config, const ServeOptions& options) {
  if (options.check) {
    fmt::print("{}", to_toml(config));
    return {};
  }
  if (!options.print.empty()) {
    const auto recipe = options.print == "qemu" ? qemu_arguments : libvirt_xml;
    for (const ServedDevice& device : config.devices) {
      fmt::print("{}{}", &device == config.devices.data() ? "" : "\n", recipe(device));
    }
    return {};
  }
  return serve_until_stopped(config, options);
}

}  // namespace verbena
