"""`verbena fault` and `verbena capture`, with stock drivers and the kernel's storage."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from verbena_lab.job import Job

from ..case import Case
from ..session import Session, check, find
from . import storage
from .connections import rping
from .pingpong import PORT, pingpong

WRITER = "ib_write_bw -F -x $GID_INDEX -s 4096 --duration 3600"


def _command(session: Session, number: int, name: str) -> list[str]:
    daemon = session.guest(number).daemon
    assert daemon is not None
    return [str(session.setup.settings.verbena), name, "--socket", str(daemon.control_socket)]


def _fault(session: Session, number: int, action: str) -> None:
    command = [*_command(session, number, "fault"), f"guest{number}", *action.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    check(done.returncode == 0, f"{action} to be carried out, but: {done.stderr}")


@contextmanager
def _watching_events(session: Session, number: int) -> Iterator[Job]:
    watcher = session.start(number, "stdbuf -oL ibv_asyncwatch")
    session.await_output(watcher, "async event FD")
    yield watcher
    if not watcher.is_done:
        session.stop(watcher)


def _await_growth(session: Session, count: str, by: int) -> None:
    wanted = session.total(count) + by
    session.lab.wait_until(lambda: session.total(count) > wanted, session.setup.timeout_s, count)


def _fails_a_writer(session: Session, cause: Callable[[], None], words: str) -> None:
    """guest2 writes to guest1 until the fault."""
    server = session.serve(1, WRITER, PORT)
    client = session.start(2, f"stdbuf -oL {WRITER} guest1")
    _await_growth(session, "writes", 100)
    cause()
    session.await_output(client, words)
    for job in (client, server):
        if not job.is_done:
            session.stop(job)


def _writing_qp(session: Session) -> dict[str, Any]:
    """As the inspector shows it."""
    daemon = session.guest(2).daemon
    assert daemon is not None
    _, report = daemon.inspect("--json", "--timeout", "30", "--device", "guest2")
    qps: list[dict[str, Any]] = json.loads(report)["devices"][0]["qps"]
    return max(qps, key=lambda qp: int(qp["counters"]["writes"]))


def _link(session: Session) -> None:
    with _watching_events(session, 2) as watcher:
        _fails_a_writer(session, lambda: _fault(session, 2, "link-down"), "Failed status 12")
        session.await_output(watcher, "IBV_EVENT_PORT_ERR")
        find(r"state:\s+PORT_DOWN", session.run(2, "ibv_devinfo -d $RDMA_DEVICE"))
        if session.model == "mlx5":
            session.run(2, "grep 0 /sys/class/net/eth0/carrier")
            session.run(1, "! /run/lab/busybox ping -c 1 -W 1 guest2")
        _fault(session, 2, "link-up")
        session.await_output(watcher, "IBV_EVENT_PORT_ACTIVE")
    session.run(2, "lab-port")
    rping(session, "10.77.0.1")


def _partition(session: Session) -> None:
    peer = "guest2" if len(session.lab.daemons) == 1 else "10.77.0.2"
    _fails_a_writer(session, lambda: _fault(session, 1, f"partition {peer}"), "Failed status 12")
    _fault(session, 1, "heal")
    rping(session, "10.77.0.1")


def _queues(session: Session) -> None:
    def fail_qp() -> None:
        _fault(session, 2, f"qp-error {_writing_qp(session)['number']}")

    _fails_a_writer(session, fail_qp, "Failed status 5")

    def fail_cq() -> None:
        _fault(session, 2, f"cq-error {_writing_qp(session)['send_cq']}")
        session.lab.wait_until(
            lambda: str(_writing_qp(session)["state"]) == "ERROR", 60, "the QP to fail"
        )

    _fails_a_writer(session, fail_cq, "")


def _settings(session: Session) -> None:
    keys = "fault-fail=1 fault-error=remote-access"
    _fails_a_writer(session, lambda: _fault(session, 2, f"set {keys}"), "Failed status 10")
    _fault(session, 2, "set fault-fail=0")
    pingpong(session, "ibv_rc_pingpong -e -c", 4096, 10)


def _commands(session: Session) -> None:
    # The mlx5 driver may then have keys to spare, and register memory with no command.
    pingpong(session, "ibv_rc_pingpong -e -c", 4096, 10)
    for command, words in (
        ("alloc-pd", "Couldn't allocate PD"),
        ("reg-mr", "Couldn't register MR"),
        ("create-cq", "Couldn't create CQ"),
        ("create-qp", "Couldn't create QP"),
        ("modify-qp", "Failed to modify QP to INIT"),
    ):
        _fault(session, 1, f"fail-next {command}")
        find(words, session.run(1, "! timeout 30 ibv_rc_pingpong -g $GID_INDEX"))
    pingpong(session, "ibv_rc_pingpong -e -c", 4096, 10)


def _device_fatal(session: Session) -> None:
    is_mlx5 = session.model == "mlx5"
    with _watching_events(session, 2) as watcher:

        def cause() -> None:
            _fault(session, 2, "device-fatal")
            session.await_output(watcher, "IBV_EVENT_DEVICE_FATAL")

        _fails_a_writer(session, cause, "" if is_mlx5 else "Failed status 5")
    if is_mlx5:
        session.run(2, "until dmesg | grep 'health recovery succeeded'; do sleep 0.5; done")
    else:
        session.run(2, "! ibv_rc_pingpong -g $GID_INDEX")
        session.run(2, "rmmod vmw_pvrdma; modprobe vmw_pvrdma")
    session.run(2, "lab-netdev; lab-port" if is_mlx5 else "lab-port")
    rping(session, "10.77.0.1")


@contextmanager
def _capturing(session: Session, file: Path) -> Iterator[None]:
    command = [*_command(session, 1, "capture"), "-w", str(file)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as capture:
        assert capture.stderr is not None
        try:
            find("capturing", capture.stderr.readline())
            yield
        finally:
            capture.send_signal(signal.SIGINT)
        find(" 0 lost$", capture.stderr.read())


def _tshark(file: Path, display_filter: str) -> int:
    """How many packets match."""
    command = ["tshark", "-r", str(file), "-Y", display_filter]
    return subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n")


def _captured(session: Session, serve: str, use: str, stop: str, wanted: list[str]) -> None:
    session.run(1, serve)
    session.run(2, "head -c 1M /dev/urandom >/run/sample")
    shorter = use.replace("/run/data", "/run/sample").replace("| md5sum", "count=1 | md5sum")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "capture.pcapng")
        with _capturing(session, file):
            session.run(2, shorter)
        for display_filter in ["infiniband.cm.req", "infiniband.cm.rep", *wanted]:
            check(_tshark(file, display_filter), f"tshark to find {display_filter}")
        check(not _tshark(file, "!infiniband"), "only RoCEv2 packets")
    session.run(1, stop)


def _nvme_captured(session: Session) -> None:
    writes, reads = "nvme.cmd.opc == 1 && nvme.cmd.slba", "nvme.cmd.opc == 2 && nvme.cmd.slba"
    wanted = [writes, reads, "nvme.cqe.sqhd"]
    _captured(session, storage.NVME_TARGET, storage.NVME_HOST, storage.NVME_STOP, wanted)


def _nfs_captured(session: Session) -> None:
    write, read = "nfs.opcode == 38", "nfs.opcode == 25"
    _captured(session, storage.NFS_SERVER, storage.NFS_CLIENT, "rpc.nfsd 0", [write, read])


# A failed request of mlx5's key loader, "umr", is logged with a stack trace.
REFUSALS = r"fail|could not|umr|dump_cqe|Modules linked in|\+0x\w+/0x"
KEPT_BY_NVME = ("cqs", "actors")
EVERY_KIND = ("pds", "mrs", "cqs", "srqs", "qps", "actors")

CASES = [
    Case("fault-link", _link),
    Case("fault-partition", _partition),
    Case("fault-queues", _queues, expected_warnings="CQ error on CQN"),
    Case("fault-settings", _settings),
    Case("fault-commands", _commands, expected_warnings=REFUSALS),
    Case("capture-nvme", _nvme_captured, kept_objects=KEPT_BY_NVME),
    Case("capture-nfs", _nfs_captured),
    Case("fault-device", _device_fatal, False, "mlx5_core|pvrdma|infiniband", EVERY_KIND),
]
