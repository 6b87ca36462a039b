"""The `roce` backend: a daemon for each guest, and taps on bridges in the lab's own namespace."""

from ..daemon import Daemon
from ..guest import Guest
from ..machine import NETDEV, Wiring
from ..namespace import Namespace
from ..settings import Card, Identity, Table
from ..site import Site


def tap_of(card: Card) -> str:
    return f"tap{card.guest.number}" + (f"-eth{card.rail}" if card.rail else "")


def start(site: Site) -> list[Guest]:
    network = make_network(site, site.settings.cards)
    return [Guest(site, i, *plug_in(site, network, i)) for i in site.settings.identities]


def make_network(site: Site, cards: list[Card]) -> Namespace:
    network = Namespace(site.spawn, "network")
    # Snooping would lose neighbour discovery, since nothing here sends queries.
    rails = sorted({card.rail for card in cards})
    commands = [f"link add bridge{n} up mtu 9000 type bridge mcast_snooping 0" for n in rails]
    for card in cards:
        tap = tap_of(card)
        commands.append(f"tuntap add {tap} mode tap")
        # An emulated guest with rxe takes its frames slowly, so bursts need a long queue.
        commands.append(f"link set {tap} up mtu 9000 txqueuelen 16384 master bridge{card.rail}")
    network.ip(*commands)
    return network


def plug_in(site: Site, network: Namespace, identity: Identity) -> tuple[Wiring, Daemon | None]:
    daemon = None
    if not identity.uses_rxe:
        devices = {card: _keys(card) for card in identity.cards}
        daemon = Daemon(site, f"verbena{identity.number}", devices, network.launcher)
    tap = tap_of(identity.cards[0])
    netdev = ["-netdev", f"tap,id={NETDEV},ifname={tap},script=no,downscript=no"]
    return Wiring(netdev if identity.needs_nic else [], launcher=network.launcher), daemon


def _keys(card: Card) -> Table:
    own_nic: Table = {} if card.guest.needs_nic else {"ethernet-tap": tap_of(card)}
    return {"backend": "roce", "netdev": tap_of(card)} | own_nic
