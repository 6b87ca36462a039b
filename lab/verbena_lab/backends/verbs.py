"""The `verbs` backend. This machine needs no RDMA: each guest with a device is nested in a host,
a guest with Linux rxe that runs the daemon and the multiplexer."""

import shlex
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from ..daemon import Daemon, find_verbena
from ..errors import LabError
from ..guest import Guest
from ..machine import NETDEV, Wiring, shared_folder
from ..nested import NestedSite, nested_accelerator
from ..settings import Identity, Table
from ..site import Site
from ..waiting import wait_until
from .local import ethernet

HOST_TIMEOUT_S = 600
# What a host needs beside its guest's memory, most of it for QEMU.
HOST_MEMORY_MIB = 1024
TAP = "tap0"


@dataclass(frozen=True)
class Host(Identity):
    """It has its guest's MAC and addresses."""

    uses_rxe: bool = True

    @property
    def name(self) -> str:
        return f"host{self.number}"


def start(site: Site) -> list[Guest]:
    identities = site.settings.identities
    return [
        Guest(site, identity, wiring, None) if identity.uses_rxe else _nest(site, identity, wiring)
        for identity, wiring in zip(identities, ethernet(site, len(identities)))
    ]


def _nest(site: Site, identity: Identity, wiring: Wiring) -> Guest:
    line = site.serial_line()
    wiring.descriptors.extend(line.descriptors)
    wiring.network.extend(shared_folder("lab", site.folder))
    wiring.network.extend(["-chardev", f"{line.chardev},id=nested"])
    wiring.network.extend(["-device", "isa-serial,chardev=nested,index=2"])
    roomy = copy(site)
    roomy.settings = replace(site.settings, memory_mib=site.settings.memory_mib + HOST_MEMORY_MIB)
    host = Guest(roomy, Host(identity.number), wiring, None)
    _prepare(host, site)

    # A socket cannot lie in a shared folder.
    services = NestedSite(site, host, Path("/run"), line)
    services.spawn(f"{host.name}-mux", [find_verbena(site.settings), "mux", "-d", "rxe0"])
    keys: Table = {"backend": "verbs", "ibdev": "rxe0", "netdev": "eth0"}
    daemon = Daemon(services, f"{host.name}-verbena", {identity.cards[0]: keys})

    tap = ["-netdev", f"tap,id={NETDEV},ifname={TAP},script=no,downscript=no"]
    return Guest(NestedSite(site, host, site.folder, line), identity, Wiring(tap), daemon)


def _prepare(host: Guest, site: Site) -> None:
    def poll() -> None:
        host.poll()

    wait_until(lambda: host.is_ready, poll, HOST_TIMEOUT_S, f"the boot of {host.name}")
    path = shlex.quote(str(site.folder))
    kvm = "modprobe kvm_amd; " if nested_accelerator(site) == "kvm" else ""
    job = host.start(
        f"set -e; mkdir -p {path}; mount -t 9p -o trans=virtio,version=9p2000.L lab {path}; "
        f"{kvm}lab-free-qp1; lab-steer {TAP}"
    )
    wait_until(lambda: job.is_done, poll, HOST_TIMEOUT_S, f"the network of {host.name}")
    if job.status != 0:
        raise LabError(f"cannot prepare {host.name}:\n{job.output}")
