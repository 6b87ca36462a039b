#include "tools/inspect/inspect.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <thread>

#include "config/socket_paths.hpp"
#include "tools/inspect/client.hpp"
#include "tools/inspect/formats.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

using control::Snapshot;

class Session {
 public:
  Session(const Options& options, std::string socket)
      : options_(options), socket_(std::move(socket)) {}

  Result<> show() const {
    const auto snapshot = ask();
    VERBENA_TRY(snapshot);
    Filter filter = options_.filter;
    const bool with_qps = filter.all || filter.qp;
    filter.all = filter.all || options_.json;
    const View view = make_view(*snapshot, filter);
    if (filter.qp && !filter.errors && view.devices.empty()) {
      return failure("there is no QP {}", *filter.qp);
    }
    if (options_.json) return print(to_json(view));
    if (options_.dot) return print(to_dot(view));
    if (options_.prometheus) return print(to_prometheus(view, with_qps));
    if (!options_.html_file.empty()) return save(to_html(view));
    return print(to_tree(view, on_terminal() && std::getenv("NO_COLOR") == nullptr));
  }

  Result<> watch() const {
    Filter filter = options_.filter;
    filter.all = true;
    auto before = ask();
    VERBENA_TRY(before);
    for (std::uint32_t frame = 0; options_.count == 0 || frame < options_.count; ++frame) {
      pause();
      auto now = ask();
      VERBENA_TRY(now);
      const View view = make_view(*now, filter);
      VERBENA_TRY(print(options_.json ? to_json(view) : screen(view, *before)));
      before = std::move(now);
    }
    return {};
  }

  Result<> trace() const {
    const Filter& filter = options_.filter;
    TraceScope scope{.on = !options_.trace_off};
    if (filter.qp) scope.qp = QpNumber{*filter.qp};
    auto snapshot = ask(scope);
    VERBENA_TRY(snapshot);
    const auto& devices = snapshot->devices;
    const auto is_new = [](const auto& each) { return each.trace && each.trace->scope_changed; };
    if (scope.on && std::any_of(devices.begin(), devices.end(), is_new)) {
      fmt::print(stderr, "verbena: tracing from now on, until --trace-off\n");
      pause();
      snapshot = ask(scope);
      VERBENA_TRY(snapshot);
    }
    if (scope.on) {
      const std::vector<TraceLine> lines = merge_traces(*snapshot, filter.qp);
      VERBENA_TRY(print(options_.json ? to_json(lines) : to_text(lines)));
    }
    for (const control::DeviceSnapshot& device : snapshot->devices) {
      const bool was_asked = filter.device.empty() || printable(filter.device) == device.label.name;
      if (was_asked && !device.trace)
        return failure("{} did not answer in time", device.label.name);
    }
    return {};
  }

 private:
  Result<Snapshot> ask(std::optional<TraceScope> trace = std::nullopt) const {
    const auto patience_ms = static_cast<std::uint32_t>(options_.timeout * 1000);
    constexpr std::size_t longer_than_any_name = 256;
    auto snapshot = fetch(socket_, {patience_ms, trace,
                                    options_.filter.device.substr(0, longer_than_any_name), true});
    VERBENA_TRY(snapshot);
    tidy(*snapshot);
    VERBENA_TRY(check_device(*snapshot, options_.filter.device));
    return snapshot;
  }

  void pause() const {
    std::this_thread::sleep_for(std::chrono::duration<double>(options_.interval));
  }

  static bool on_terminal() { return ::isatty(STDOUT_FILENO) != 0; }

  /// A terminal is redrawn, with long lines cut. Elsewhere frames follow each other.
  std::string screen(const View& view, const Snapshot& before) const {
    constexpr std::size_t plain_rows = 40;
    winsize size{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 2) {
      return to_frame(view, before, options_.filter.all ? SIZE_MAX : plain_rows) + "\n";
    }
    const std::string frame = to_frame(view, before, size.ws_row - 1);
    return fmt::format("\x1b[?7l\x1b[H\x1b[J{}\x1b[?7h", frame);
  }

  static Result<> print(const std::string& text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
        std::fflush(stdout) != 0) {
      return system_failure("cannot write the output");
    }
    return {};
  }

  Result<> save(const std::string& page) const {
    if (options_.html_file == "-") return print(page);
    std::ofstream file(options_.html_file);
    if (!(file << page << std::flush)) return system_failure("cannot write " + options_.html_file);
    return {};
  }

  const Options& options_;
  std::string socket_;
};

}  // namespace

Result<> run(const Options& options) {
  const auto socket = options.socket.empty() ? find_control_socket() : options.socket;
  VERBENA_TRY(socket);
  const Session session(options, *socket);
  if (options.trace || options.trace_off) return session.trace();
  return options.watch ? session.watch() : session.show();
}

}  // namespace verbena::inspect
