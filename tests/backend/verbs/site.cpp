// The `verbs` backend. This program runs in a lab guest with Linux rxe or mlx5, whose QP1 is free.

#include "tests/backend/verbs/site.hpp"

#include <sys/eventfd.h>

namespace verbena::conformance {
namespace {

class VerbsSite : public Site {
 public:
  std::unique_ptr<Machine> boot(unsigned index, MachineOptions options) override {
    const Settings ours = verbs_settings();
    options.settings.insert(options.settings.begin(), ours.begin(), ours.end());
    options.addresses = {fmt::format("10.0.0.{}", index + 1), fmt::format("fd00::{}", index + 1)};
    return must(Machine::boot(runtime_.get(), options));
  }

 private:
  // The guest has one CPU, on which a worker that spins only delays the others.
  Runtime runtime_ = must(create_runtime({{"log-level", "error"}, {"spin-us", "0"}}));
};

}  // namespace

TestMux& TestMux::instance() {
  static TestMux mux;
  return mux;
}

void TestMux::start() {
  stop_signal_ = UniqueFd(::eventfd(0, EFD_CLOEXEC));
  const auto serve = [this](std::unique_ptr<mux::MadPort> port, UnixListener listener) {
    must(mux::serve(*port, listener.fd(), stop_signal_.get(), Log(LogLevel::error, {})));
  };
  served_ = std::async(std::launch::async, serve, must(mux::open_umad_port(host_nic(), 1)),
                       must(UnixListener::create(socket)));
}

void TestMux::stop() {
  ::eventfd_write(stop_signal_.get(), 1);
  if (served_.valid()) served_.get();
}

std::string host_nic() {
  const char* name = std::getenv("RDMA_DEVICE");
  return name != nullptr ? name : "rxe0";
}

Settings verbs_settings() {
  return {{"backend", "verbs"},
          {"ibdev", host_nic()},
          {"netdev", "eth0"},
          {"manage-addresses", "true"},
          {"dev-caps-max-gids", "100"},  // an mlx5 port holds 128 addresses, with the host's own
          {"dev-caps-fast-registration", "true"},
          {"mad-chardev", TestMux::instance().socket}};
}

std::string output_of(const std::string& command) {
  FILE* pipe = ::popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string text;
  for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) text += static_cast<char>(letter);
  INFO(command);
  REQUIRE(::pclose(pipe) == 0);
  return text;
}

const Traits& backend_traits() {
  static const Traits traits{.backend = "verbs",
                             .own_responder = false,
                             .rxe_responder = host_nic() == "rxe0",
                             .one_runtime = false,
                             .slowness = 8};
  return traits;
}

std::unique_ptr<Site> make_site() { return std::make_unique<VerbsSite>(); }

}  // namespace verbena::conformance
