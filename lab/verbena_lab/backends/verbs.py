"""The `verbs` backend. This machine needs no RDMA: each guest with a device is nested in a host,
a guest that runs the daemon and the multiplexer. Its NIC is Linux rxe or a Verbena mlx5."""

import shlex
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from ..daemon import Daemon, find_verbena
from ..errors import LabError
from ..guest import Guest
from ..host import program
from ..machine import NETDEV, Wiring, shared_folder
from ..nested import NestedSite, nested_accelerator
from ..settings import Card, Identity, Table
from ..site import LAB_FOLDER, Site
from ..waiting import wait_until
from . import roce
from .local import ethernet

HOST_TIMEOUT_S = 600
# What a host needs beside its guests' memory, most of it for QEMU.
HOST_MEMORY_MIB = 1024
SHARED_HOST_NUMBER = 254
BRIDGE = "guests"
# The host's serial ports for its guests, with their interrupts. The fourth's own is the second's.
SERIAL_PORTS = ((2, 4), (3, 7))


@dataclass(frozen=True)
class Host(Identity):
    """With one guest, it has that guest's MAC and addresses."""

    guests: tuple[Identity, ...] = ()

    @property
    def name(self) -> str:
        return f"host{self.number}"


def start(site: Site) -> list[Guest]:
    settings = site.settings
    nested = tuple(guest for guest in settings.identities if not guest.uses_rxe)
    groups: dict[int, tuple[Identity, ...]] = {guest.number: (guest,) for guest in nested}
    if settings.shares_host and nested:
        groups = {SHARED_HOST_NUMBER: nested}
    hosts = [Host(n, settings.host_nic == "rxe", "mlx5", guests=g) for n, g in groups.items()]
    machines = [*hosts, *(guest for guest in settings.identities if guest.uses_rxe)]

    guests = []
    for machine, (wiring, nic) in zip(machines, _plug_in(site, machines)):
        if isinstance(machine, Host):
            guests += _nest(site, machine, wiring, nic)
        else:
            guests.append(Guest(site, machine, wiring, None))
    return sorted(guests, key=lambda guest: guest.identity.number)


def _plug_in(site: Site, machines: list[Identity]) -> list[tuple[Wiring, Daemon | None]]:
    """A host's mlx5 puts RoCE on the wire, and has none of the settings meant for the guests."""
    if site.settings.host_nic == "rxe":
        return [(wiring, None) for wiring in ethernet(site, len(machines))]
    outer = copy(site)
    outer.settings = replace(site.settings, daemon={}, device={"model": "mlx5"}, device_of={})
    network = roce.make_network(outer, [card for machine in machines for card in machine.cards])
    return [roce.plug_in(outer, network, machine) for machine in machines]


def _nest(site: Site, identity: Host, wiring: Wiring, nic: Daemon | None) -> list[Guest]:
    lines = {}
    for _, (port, irq) in zip(identity.guests, SERIAL_PORTS):
        line = lines[port] = site.serial_line()
        wiring.descriptors.extend(line.descriptors)
        wiring.network.extend(["-chardev", f"{line.chardev},id=ttyS{port}"])
        wiring.network.extend(["-device", f"isa-serial,chardev=ttyS{port},index={port},irq={irq}"])
    wiring.network.extend(shared_folder("lab", site.folder))
    roomy = copy(site)
    memory_mib = len(identity.guests) * site.settings.memory_mib + HOST_MEMORY_MIB
    roomy.settings = replace(site.settings, memory_mib=memory_mib)
    host = Guest(roomy, identity, wiring, nic)
    cards = [guest.cards[0] for guest in identity.guests]
    _prepare(host, site, cards)

    # A socket cannot lie in a shared folder.
    services = NestedSite(site, host, Path("/run"), lines[2], 2)
    ibdev = "rxe0" if identity.uses_rxe else "mlx5_0"
    services.spawn(f"{host.name}-mux", [find_verbena(site.settings), "mux", "-d", ibdev])
    keys: Table = {"backend": "verbs", "ibdev": ibdev, "netdev": "eth0", "manage-addresses": True}
    daemon = Daemon(services, f"{host.name}-verbena", {card: keys for card in cards})

    guests = []
    for card, (port, line) in zip(cards, lines.items()):
        tap = ["-netdev", f"tap,id={NETDEV},ifname={roce.tap_of(card)},script=no,downscript=no"]
        inner = NestedSite(site, host, site.folder, line, port)
        guests.append(Guest(inner, card.guest, Wiring(tap), daemon))
    return guests


def _steering(cards: list[Card]) -> list[str]:
    steer = LAB_FOLDER.parent / "tools/verbena-steer"
    command = [steer if steer.exists() else program("verbena-steer", "verbena"), "eth0", BRIDGE]
    commands = [shlex.join([*map(str, command), *(f"{c.mac}={c.ipv4},{c.ipv6}" for c in cards)])]
    for tap in map(roce.tap_of, cards):
        commands.append(f"ip tuntap add {tap} mode tap")
        commands.append(f"ip link set {tap} addrgenmode none mtu 9000 master {BRIDGE}")
        commands.append(f"ip link set {tap} up")
    return commands


def _prepare(host: Guest, site: Site, cards: list[Card]) -> None:
    def poll() -> None:
        host.poll()

    wait_until(lambda: host.is_ready, poll, HOST_TIMEOUT_S, f"the boot of {host.name}")
    path = shlex.quote(str(site.folder))
    kvm = "kvm_amd" if nested_accelerator(site) == "kvm" else ""
    job = host.start(
        f"set -e; mkdir -p {path}; mount -t 9p -o trans=virtio,version=9p2000.L lab {path}; "
        f"modprobe -a tun {kvm}; lab-free-qp1; {'; '.join(_steering(cards))}"
    )
    wait_until(lambda: job.is_done, poll, HOST_TIMEOUT_S, f"the network of {host.name}")
    if job.status != 0:
        raise LabError(f"cannot prepare {host.name}:\n{job.output}")
