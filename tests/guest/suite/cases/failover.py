"""The kernel's NVMe initiator in guest2, while `lab fault` pulls cables under its I/O."""

from verbena_lab.job import Job

from ..case import MLX5, Case
from ..session import Session, check
from .storage import NVME_STOP, NVME_TARGET

PASS_BYTES = 8 << 20
LINK_NEWS = r"nvme|Link down"

SECOND_PORT = """
cd /sys/kernel/config/nvmet
mkdir ports/2
echo rdma >ports/2/addr_trtype
echo ipv4 >ports/2/addr_adrfam
echo 10.77.1.1 >ports/2/addr_traddr
echo 4420 >ports/2/addr_trsvcid
ln -s $PWD/subsystems/disk ports/2/subsystems/
"""

STOP_SECOND_PORT = "cd /sys/kernel/config/nvmet; rm ports/2/subsystems/disk; rmdir ports/2"

CONNECT = """
modprobe nvme-rdma
nvme connect --transport rdma --traddr {address} --trsvcid 4420 --nqn disk --keep-alive-tmo 20 \
    --reconnect-delay 1 --ctrl-loss-tmo 600 --hostid "$(cat /proc/sys/kernel/random/boot_id)" \
    --hostnqn nqn.2014-08.org.nvmexpress:guest2
until [ -b /dev/nvme0n1 ]; do sleep 0.1; done
"""

# Each pass writes other bytes, so a write that a fault lost cannot hide behind an earlier one.
WRITE_AND_COMPARE = f"""
rm -f /run/stop
until [ -e /run/stop ]; do
    head -c {PASS_BYTES} /dev/urandom >/run/pass
    dd if=/run/pass of=/dev/nvme0n1 bs=64K oflag=direct status=none
    dd if=/dev/nvme0n1 bs=1M count={PASS_BYTES >> 20} iflag=direct status=none | cmp - /run/pass
    echo whole
done
"""


def _await_state(session: Session, controller: int, state: str) -> None:
    path = f"/sys/class/nvme/nvme{controller}/state"
    session.run(2, f"until [ $(<{path}) = {state} ]; do sleep 0.1; done")


def await_passes(session: Session, load: Job) -> None:
    """Two more, so that one of them has begun since."""
    wanted = len(load.lines) + 2
    session.lab.wait_until(
        lambda: len(load.lines) >= wanted or load.is_done, session.setup.timeout_s, "the I/O"
    )
    check(not load.is_done, "the I/O to go on")


def _cut_under_load(session: Session, load: Job, device: str) -> None:
    """Pulls the cable as soon as a pass's writes are seen to flow."""
    await_passes(session, load)
    before = session.total("reads")
    session.lab.wait_until(
        lambda: session.total("reads") > before, session.setup.timeout_s, "the writes"
    )
    session.run(1, f"lab fault {device} link-down")


def finish_load(session: Session, load: Job) -> None:
    session.run(2, "touch /run/stop")
    session.finish(load)
    stored = session.run(1, f"head -c {PASS_BYTES} /run/disk | md5sum")
    check(stored == session.run(2, "md5sum </run/pass"), "the target to hold the last pass")
    session.run(2, "nvme disconnect --nqn disk")


def _reconnect(session: Session) -> None:
    session.run(1, NVME_TARGET)
    session.run(2, CONNECT.format(address="10.77.0.1"))
    load = session.start(2, WRITE_AND_COMPARE)
    _cut_under_load(session, load, "guest2")
    _await_state(session, 0, "connecting")
    session.run(1, "lab fault guest2 link-up")
    _await_state(session, 0, "live")
    await_passes(session, load)
    finish_load(session, load)
    session.run(1, NVME_STOP)


def _multipath(session: Session) -> None:
    session.run(1, NVME_TARGET + SECOND_PORT)
    for address in ("10.77.0.1", "10.77.1.1"):
        session.run(2, CONNECT.format(address=address))
    load = session.start(2, WRITE_AND_COMPARE)

    def sent(device: str) -> int:
        daemon = session.guest(2).daemon
        return daemon.stats()[device].traffic["bytes_sent"] if daemon else 0

    for controller, cut, other in ((0, "guest2", "guest2-eth1"), (1, "guest2-eth1", "guest2")):
        _cut_under_load(session, load, cut)
        _await_state(session, controller, "connecting")
        before = sent(other)
        await_passes(session, load)
        check(sent(other) - before >= PASS_BYTES, f"the writes to go through {other}")
        session.run(1, f"lab fault {cut} link-up")
        _await_state(session, controller, "live")
    finish_load(session, load)
    session.run(1, f"{STOP_SECOND_PORT}\n{NVME_STOP}")


# NVMe takes its CQs from a pool that the kernel keeps for as long as the device.
KEPT = ("cqs", "actors")
RECONNECT = [Case("nvme-reconnect", _reconnect, expected_warnings=LINK_NEWS, kept_objects=KEPT)]
MULTIPATH = [
    Case("nvme-multipath", _multipath, expected_warnings=LINK_NEWS, kept_objects=KEPT, models=MLX5)
]
