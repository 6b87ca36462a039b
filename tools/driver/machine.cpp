#include "tools/driver/machine.hpp"

namespace verbena::driver {
namespace {

template <class T>
Result<> store(T& place, Result<T> result) {
  VERBENA_TRY(result);
  place = std::move(*result);
  return {};
}

}  // namespace

Result<std::unique_ptr<Machine>> Machine::boot(verbena_runtime* runtime,
                                               const MachineOptions& options) {
  auto device = create_device(runtime, options.settings, options.callbacks);
  VERBENA_TRY(device);
  MachineOptions fitting = options;
  const bool is_mlx5 = verbena_device_model(device->get()) == std::string_view("mlx5");
  fitting.guest.model = is_mlx5 ? ModelKind::mlx5 : ModelKind::pvrdma;
  auto machine = boot(std::make_unique<ApiBus>(device->get()), fitting);
  if (machine) (*machine)->device = std::move(*device);
  return machine;
}

Result<std::unique_ptr<Machine>> Machine::boot(std::unique_ptr<Bus> bus,
                                               const MachineOptions& options) {
  auto machine = std::make_unique<Machine>();
  machine->bus = std::move(bus);
  VERBENA_TRY(store(machine->guest, Guest::boot(*machine->bus, options.guest)));
  std::uint8_t index = 0;
  for (const std::string& address : options.addresses) {
    auto gid = Gid::parse(address);
    VERBENA_TRY(gid);
    VERBENA_TRY(machine->guest->add_gid(index++, *gid));
  }
  return machine;
}

Result<Process> Process::start(Guest& guest, std::uint32_t cq_entries, Privilege privilege) {
  Process process;
  VERBENA_TRY(store(process.context, privilege == Privilege::kernel
                                         ? Result<std::unique_ptr<Context>>(Context::kernel(guest))
                                         : Context::open(guest)));
  VERBENA_TRY(store(process.pd, Pd::create(*process.context)));
  VERBENA_TRY(store(process.cq, Cq::create(*process.context, cq_entries)));
  return process;
}

}  // namespace verbena::driver
