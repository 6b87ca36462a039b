#pragma once

#include "tools/driver/machine.hpp"

namespace verbena::driver {

/// A device with a guest that has one process and one buffer.
struct Tenant {
  Tenant(verbena_runtime* runtime, const std::string& name, const std::string& address,
         Settings settings = {})
      : machine(must(Machine::boot(
            runtime, {.settings = named(std::move(settings), name), .addresses = {address}}))),
        process(must(Process::start(*machine->guest))),
        mr(must(Mr::create(*process.pd))) {}

  static Settings named(Settings settings, const std::string& name) {
    settings.emplace_back("name", name);
    return settings;
  }

  Qp& add_qp(const QpOptions& options = {}) {
    return *qps.emplace_back(must(process.create_qp(options)));
  }
  Address address() const { return address_of(*machine->guest); }

  std::unique_ptr<Machine> machine;
  Process process;
  std::unique_ptr<Mr> mr;
  std::vector<std::unique_ptr<Qp>> qps;
};

/// Sends 4 KiB from one tenant's first QP to the other's.
inline void exchange(Tenant& from, Tenant& to) {
  to.qps.front()->post(ReceiveWr{1, {to.mr->sge(0, page_size)}});
  from.qps.front()->post(send_wr(1, {from.mr->sge(0, page_size)}));
  must(from.process.cq->wait());
  must(to.process.cq->wait());
}

}  // namespace verbena::driver
