"""GIDs follow the guest's addresses, while other traffic runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..case import Case
from ..session import Session, check
from .connections import rping
from .scenarios import PORT, between

GIDS = "/sys/class/infiniband/$RDMA_DEVICE/ports/1/gids"
# The link-local address, the IPv4 one and the IPv6 one.
OWN_GIDS = 3


@contextmanager
def _under_traffic(session: Session) -> Iterator[None]:
    command = session.scenario("stream", 1)
    jobs = session.serve(1, command, PORT), session.start(2, f"{command} guest1")
    session.await_output(jobs[1], "streaming")
    yield
    check(not any(job.is_done for job in jobs), "the stream to go on meanwhile")
    session.run(2, "touch /run/stop-stream")
    session.finish(*jobs)


def _change(session: Session, number: int, verb: str, addresses: list[str], gids: int) -> None:
    """Adds or deletes addresses, and waits until the guest's device has that many GIDs."""
    lines = "".join(f"address {verb} {address} dev eth0\n" for address in addresses)
    session.run(number, f"ip -batch - <<END\n{lines}END")
    guest = session.guest(number)
    session.lab.wait_until(lambda: guest.stats().live["gids"] == gids, 60, f"{gids} GIDs")


def _added_and_removed(session: Session) -> None:
    added = {number: [f"10.78.0.{number}/24", f"fd78::{number}/64"] for number in (1, 2)}
    with _under_traffic(session):
        for _ in range(2):
            for number, addresses in added.items():
                _change(session, number, "add", addresses, OWN_GIDS + 2)
            rping(session, "10.78.0.1")
            rping(session, "fd78::1")
            for number, addresses in added.items():
                _change(session, number, "delete", addresses, OWN_GIDS)


def _full_table(session: Session) -> None:
    size = int(session.run(1, f"ls {GIDS} | wc -l"))
    addresses = [f"10.79.0.{host + 1}/32" for host in range(size - OWN_GIDS)]
    with _under_traffic(session):
        _change(session, 1, "add", addresses, size)
    session.run(2, "ip route add 10.79.0.0/24 dev eth0")
    # Each datagram's header must show the source GID that it named: the table's last.
    prefix = f"[ $LAB_GUEST = guest2 ] || GID_INDEX={size - 1}; "
    between(session, "sizes", prefix=prefix, guests=(2, 1))
    session.run(2, "ip route delete 10.79.0.0/24 dev eth0")
    _change(session, 1, "delete", addresses, OWN_GIDS)


def _link_local(session: Session) -> None:
    """Index 0 is a GID like any other."""
    with session.moving(200_000):
        between(session, "sizes", prefix="GID_INDEX=0 ")


CASES = [
    Case("gids-added-and-removed", _added_and_removed),
    Case("gids-full-table", _full_table),
    Case("gids-link-local", _link_local),
]
