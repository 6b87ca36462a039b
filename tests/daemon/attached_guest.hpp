#pragma once

#include "tests/catch.hpp"
#include "tools/driver/machine.hpp"

namespace verbena::test {

using driver::must;
using driver::outcome;
using driver::SocketBus;

inline Result<driver::Device> attach(verbena_runtime* runtime, const std::string& socket,
                                     verbena_device_config config = {}) {
  config.size = sizeof config;
  verbena_device* device = nullptr;
  VERBENA_TRY(outcome(verbena_device_attach(runtime, socket.c_str(), &config, &device)));
  return driver::Device(device);
}

/// A guest on a daemon's device, with a QP and a region.
struct AttachedGuest {
  AttachedGuest(const std::string& socket, const std::string& address,
                const verbena_device_config& config = {}, const driver::GuestOptions& options = {})
      : device(must(attach(runtime.get(), socket, config))),
        machine(must(driver::Machine::boot(std::make_unique<SocketBus>(device.get()),
                                           {.addresses = {address}, .guest = options}))) {}

  driver::Runtime runtime = must(driver::create_runtime());
  driver::Device device;
  std::unique_ptr<driver::Machine> machine;
  driver::Process process = must(driver::Process::start(*machine->guest));
  std::unique_ptr<driver::Mr> mr = must(driver::Mr::create(*process.pd));
  std::unique_ptr<driver::Qp> qp = must(process.create_qp());
};

/// Sends a word between two guests whose QPs are connected, and checks that it arrives.
template <class Guest>
void check_send(Guest& from, Guest& to, std::uint64_t word) {
  from.mr->template as<std::uint64_t>() = word;
  REQUIRE(to.qp->post(driver::ReceiveWr{1, {to.mr->sge(0, 8)}}));
  REQUIRE(from.qp->post(driver::send_wr(2, {from.mr->sge(0, 8)})));
  CHECK(must(from.process.cq->wait()).status == 0);
  CHECK(must(to.process.cq->wait()).byte_len == 8);
  CHECK(to.mr->template as<std::uint64_t>() == word);
}

}  // namespace verbena::test
