"""The `local` backend: one daemon holds every device, and QEMU itself carries the Ethernet."""

from dataclasses import replace

from ..daemon import Daemon
from ..guest import Guest
from ..machine import NETDEV, Wiring
from ..settings import Identity, Table
from ..site import Site


def start(site: Site) -> list[Guest]:
    identities = site.settings.identities
    devices: dict[Identity, Table] = {i: {"backend": "local"} for i in identities if not i.uses_rxe}
    daemon = Daemon(site, "verbena", devices) if devices else None
    guests = []
    for identity, wiring in zip(identities, ethernet(site, len(identities))):
        if daemon and identity in devices:
            wiring = replace(wiring, device_socket=daemon.device_socket(identity))
        guests.append(Guest(site, identity, wiring, daemon if identity in devices else None))
    return guests


def ethernet(site: Site, count: int) -> list[Wiring]:
    """A hub inside the first guest's QEMU, with a socket pair to each other guest."""
    hub = Wiring(["-netdev", f"hubport,id={NETDEV},hubid=0"])
    spokes = []
    for index in range(1, count):
        near, far = (end.fileno() for end in site.socket_pair())
        hub.network.extend(_link(f"link{index}", near))
        hub.network.extend(["-netdev", f"hubport,id=port{index},hubid=0,netdev=link{index}"])
        hub.descriptors.append(near)
        spokes.append(Wiring(_link(NETDEV, far), [far]))
    return [hub, *spokes]


def _link(name: str, descriptor: int) -> list[str]:
    return ["-netdev", f"stream,id={name},server=off,addr.type=fd,addr.str={descriptor}"]
