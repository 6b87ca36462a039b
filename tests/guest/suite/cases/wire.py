"""The roce backend: Linux rxe as the peer in both directions, loss, and a cut link."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from verbena_lab import host
from verbena_lab.settings import MODELS

from ..case import MLX5, Case
from ..session import Session, check, find
from . import connections, perftest, pingpong, scenarios, storage

# The guest's kernel keeps a pool of CQs once NVMe has asked for one.
CQ_POOL = ("cqs", "actors")

# perftest gives each end the other's limit of reads, and rxe's is the greater.
READS = "-o 16"


def _with_rxe(session: Session, run: Callable[[Session], None]) -> None:
    """The cases' own counts need a device at both ends, so this checks the one that is there."""
    before = session.total("bytes_sent") + session.total("bytes_received")
    run(session)
    after = session.total("bytes_sent") + session.total("bytes_received")
    check(after > before, "the Verbena device to carry the traffic")


def against_rxe(role: str) -> list[Case]:
    """`role` is rxe's. Sizes and rounds are small, since rxe is slow in an emulated guest."""
    ping, perf = pingpong.pingpong, perftest.perftest
    runs: dict[str, Callable[[Session], None]] = {
        "ibv_rc_pingpong": partial(ping, command="ibv_rc_pingpong -c", size=65536, rounds=20),
        "ibv_ud_pingpong": partial(ping, command="ibv_ud_pingpong -c", size=2048, rounds=20),
        "ibv_srq_pingpong": partial(ping, command="ibv_srq_pingpong -c", size=4096, rounds=32),
        "rping-ipv4": partial(connections.rping, address="10.77.0.1"),
        "rping-ipv6": partial(connections.rping, address="fd77::1"),
        "ib_atomic_bw": partial(perf, command=f"ib_atomic_bw {READS}", sizes=[8], rounds=100),
        "ib_atomic_lat": partial(
            perf, command=f"ib_atomic_lat -A CMP_AND_SWAP {READS}", sizes=[8], rounds=20
        ),
        "nvme": storage.nvme,
    }
    for operation in ("send", "write", "read"):
        for measure, size in (("bw", 1 << 20), ("lat", 61)):
            program = f"ib_{operation}_{measure}"
            command = f"{program} -s {size} {READS if operation == 'read' else ''}"
            runs[program] = partial(perf, command=command, sizes=[size], rounds=10)
    beyond_pvrdma: dict[str, Callable[[Session], None]] = {
        "ibv_uc_pingpong": partial(ping, command="ibv_uc_pingpong -c", size=16384, rounds=20),
        "ib_write_bw-c-UC": partial(perf, command="ib_write_bw -c UC", sizes=[65536], rounds=10),
        "ib_send_lat-I": partial(perf, command="ib_send_lat -s 61 -I 64", sizes=[61], rounds=10),
        "windows": partial(scenarios.between, name="windows"),
    }
    quick = {"ibv_rc_pingpong", "rping-ipv4", "rping-ipv6"} if role == "client" else set()
    return [
        Case(
            f"{name}-rxe-{role}",
            partial(_with_rxe, run=run),
            is_quick=name in quick,
            kept_objects=CQ_POOL if name == "nvme" else (),
            models=MLX5 if name in beyond_pvrdma else MODELS,
        )
        for name, run in (runs | beyond_pvrdma).items()
    ]


@contextmanager
def _losing(session: Session, percent: int) -> Iterator[None]:
    nft = [*session.lab.daemons[0].launcher, host.program("nft", "nftables")]
    host.run(
        *nft,
        "add table bridge loss;"
        "add chain bridge loss forward { type filter hook forward priority 0; };"
        f"add rule bridge loss forward udp dport 4791 numgen random mod 100 <= {percent - 1} drop",
    )
    try:
        yield
    finally:
        host.run(*nft, "delete table bridge loss")


def _nvme_under_loss(session: Session, percent: int) -> None:
    before = session.total("retries")
    with _losing(session, percent):
        storage.nvme(session)
    check(session.total("retries") > before, "packets to be sent again")


def _cut_link(session: Session) -> None:
    command = "ibv_rc_pingpong -g $GID_INDEX"
    server = session.serve(1, command, pingpong.PORT)
    with _losing(session, 100):
        find("transport retry counter exceeded", session.run(2, f"! {command} guest1"))
    session.stop(server)


def _stack_not_flooded(session: Session) -> None:
    count = "cat /sys/class/net/eth0/statistics/rx_bytes"
    before = int(session.run(1, count))
    perftest.perftest(session, "ib_write_bw -s 1048576", [1 << 20], 100)
    added = int(session.run(1, count)) - before
    check(0 < added < 50_000, f"the NIC to get perftest's TCP and no more, not {added} bytes")


CASES = [
    Case("stack-not-flooded", _stack_not_flooded),
    Case("cut-link", _cut_link),
    *(
        Case(f"nvme-{n}-percent-loss", partial(_nvme_under_loss, percent=n), kept_objects=CQ_POOL)
        for n in (1, 10)
    ),
]
