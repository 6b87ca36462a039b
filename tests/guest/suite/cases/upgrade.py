"""The daemon is replaced under NVMe I/O and ib_write_bw, and the guests notice nothing."""

from ..case import Case
from ..session import Session, check
from .failover import CONNECT, KEPT, WRITE_AND_COMPARE, await_passes, finish_load
from .perftest import PORT
from .storage import NVME_STOP, NVME_TARGET

UPGRADES = 20
GUESTS = (1, 2)
# It runs until it is stopped, and ends by itself at the first error completion.
WRITE_BW = "exec ib_write_bw -F -x $GID_INDEX -s 65536 -t 8 --run_infinitely"


def _kernel_logs(session: Session) -> list[str]:
    return [session.run(number, "dmesg") for number in GUESTS]


def _await_more(session: Session, count: str, least: int) -> None:
    wanted = session.total(count) + least
    session.lab.wait_until(lambda: session.total(count) >= wanted, session.setup.timeout_s, count)


def _under_load(session: Session) -> None:
    session.run(1, NVME_TARGET)
    session.run(2, CONNECT.format(address="10.77.0.1"))
    writes = [session.serve(1, WRITE_BW, PORT), session.start(2, f"{WRITE_BW} guest1")]
    _await_more(session, "writes", 100)
    load = session.start(2, WRITE_AND_COMPARE)
    await_passes(session, load)
    logs, errors = _kernel_logs(session), session.total("error_completions")

    daemons = list(session.lab.daemons)
    pids = {daemon.process.pid for daemon in daemons}
    for _ in range(UPGRADES):
        # The target reads what the initiator writes, so its I/O is under way.
        _await_more(session, "reads", 1)
        for number in GUESTS[: len(daemons)]:
            session.run(number, "lab upgrade")
        pids |= {daemon.process.pid for daemon in daemons}
    check(len(pids) == (UPGRADES + 1) * len(daemons), "a new daemon each time")

    await_passes(session, load)
    check(not any(job.is_done for job in writes), "ib_write_bw to go on")
    check(session.total("error_completions") == errors, "no error completion")
    check(_kernel_logs(session) == logs, "no new line in the guests' kernel logs")
    finish_load(session, load)
    _await_more(session, "writes", 100)
    for job in reversed(writes):
        session.stop(job)
    session.run(1, NVME_STOP)


def _refused(session: Session) -> None:
    said = session.run(1, "! lab upgrade")
    check("guest1 has a VMM and the verbs backend" in said, "the upgrade to be refused, with why")
    session.run(1, "ibv_devinfo | grep PORT_ACTIVE")


CASES = [Case("upgrade-under-load", _under_load, kept_objects=KEPT)]
ON_VERBS = [Case("upgrade-refused", _refused)]
