#include "mux/command.hpp"

#include <sys/signalfd.h>

#include <csignal>

#include "mux/server.hpp"
#include "mux/stream.hpp"

namespace verbena {
namespace {

Result<> serve_until_signal(const MuxOptions& options, const Log& log) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const UniqueFd stop(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!stop) return system_failure("signalfd");

  auto port = mux::open_umad_port(options.device, options.port);
  VERBENA_TRY(port);
  const std::string path = mux::socket_path(options.socket_prefix, options.device, options.port);
  auto listener = mux::listen_on(path);
  VERBENA_TRY(listener);

  log.info("listening on {}", path);
  Result<> served = mux::serve(**port, listener->get(), stop.get(), log);
  ::unlink(path.c_str());
  return served;
}

}  // namespace

int run_mux(const MuxOptions& options) {
  const Log log(LogLevel::info, {});
  const Result<> served = serve_until_signal(options, log.named("mux"));
  if (!served) log.error("mux: {}", served.error().message);
  return served ? 0 : 1;
}

}  // namespace verbena
