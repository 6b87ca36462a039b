#include "tools/driver/guest.hpp"

#include <linux/pci_regs.h>

#include "tools/driver/mlx5/guest.hpp"
#include "tools/driver/pvrdma/guest.hpp"

namespace verbena::driver {

Result<std::unique_ptr<Guest>> Guest::boot(Bus& bus, const GuestOptions& options) {
  auto ram = Ram::create(options.ram_address, options.ram_size);
  VERBENA_TRY(ram);
  auto guest = make(bus, options, std::move(*ram));
  VERBENA_TRY(bus.map(guest->ram()));
  VERBENA_TRY(bus.enable());
  VERBENA_TRY(guest->probe());
  if (options.model == ModelKind::mlx5) guest->probe_bytes_ = bus.stats().host_memory_bytes;
  return guest;
}

std::unique_ptr<Guest> Guest::make(Bus& bus, const GuestOptions& options,
                                   std::unique_ptr<Ram> ram) {
  if (options.model == ModelKind::mlx5) {
    return std::make_unique<Mlx5Guest>(bus, options, std::move(ram));
  }
  return std::make_unique<PvrdmaGuest>(bus, options, std::move(ram));
}

Result<> Guest::set_bus_master(bool on) {
  return bus_.set_command(PCI_COMMAND_MEMORY | (on ? PCI_COMMAND_MASTER : 0));
}

Result<> Guest::probe() {
  forget_objects();
  VERBENA_TRY(set_bus_master(true));
  return start_device();
}

void Guest::remove() {
  forget_objects();
  reset_device();
}

Result<> Guest::add_gid(std::uint8_t index, const Gid& gid) {
  VERBENA_TRY(bind(index, gid));
  gids_[index] = gid;
  return {};
}

void Object::created(std::uint32_t handle) {
  handle_ = handle;
  epoch_ = guest_.epoch();
  created_ = true;
}

Result<> Object::destroy() {
  if (!alive()) return {};
  VERBENA_TRY(guest_.destroy(kind_, handle_));
  created_ = false;
  return {};
}

}  // namespace verbena::driver
