"""QEMU 7.2's own pvrdma device as a client of `verbena mux`. Guest 1 is the host of its VMs."""

import shlex

from verbena_lab.setup.debian_kernel import debian_kernel
from verbena_lab.setup.packages import unpack_root

from ..case import Case
from ..session import ROOT, Session, check, find
from .perftest import PORT

PACKAGES = frozenset({"busybox-static"})
NUMBERS = (101, 102)
# It polls, as it must: QEMU's device gives a program no completion events.
SEND_BW = "ib_send_bw -R -F -n 20 -s 1000"
RESULT = r"^ 1000 +20 "


class Vm:
    def __init__(self, session: Session, boot: str, number: int) -> None:
        self.address = f"10.77.0.{number}"
        self._session = session
        self._input = f"/run/vm{number}"
        self._steps = 0
        self.qemu = session.start(1, f"{boot} {number}")
        session.await_output(self.qemu, "the VM is up")

    def run(self, command: str) -> None:
        self._steps += 1
        end = f"step {self._steps} ended with "
        line = shlex.quote(f"{command}; echo {end}$?")
        self._session.run(1, f"echo {line} >{self._input}")
        self._session.await_output(self.qemu, end)
        check(f"{end}0" in self.qemu.output, f"status 0 of: {command}")

    def serve(self, command: str) -> None:
        self.run(f"{command} & sh /lab-listening {PORT}")


def _boot_command(session: Session) -> str:
    archive = session.setup.settings.archive
    qemu = archive.fetch(
        "qemu-7.2",
        "QEMU 7.2",
        "bookworm",
        lambda apt: apt.with_dependencies(["qemu-system-x86", "ibverbs-providers"]),
        unpack_root,
    )
    kernel = debian_kernel(archive, "bookworm", needs_pvrdma_driver=True)
    return shlex.join(map(str, (ROOT / "tests/guest/old-qemu/boot", qemu, kernel.root)))


def _old_qemu(session: Session) -> None:
    boot = _boot_command(session)
    steer = shlex.quote(str(ROOT / "tools/verbena-steer"))
    guests = " ".join(f"52:54:00:00:01:{n % 100:02}=10.77.0.{n}" for n in NUMBERS)
    session.run(1, f"modprobe -a tun kvm_amd; lab-free-qp1; {steer} eth0 guests {guests}")
    mux = session.start(1, f"{session.program('verbena')} mux -d rxe0")
    session.await_output(mux, "listening on")
    one, two = (Vm(session, boot, number) for number in NUMBERS)

    one.serve(SEND_BW)
    two.run(f"{SEND_BW} {one.address}")
    one.run("wait $!")

    # Not the other way: perftest listens twice, and a much faster client can come too early.
    server = session.serve(2, SEND_BW, PORT)
    two.run(f"{SEND_BW} 10.77.0.2")
    session.finish(server)
    for job in (one.qemu, two.qemu, server):
        find(RESULT, job.output)

    for job in (one.qemu, two.qemu, mux):
        session.stop(job)


CASES = [Case("old-qemu", _old_qemu)]
