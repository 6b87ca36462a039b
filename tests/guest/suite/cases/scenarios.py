"""Our own verbs programs, from tests/guest/programs."""

from functools import partial
from pathlib import Path

from verbena_lab.settings import Table

from ..case import MLX5, PVRDMA, Case
from ..session import Session, check, find

PORT = 18600

SMALL_LIMITS: Table = {
    "dev-caps-max-qp": 40,
    "dev-caps-max-cq": 30,
    "dev-caps-max-mr": 50,
    "dev-caps-max-pd": 20,
    "dev-caps-max-srq": 10,
    "dev-caps-max-mr-size": 1 << 20,
}


def between(
    session: Session, name: str, count: int = 0, guests: tuple[int, int] = (1, 2), prefix: str = ""
) -> None:
    command = f"{prefix}{session.scenario(name, count)}"
    session.pair(command, f"{command} guest{guests[0]}", PORT, guests)


def _sizes(session: Session, guests: tuple[int, int]) -> None:
    with session.moving(200_000, sends=60, writes=48, reads=24, atomics=8):
        between(session, "sizes", guests=guests)


def _many_qps(session: Session) -> None:
    with session.moving(2 * 3 * 1000 * 3 * 1500, sends=6000, writes=6000, reads=6000):
        between(session, "many-qps", 1000)


def _cycles(session: Session, count: int) -> None:
    with session.moving(count * 4096, writes=count, mads_sent=4 * count):
        between(session, "cm-cycles", count)


def _flat_memory(session: Session) -> None:
    # A handle rests for 256 creations before its next use, and its table grows that long.
    _cycles(session, 300)
    counted, resident = session.total("host_memory_bytes"), _resident_kib(session)
    _cycles(session, 1000)
    check(session.total("host_memory_bytes") <= counted, "the devices' memory not to grow")
    growth = _resident_kib(session) - resident
    check(growth < 256, f"the daemon's heap to stay flat, not to grow by {growth} KiB")


def _resident_kib(session: Session) -> int:
    """Guest memory is mapped shared, so it is not counted here."""
    reports = (Path(f"/proc/{daemon.process.pid}/status") for daemon in session.lab.daemons)
    return sum(int(find(r"RssAnon:\s+(\d+)", report.read_text())[1]) for report in reports)


def _alone(session: Session, name: str, payload: int = 0) -> None:
    prefix = "SANITIZED=1 " if session.setup.settings.is_sanitized("guest1") else ""
    with session.moving(payload):
        session.run(1, prefix + session.scenario(name))


CASES = [
    Case("sizes", partial(_sizes, guests=(1, 2)), is_quick=True),
    Case("sizes-within-a-guest", partial(_sizes, guests=(1, 1))),
    Case("faults", partial(_alone, name="faults"), is_quick=True),
    Case("events", partial(_alone, name="events"), True, expected_warnings="CQ error on CQN"),
    # The mlx5 driver has no move to SQD.
    Case("draining", partial(_alone, name="draining"), is_quick=True, models=PVRDMA),
    Case("beyond-pvrdma", partial(_alone, name="beyond-pvrdma"), True, "CREATE_RQ", models=MLX5),
    Case("windows", partial(between, name="windows"), is_quick=True, models=MLX5),
    Case("exact-arming", partial(_alone, name="exact-arming"), True, needs_exact_arming=True),
    Case("reconnect", partial(_cycles, count=20), is_quick=True),
    Case("1000-cycles", _flat_memory),
    Case("1000-qps", _many_qps),
    Case(
        "srq-limits",
        partial(_alone, name="srq-limits", payload=4096 * 16),
        expected_warnings="shared receive queue size invalid",
    ),
]

# The driver logs each command that the device refuses.
AT_LIMITS = [
    Case(
        "limits", partial(_alone, name="limits"), expected_warnings="vmw_pvrdma 0000", models=PVRDMA
    ),
]

PINNED = [Case("signals", partial(_alone, name="signals"))]

IN_LARGE_GUEST = [Case("large-region", partial(_alone, name="large-region", payload=1 << 29))]
