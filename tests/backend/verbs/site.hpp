#pragma once

#include <future>
#include <optional>

#include "base/unix_socket.hpp"
#include "mux/server.hpp"
#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

/// The multiplexer on the real port, for all cases of this program.
class TestMux {
 public:
  static TestMux& instance();
  ~TestMux() { stop(); }

  void start();
  void stop();

  const std::string socket = "/run/verbena-test-mux";

 private:
  TestMux() { start(); }

  UniqueFd stop_signal_;
  std::future<void> served_;
};

/// The RDMA device of the lab guest.
std::string host_nic();
/// The settings of a device on it.
Settings verbs_settings();

/// What a shell command prints. It must succeed.
std::string output_of(const std::string& command);

}  // namespace verbena::conformance
