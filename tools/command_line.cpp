// The flags of every subcommand. Only this file includes CLI11, which is slow to compile.

#include "tools/command_line.hpp"

#include <CLI/CLI.hpp>
#include <memory>

#include "adapter/include/verbena.h"
#include "config/daemon_config.hpp"
#include "config/escaping.hpp"
#include "daemon/serve.hpp"
#include "mux/command.hpp"
#include "tools/bench/bench.hpp"
#include "tools/control/capture.hpp"
#include "tools/control/fault.hpp"
#include "tools/exit_status.hpp"
#include "tools/inspect/inspect.hpp"
#include "tools/stress/stress.hpp"

namespace verbena {
namespace {

int run_serve(const ServeOptions& options) {
  const auto config = load_config(options);
  if (!config) return complain(config.error().message, exit_usage);
  const auto served = serve(*config, options);
  return served ? 0 : complain(served.error().message, exit_failure);
}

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
  auto* print = flags
                    .add_option("--print", options.print,
                                "Print what the VMM needs for each device, and exit")
                    ->transform(CLI::IsMember({"qemu", "libvirt"}, CLI::ignore_case))
                    ->excludes(check);
  flags
      .add_flag("--take-over", options.take_over,
                "Replace the running daemon; its VMs keep their devices")
      ->excludes(check, print);
  flags
      .add_flag("--background", options.background,
                "Return once the daemon is ready, and leave it running")
      ->excludes(check, print);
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

void add_mux(CLI::App& app, int& status) {
  auto [flags, options] =
      add_subcommand(app, status, run_mux, "mux", "Share a host RDMA port's QP1 among devices");
  flags.add_option("-d,--device", options.device, "The host's RDMA device")->required();
  flags.add_option("-p,--port", options.port, "Its port")
      ->check(CLI::Range(1, 255))
      ->capture_default_str();
  flags.add_option("-s,--socket", options.socket_prefix, "The socket is PREFIX-DEVICE-PORT")
      ->type_name("PREFIX")
      ->capture_default_str();
}

template <auto run, class Options>
int run_and_complain(const Options& options) {
  const Result<> done = run(options);
  return done ? 0 : complain(done.error().message);
}

void add_inspect(CLI::App& app, int& status) {
  auto [flags, options] =
      add_subcommand(app, status, run_and_complain<inspect::run, inspect::Options>, "inspect",
                     "Look inside a running daemon or VMM");
  // CLI::Range lets "nan" through.
  const CLI::Validator seconds(
      [](const std::string& text) {
        const double value = std::strtod(text.c_str(), nullptr);
        return value >= 0.001 && value <= 600 ? "" : "must be from 0.001 to 600 seconds";
      },
      "SECONDS");
  flags.add_option("socket", options.socket, "Its control socket; not needed for a lone daemon");
  flags.add_option("-d,--device", options.filter.device, "Only this device")->type_name("NAME");
  auto* qp = flags.add_option("-q,--qp", options.filter.qp, "Only the QP with this number");
  auto* errors =
      flags.add_flag("-e,--errors", options.filter.errors, "Only what is stuck or has had errors");
  flags.add_flag("-a,--all", options.filter.all, "List every queue, however many");
  auto* json = flags.add_flag("--json", options.json, "Print JSON");
  const std::vector<CLI::Option*> modes{
      flags.add_flag("-w,--watch", options.watch, "Show rates, live"),
      flags
          .add_flag("--trace", options.trace, "Print the last messages; starts tracing if need be")
          ->excludes(errors),
      flags.add_flag("--trace-off", options.trace_off, "Stop tracing")->excludes(errors, qp, json),
      flags.add_flag("--dot", options.dot, "Print the actor graph for Graphviz")->excludes(json),
      flags.add_option("--html", options.html_file, "Write a page with the actor graph")
          ->type_name("FILE")
          ->excludes(json),
      flags.add_flag("--prometheus", options.prometheus, "Print metrics")->excludes(json)};
  for (CLI::Option* mode : modes) {
    for (CLI::Option* other : modes) {
      if (other != mode) mode->excludes(other);
    }
  }
  flags.add_option("-n,--interval", options.interval, "Between frames, and of a first trace")
      ->check(seconds)
      ->capture_default_str();
  flags.add_option("--count", options.count, "Stop after this many frames")->needs(modes.front());
  flags.add_option("--timeout", options.timeout, "How long the actors get to answer")
      ->check(seconds)
      ->capture_default_str();
}

void add_socket_flag(CLI::App& flags, std::string& socket) {
  flags.add_option("--socket", socket, "The control socket; not needed for a lone daemon")
      ->type_name("PATH");
}

void add_fault(CLI::App& app, int& status) {
  auto [flags, options] =
      add_subcommand(app, status, run_and_complain<control::run_fault, control::FaultOptions>,
                     "fault", "Give a running device a fault");
  add_socket_flag(flags, options.socket);
  flags.add_option("device", options.device, "The device's name")->required();
  flags.add_option("action", options.action, "One of those below")->required();
  flags.footer(
      "Actions:\n"
      "  link-down, link-up          Pull the cable, and put it back\n"
      "  partition DEVICE|ADDRESS    Lose all RDMA traffic between the two\n"
      "  heal                        End the device's partitions\n"
      "  qp-error NUMBER             Fail a QP\n"
      "  cq-error NUMBER             Fail a CQ, and the QPs that use it\n"
      "  device-fatal                Break the device until its driver is loaded again\n"
      "  fail-next COMMAND [COUNT]   Refuse the next reg-mr, create-qp, modify-qp, ...\n"
      "  set KEY=VALUE...            Change fault-drop and the other fault-... keys");
}

void add_capture(CLI::App& app, int& status) {
  auto [flags, options] =
      add_subcommand(app, status, run_and_complain<control::run_capture, control::CaptureOptions>,
                     "capture", "Record RDMA packets for Wireshark");
  add_socket_flag(flags, options.socket);
  flags.add_option("-w,--write", options.file, "The pcapng file, or - for standard output")
      ->type_name("FILE")
      ->required();
  flags.add_option("-d,--device", options.device, "Only what this device sends and is sent")
      ->type_name("NAME");
  flags.add_option("-q,--qp", options.qp, "Only what the QP with this number sends and is sent")
      ->check(CLI::Range(0U, mask_24_bits));
  flags.add_option("-s,--snap-length", options.snap_length, "The most bytes to keep of a packet")
      ->check(CLI::Range(1U, capture::Capture::most_snap_length));
  flags.add_option("-c,--count", options.count, "Stop after this many packets")
      ->check(CLI::Range(std::int64_t{1}, INT64_MAX));
  flags.footer("The daemon needs the setting allow-capture. SIGINT or SIGTERM ends the capture.");
}

void add_bench(CLI::App& app, int& status) {
  auto [flags, options] = add_subcommand(app, status, run_bench, "bench",
                                         "Measure two devices in this process, beside memcpy");
  flags.option_defaults()->always_capture_default()->delimiter(',');
  flags.add_option("--tests", options.tests, "What to measure")
      ->transform(CLI::IsMember(bench_test_names(), CLI::ignore_case));
  flags.add_option("--operations", options.operations, "For latency and bandwidth")
      ->transform(CLI::IsMember({"send", "write", "read"}, CLI::ignore_case));
  flags.add_option("--sizes", options.sizes, "For latency and bandwidth, in bytes")
      ->check(CLI::Range(1, 1 << 30));
  flags.add_option("--layouts", options.layouts, "How the buffers' 4 KiB pages lie")
      ->transform(CLI::IsMember({"contiguous", "scattered"}, CLI::ignore_case));
  flags
      .add_option("--qps", options.qps,
                  "For active-qps (10,000), idle-qps and upgrade (100,000), rest (1,000), "
                  "idle-devices (2,000)")
      ->check(CLI::Range(1, 130'000))
      ->default_str("");
  flags
      .add_option("--cpus", options.cpus,
                  "The guests' CPU and the worker's; the first two if not set")
      ->expected(2)
      ->check(CLI::Range(0, 1023))
      ->default_str("");
  flags.add_option("--model", options.model, "The devices' setting of that name")
      ->transform(CLI::IsMember({"pvrdma", "mlx5"}, CLI::ignore_case));
  flags.add_option("--doorbells", options.doorbells, "The devices' setting of that name")
      ->transform(CLI::IsMember({"trap", "poll"}, CLI::ignore_case));
  flags.add_option("--sanitize", options.sanitize, "The devices' setting of that name")
      ->transform(CLI::IsMember({"off", "on"}, CLI::ignore_case));
  flags.add_option("--seconds", options.seconds, "The length of each sample")
      ->check(CLI::Range(0.001, 10.0));
  flags.add_option("--rounds", options.rounds, "Samples of each figure")
      ->check(CLI::Range(1, 1000));
  flags.add_flag("--json", options.json, "Print JSON in place of tables");
}

void add_stress(CLI::App& app, int& status) {
  auto [flags, options] = add_subcommand(app, status, run_stress, "stress",
                                         "Drive many QPs at random, and check every result");
  flags.option_defaults()->always_capture_default();
  flags.add_option("--qps", options.qps, "QPs in all, two to a connection")
      ->check(CLI::Range(2, 1'000'000));
  flags.add_option("--seconds", options.seconds, "How long to run once all are connected")
      ->check(CLI::Range(0.0, 1e7));
  flags.add_option("--seed", options.seed, "Fixes each thread's choices");
  flags.add_option("--workers", options.workers, "Threads that run the devices")
      ->check(CLI::Range(1, 1024));
  flags.add_option("--threads", options.threads, "Threads that ring doorbells")
      ->check(CLI::Range(1, 256));
  flags.add_option("--backend", options.backend, "How traffic travels");
  flags.add_option("--netdevs", options.netdevs, "For roce: the two ends of a veth pair")
      ->expected(2)
      ->delimiter(',')
      ->default_str("");
  flags.add_option("--set", options.settings, "A setting for every device")
      ->type_name("KEY=VALUE")
      ->default_str("");
  flags.add_flag("--json", options.json, "Print the report as JSON");
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Verbena: a paravirtual RDMA device for virtual machines", "verbena");
  app.set_version_flag("--version", fmt::format("verbena {}", verbena_version()));
  app.require_subcommand(0, 1);
  app.footer("Run verbena SUBCOMMAND --help for its flags.");

  int status = 0;
  add_serve(app, status);
  add_mux(app, status);
  add_inspect(app, status);
  add_fault(app, status);
  add_capture(app, status);
  add_bench(app, status);
  add_stress(app, status);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    constexpr std::size_t longest = 160;  // it may quote a value
    return complain(printable(excerpt(error.what(), longest)), exit_usage);
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_usage;
  }
  return status;
}

}  // namespace

int run_command_line(int argc, char** argv) {
  int status = exit_failure;
  try {
    status = parse_and_run(argc, argv);
  } catch (const std::system_error& error) {
    // fmt::print throws when its stream fails.
    if (std::ferror(stderr) != 0) return exit_failure;
    if (std::ferror(stdout) == 0) throw;
    errno = error.code().value();
  }
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::perror("verbena: cannot write the output");
  return exit_failure;
}

}  // namespace verbena
