// The flags of every subcommand. Only this file includes CLI11, which is slow to compile.

#include "tools/command_line.hpp"

#include <CLI/CLI.hpp>
#include <memory>

#include "adapter/verbena.h"
#include "config/daemon_config.hpp"
#include "tools/exit_status.hpp"
#include "tools/serve/serve.hpp"

namespace verbena {
namespace {

/// A subcommand, and the options that its flags fill.
template <class Options>
struct Subcommand {
  CLI::App& flags;
  Options& options;
};

template <class Options>
Subcommand<Options> add_subcommand(CLI::App& app, int& status, int (*run)(const Options&),
                                   const std::string& name, const std::string& summary) {
  const auto options = std::make_shared<Options>();
  CLI::App* flags = app.add_subcommand(name, summary);
  flags->callback([&status, run, options] { status = run(*options); });
  return {*flags, *options};
}

/// A flag for each key of a table. Values are checked later, by the table.
template <class Settings>
void add_setting_flags(CLI::App& command, const KeyTable<Settings>& table, const std::string& group,
                       std::vector<Setting>& given) {
  for (const Key<Settings>& row : table) {
    const std::string name(row.name);
    const auto take = [&given, name](const CLI::results_t& values) {
      for (const std::string& value : values) given.push_back({name, value});
      return true;
    };
    command.add_option("--" + name, take, fmt::format("{}: {}", row.help, row.allowed))
        ->multi_option_policy(name == "socket" ? CLI::MultiOptionPolicy::TakeAll
                                               : CLI::MultiOptionPolicy::Throw)
        ->type_name("VALUE")
        ->default_str(row.print(Settings{}))
        ->group(group);
  }
}

void add_serve(CLI::App& app, int& status) {
  auto [flags, options] =
      add_subcommand(app, status, run_serve, "serve", "Serve devices to VMMs over vfio-user");
  flags
      .add_option("-c,--config", options.config_file, "A TOML file of settings; flags win over it")
      ->type_name("FILE");
  auto* check = flags.add_flag("--check", options.check, "Print the settings in force, and exit");
  flags.add_option("--print", options.print, "Print what the VMM needs for each device, and exit")
      ->check(CLI::IsMember({"qemu", "libvirt"}))
      ->excludes(check);
  add_setting_flags(flags, runtime_keys(), "Daemon", options.flags);
  add_setting_flags(flags, process_keys(), "Daemon", options.flags);
  const std::string devices = "Devices (each --socket adds one; the other flags apply to all)";
  add_setting_flags(flags, socket_keys(), devices, options.flags);
  add_setting_flags(flags, device_keys(), devices, options.flags);
  flags.footer(
      "Example: verbena serve --socket a.sock --socket b.sock\n"
      "Events go to standard output as JSON lines, and the log to standard error.\n"
      "SIGHUP reads the file again, SIGUSR1 prints the counts, SIGTERM stops.");
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Verbena: a paravirtual RDMA device (PVRDMA) for virtual machines", "verbena");
  app.set_version_flag("--version", fmt::format("verbena {}", verbena_version()));
  app.require_subcommand(0, 1);
  app.footer("Run verbena SUBCOMMAND --help for its flags.");

  int status = 0;
  add_serve(app, status);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return complain(error.what(), exit_usage);
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_usage;
  }
  return status;
}

}  // namespace verbena
