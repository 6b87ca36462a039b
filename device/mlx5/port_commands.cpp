#include "device/mlx5/port_commands.hpp"

#include "device/mlx5/capabilities.hpp"
#include "messages/types/frame.hpp"

namespace verbena::mlx5 {
namespace {

enum class PortRegister : std::uint16_t {
  mtu = 0x5003,
  speeds = 0x5004,
  state = 0x5006,
  pause_frames = 0x5007,
  counters = 0x5008,
  description = 0x6001,
};

constexpr std::uint32_t largest_mtu = 10'000;
static_assert(largest_mtu <= max_frame_size);

void describe_board(WritableBits board) {
  constexpr std::uint32_t oui_that_the_drivers_expect = 0x2c9;
  constexpr std::string_view name = "VERBENA";
  board.set(field::board::vendor, oui_that_the_drivers_expect);
  board.set_bytes(field::board::name, std::as_bytes(std::span(name)));
}

}  // namespace

bool PortCommands::run(const Call& call) {
  const WritableBits context = call.output.from(field::command::context);
  switch (call.command()) {
    case Command::query_hca_cap:
      // Its lowest bit asks for the present values or the largest, which are the same.
      encode_capabilities(call.input.get(field::command::modifier) >> 1,
                          call.adapter.tables().limits, context);
      break;
    case Command::query_adapter: describe_board(context); break;
    case Command::query_issi: call.output.set(field::command::interface_versions, 1U << 1); break;
    case Command::query_vport_state:
      call.output.set(field::command::link_state, call.adapter.tables().cable_plugged ? 1 : 0);
      break;
    case Command::query_nic_vport_context: describe_port(context); break;
    case Command::query_hca_vport_pkey: context.set({16, 16}, default_pkey); break;
    case Command::modify_nic_vport_context:
      // Its lists of addresses are not needed: the switch learns them.
      if (call.input.from(field::command::changed_port_fields).has(field::port::changes_mtu)) {
        mtu_ = call.input.from(field::command::new_port_context).get(field::port::mtu);
      }
      break;
    case Command::access_reg: return access_register(call), true;
    case Command::set_roce_address: return set_gid(call), true;

    // The card needs none of the guest's pages, and the driver only asks for what it has already.
    case Command::enable_hca:
    case Command::disable_hca:
    case Command::init_hca:
    case Command::teardown_hca:
    case Command::set_issi:
    case Command::set_hca_cap:
    case Command::query_pages:
    case Command::manage_pages:
    case Command::nop:
    // The port's counts of packets and bytes all read as zero.
    case Command::query_vport_counter:
    case Command::mad_ifc: break;
    default: return false;
  }
  call.finish({});
  return true;
}

void PortCommands::describe_port(WritableBits port) const {
  namespace of = field::port;
  port.set(of::roce_on, 1);
  port.set(of::mtu, mtu_);
  for (const Field guid : {of::system_guid, of::port_guid, of::node_guid}) {
    port.set(guid, identity_.node_guid);
  }
  port.set_bytes({of::mac.first_bit + 16}, std::as_bytes(std::span(identity_.mac)));
}

void PortCommands::access_register(const Call& call) {
  namespace of = field::port;
  const Bits given = call.input.from(field::command::register_data);
  const WritableBits shown = call.output.from(field::command::register_data);
  const bool writes = !call.input.has(field::command::modifier);
  const auto id = call.input.get<PortRegister>(field::command::register_id);
  constexpr std::uint32_t up = 1;
  constexpr std::uint32_t down = 2;
  constexpr std::uint32_t speed_100_gigabits = 1U << 20;

  if (id == PortRegister::state) {
    if (writes) link_up_ = given.get(of::wanted_state) == up;
    shown.set(of::wanted_state, link_up_ ? up : down);
    shown.set(of::actual_state, link_up_ && call.adapter.tables().cable_plugged ? up : down);
    return call.ask(SetLink{link_up_});
  }
  if (id == PortRegister::mtu) {
    if (writes) mtu_ = std::min(given.get(of::wanted_mtu), largest_mtu);
    shown.set(of::largest_mtu, largest_mtu);
    for (const Field mtu : {of::wanted_mtu, of::actual_mtu}) shown.set(mtu, mtu_);
  } else if (id == PortRegister::speeds && !writes) {
    for (const Field speed : {of::possible_speeds, of::wanted_speeds, of::actual_speed}) {
      shown.set(speed, speed_100_gigabits);
    }
  } else if (id != PortRegister::description && id != PortRegister::counters &&
             (id != PortRegister::pause_frames || writes)) {
    return call.finish(
        failure("register {:#x} cannot be {}", raw(id), writes ? "written" : "read"));
  }
  call.finish({});
}

// An entry of all zeros is an empty one.
void PortCommands::set_gid(const Call& call) const {
  constexpr std::uint32_t version_2 = 2;
  const Bits given = call.input.from(field::command::context);
  const BoundGid entry{call.input.get(field::command::gid_index),
                       {given.get_bytes<decltype(Gid::bytes)>(field::gid::address)},
                       given.has(field::gid::has_vlan) ? given.get<std::uint16_t>(field::gid::vlan)
                                                       : std::uint16_t{}};
  if (entry.gid != Gid{}) {
    if (given.get(field::gid::version) == version_2) return call.ask(AddGid{entry});
    return call.finish(failure("only RoCEv2 is supported"));
  }
  const GidTable& gids = call.adapter.tables().gids;
  const std::optional<Gid> held = entry.index < gids.size() ? gids[entry.index] : std::nullopt;
  held ? call.ask(RemoveGid{{entry.index, *held}}) : call.finish({});
}

}  // namespace verbena::mlx5
