"""The `local` backend: one daemon holds every device. Its switch carries the Ethernet of the
mlx5 guests, and QEMU that of the others."""

import json

from ..daemon import Daemon
from ..guest import Guest
from ..machine import NETDEV, Wiring
from ..settings import Card, Table
from ..site import Site


def start(site: Site) -> list[Guest]:
    identities = site.settings.identities
    cards = [card for card in site.settings.cards if not card.guest.uses_rxe]
    devices: dict[Card, Table] = {card: {"backend": "local"} for card in cards}
    on_hub = [identity for identity in identities if identity.needs_nic]
    on_switch = [identity for identity in identities if not identity.needs_nic]
    wirings = dict(zip(on_hub, ethernet(site, len(on_hub))))
    if on_hub and on_switch:
        path = site.folder / "ethernet"
        devices[on_switch[0].cards[0]]["ethernet-socket"] = str(path)
        link = {"type": "stream", "id": "switch", "addr": {"type": "unix", "path": str(path)}}
        wirings[on_hub[0]].network.extend(
            ["-netdev", json.dumps(link), "-netdev", "hubport,id=port0,hubid=0,netdev=switch"]
        )

    daemon = Daemon(site, "verbena", devices) if devices else None
    return [
        Guest(site, i, wirings.get(i, Wiring([])), None if i.uses_rxe else daemon)
        for i in identities
    ]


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
